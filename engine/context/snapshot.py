"""The input of every plan: one place in a session, frozen."""

from collections.abc import Mapping, Sequence
from itertools import takewhile

from msgspec import Struct
from msgspec.structs import replace

from engine.context import view
from engine.context.budget import Budget
from engine.context.events import Event, Memory, Note, Role, Tag, Task, Trigger, Window
from engine.context.tokens import tokens_of
from engine.context.wordings import NO_WORDINGS, Wordings


class Snapshot(Struct, frozen=True):
    """A place in a session, with all that a plan needs to know. Sizes are in Turnleaf's own tokens."""

    path: Sequence[Event]  # what the agent sends, with what Turnleaf puts back
    lineage: Sequence[Event]  # the archived path, which goes on through the agent's own compactions
    archive: Mapping[int, Event]
    window: Window
    next_number: int
    budget: Budget
    prompt_tokens: int  # the system prompt and the tools
    notes: Sequence[Note] = ()
    memory: Memory | None = None  # what a new window would open with
    tasks: Sequence[Task] = ()
    wordings: Wordings = NO_WORDINGS  # of its agent
    is_subagent: bool = False
    history_tool: str = "ctx_history"
    notes_tool: str = "ctx_notes"
    focus: str = ""  # what the user typed after the command that asks for a new window
    inherited: str = ""  # the anchor that an earlier session handed over to this one

    @property
    def at(self) -> int:
        """The seq of the event after which a new window would open."""
        return self.lineage[-1].seq if self.lineage else 0

    def answered(self) -> "Snapshot":
        """Step back before a request that got no answer. It may come again in other words, so no window hangs on it."""
        open_end = list(takewhile(_is_no_answer, reversed(self.lineage)))
        lineage, seqs = self.lineage[: len(self.lineage) - len(open_end)], {event.seq for event in open_end}
        path = [event for event in self.path if event.seq not in seqs]
        if not (lineage and path and any(event.is_user_message for event in open_end)) or self.window.at in seqs:
            return self
        return replace(self, path=path, lineage=lineage)

    def visible(self, window: Window) -> list[Event]:
        """Return the events that the model would see through a window."""
        return view.visible(self.path, window, self.archive)

    def size(self, window: Window) -> int:
        """Count the tokens of the whole request through a window."""
        return self.prompt_tokens + tokens_of(self.visible(window))

    def successor(self, window: Window, trigger: Trigger) -> Window:
        """Return the session's next window: one of that shape, opened here."""
        number, previous = self.next_number, self.window.number
        memory = window.memory if window.by_plugin else self.memory  # a plugin's anchor holds it
        return replace(window, number=number, at=self.at, trigger=trigger, previous=previous, memory=memory)


def _is_no_answer(event: Event) -> bool:
    return event.tag is Tag.COMMAND or (event.block.role in (Role.USER, Role.SYSTEM) and event.tag is not Tag.SUMMARY)
