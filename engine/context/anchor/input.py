"""What an anchor is computed from, and what comes out."""

from collections import Counter
from collections.abc import Collection, Sequence

from msgspec import Struct

from engine.context.events import Event, Note, Task
from engine.context.wordings import NO_WORDINGS, Wordings

_TERSE_BELOW = 1500
_HALF_LIFE = 300  # events after which a fact has half the claim on the room that it had when new


class AnchorInput(Struct, frozen=True):
    """All that an anchor is computed from."""

    number: int  # of the window being opened
    path: Sequence[Event]  # from the session's root to the place where it opens, through all earlier windows
    cut: int  # the first event of the tail, which stays in the window verbatim
    kept: Collection[int]  # events before the cut that also stay verbatim
    notes: Sequence[Note]  # the newest version of each
    tasks: Sequence[Task]  # the agent's newest task list, completed items too
    max_chars: int
    wordings: Wordings = NO_WORDINGS  # of the path's agent
    is_subagent: bool = False  # whether another agent gives the orders, and not a person
    history_tool: str = "ctx_history"  # the names under which the model has our tools; "" if it has none
    notes_tool: str = "ctx_notes"
    user_notes: Sequence[Note] = ()  # of another session: the notes in which a person wrote
    focus: str = ""  # what the user typed after the command that opens this window
    session: str = ""  # the id of the path's session, where the anchor is for another one
    inherited: str = ""  # the anchor that the path's session was handed by an earlier one

    @property
    def is_terse(self) -> bool:
        """Whether the anchor has too little room to explain itself."""
        return self.max_chars < _TERSE_BELOW

    @property
    def asker(self) -> str:
        """What to call a text in the user's voice."""
        return "Request" if self.is_subagent else "User"

    def leaves(self, event: Event) -> bool:
        """Whether the model loses sight of an event."""
        return event.seq < self.cut and event.seq not in self.kept

    def freshness(self, event: Event) -> float:
        """Weigh an event by its age: 1 at the cut, and less and less before it."""
        return _HALF_LIFE / (_HALF_LIFE + max(self.cut - event.seq, 0))


class Anchor(Struct, frozen=True):
    text: str
    redactions: Counter[str]  # only of what the text holds
