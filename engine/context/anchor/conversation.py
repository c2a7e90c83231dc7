"""One reading of a path: what the user said, what the model said, and the calls with their results."""

from collections.abc import Iterator, Sequence

from msgspec import Struct

from engine.context.anchor import authors, text_tools
from engine.context.anchor.verbs import Verb, is_briefing, verb_of
from engine.context.events import Event, Kind, Role, Tag

_RECENT_EVENTS = 4000  # are all read
_AFTER_FIRST, _AFTER_OTHERS = 400, 2  # events that are read from the start, and after each old one that matters
_GAP_STEPS = 10  # what is skipped counts as so many, so that no run of steps spans it


class Said(Struct, gc=False):
    """Words of the user's or the model's."""

    event: Event
    text: str
    mid_work: bool  # a steer, or a remark between calls; otherwise it opens or ends a turn
    call: Event | None = None  # that the user answered, where the words came as its result


class Conversation:
    """Sorts the events of a path by who wrote them. Every list is oldest first."""

    def __init__(self, path: Sequence[Event]) -> None:
        self.requests: list[Said] = []
        self.replies: list[Said] = []
        self.calls: list[Event] = []
        self.results: dict[int, Event] = {}  # by their call's seq
        self.cues: list[Event] = []  # texts of the agent's that the model acts on
        self.summaries: list[Event] = []  # those that are all that is left of their time
        self._waiting: dict[str, Event] = {}  # calls, by id
        self._texts: list[Event] = []  # in the user's voice, since the model last spoke
        self._suspects: list[authors.Texts] = []
        self._step, self._after_result = 0, False
        self._reply: Said | None = None  # if nothing of the model's has followed it
        for stretch in _stretches(path):
            for event in stretch:
                self._read(event)
            self._end_step()
            self._step += _GAP_STEPS
        agents = authors.recurring(self._suspects)
        self.requests = [said for said in self.requests if said.call or said.event.seq not in agents]

    def _read(self, event: Event) -> None:
        block = event.block
        if event.tag:
            self._read_labelled(event)
        elif block.kind is Kind.RESULT:
            self._after_result = True
            if call := self._waiting.pop(block.call_id, None):
                self._add_result(call, event)
        elif block.role is Role.ASSISTANT:
            if self._texts or self._after_result:
                self._end_step()
            if block.kind is Kind.CALL:
                self.calls.append(event)
                self._waiting[block.call_id] = event
                if self._reply:
                    self._reply.mid_work, self._reply = True, None
            elif block.kind is Kind.TEXT and block.text:
                self._reply = Said(event, block.text, mid_work=False)
                self.replies.append(self._reply)
        elif block.kind is Kind.TEXT and block.role is Role.USER and block.text.strip():
            self._texts.append(event)

    def _read_labelled(self, event: Event) -> None:
        if event.tag is Tag.SUMMARY and not self.replies and not self.calls:
            self.summaries.append(event)
        elif event.tag is Tag.INJECTED and event.block.kind is Kind.TEXT:
            if self._reply and not self._texts and text_tools.as_call(self._reply.event, [event]):
                self._texts.append(event)
            elif event.topic:
                self.cues.append(event)

    def _add_result(self, call: Event, result: Event) -> None:
        self.results[call.seq], self._after_result = result, True
        if words := authors.words_in_result(call.block.name, result.block.text):
            ends_turn = "completion" in call.block.name.lower()
            self.requests.append(Said(result, words, not ends_turn, call))

    def _end_step(self) -> None:
        """Sort what came in the user's voice between two replies."""
        texts = self._texts
        if self._reply and (found := text_tools.as_call(self._reply.event, texts)):
            self._reply.text, call, result, taken = found
            self._reply.mid_work, texts = True, texts[taken:]
            self.calls.append(call)
            self._add_result(call, result)
        if texts:
            self.requests += [Said(event, event.block.text.strip(), self._after_result) for event in texts]
            if self._after_result or len(texts) > 1:
                self._suspects.append(authors.Texts(self._step, self._after_result, texts))
        self._texts, self._reply, self._after_result = [], None, False
        self._step += 1


def _stretches(path: Sequence[Event]) -> Iterator[Sequence[Event]]:
    """Yield the parts of a path that are worth reading. Far back, that is around the user's words and the briefs."""
    recent = max(len(path) - _RECENT_EVENTS, 0)
    old = path[:recent]
    names = {event.block.name for event in old}
    briefing = {name for name in names if authors.asks_the_user(name) or is_briefing(name)}
    wanted = briefing | {"", *(name for name in names if verb_of(name) is Verb.CHANGE)}
    named = ((n, event.block) for n, event in enumerate(old) if event.block.name in wanted)
    marks = [n for n, block in named if block.name in briefing or block.role is Role.USER or ".md" in block.text[:200]]
    start, end = 0, _AFTER_FIRST
    for mark in (*marks, recent):
        if mark - 1 > end:
            yield path[start:end]
            start = mark - 1
        end = max(end, mark + 1 + _AFTER_OTHERS)
    yield path[start:]


def user_words(path: Sequence[Event]) -> dict[int, str]:
    """Find what a person said on a path, by seq: typed, or through a tool. Text that an agent repeats is not theirs."""
    return {said.event.seq: said.text for said in Conversation(path).requests}
