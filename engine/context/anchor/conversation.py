"""One reading of a path: what the user said, what the model said, and the calls with their results."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import pairwise

from msgspec import Struct

from engine.context.anchor.arguments import Verb, is_briefing, verb_of
from engine.context.events import Event, Kind, Role, Tag
from engine.context.wordings import Meaning, Wordings

_RECENT_EVENTS = 4000  # are all read
_AFTER_FIRST, _AFTER_OTHERS = 400, 2  # events that are read from the start, and after each old one that matters
_GAP_STEPS = 10  # what is skipped counts as so many, so that no run of steps spans it
_MIN_REPEATS = 5  # a person may well say much the same a few times
_MIN_RUN = 8  # but does not write after this many results in a row
_WORD = re.compile(r"[^\W\d_]+")
_IN_RESULTS = (Meaning.NEXT_REQUEST, Meaning.USERS_WORDS, Meaning.HEARSAY, Meaning.ANSWER)


class Said(Struct, gc=False):
    """Words of the user's or the model's."""

    event: Event
    text: str
    mid_work: bool  # a steer, or a remark between calls; otherwise it opens or ends a turn
    call: Event | None = None  # that the user answered, where the words came as its result
    certain: bool = True  # whether these are the user's words and nothing else


class _Texts(Struct, frozen=True, gc=False):
    """What came in the user's voice before one step: after a tool's result, or as several texts at once."""

    step: int
    after_result: bool
    events: Sequence[Event]


class Conversation:
    """Sorts the events of a path by who wrote them. Every list is oldest first."""

    def __init__(self, path: Sequence[Event], wordings: Wordings) -> None:
        self.requests: list[Said] = []
        self.replies: list[Said] = []
        self.calls: list[Event] = []
        self.results: dict[int, Event] = {}  # by their call's seq
        self.directives: list[Event] = []  # texts of the agent's that the model acts on
        self.images: list[Event] = []  # that came with the user's messages
        self.summaries: list[Event] = []  # those that are all that is left of their time
        self._wordings = wordings
        self._waiting: dict[str, Event] = {}  # calls, by id
        self._texts: list[Event] = []  # in the user's voice, since the model last spoke
        self._doubtful: list[_Texts] = []
        self._step, self._after_result = 0, False
        self._reply: Said | None = None  # if nothing of the model's has followed it
        for stretch in _stretches(path, wordings):
            for event in stretch:
                self._read(event)
            self._end_step()
            self._step += _GAP_STEPS
        agents = _recurring(self._doubtful)
        self.requests = [said for said in self.requests if said.call or said.event.seq not in agents]

    def reply_before(self, seq: int) -> Said | None:
        return next((said for said in reversed(self.replies) if said.event.seq < seq and said.text), None)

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
                if not block.is_our_tool:  # as a plugin offers them. They are no part of the work
                    self.calls.append(event)
                    self._waiting[block.call_id] = event
                if self._reply:
                    self._reply.mid_work, self._reply = True, None
            elif block.kind is Kind.TEXT and block.text.strip():
                self._reply = Said(event, block.text, mid_work=False)
                self.replies.append(self._reply)
        elif block.kind is Kind.TEXT and block.role is Role.USER and block.text.strip():
            self._texts.append(event)
        elif block.kind is Kind.IMAGE:
            self.images.append(event)

    def _read_labelled(self, event: Event) -> None:
        if event.tag is Tag.SUMMARY and not self.replies and not self.calls:
            self.summaries.append(event)
        elif event.tag is Tag.INJECTED:
            if self._reply and not self._texts and self._wordings.text_round(self._reply.event, [event]):
                self._texts.append(event)
            elif event.topic:
                self.directives.append(event)

    def _add_result(self, call: Event, result: Event) -> None:
        self.results[call.seq], self._after_result = result, True
        if said := _said_in(call, result, self._wordings):
            self.requests.append(said)

    def _end_step(self) -> None:
        """Sort what came in the user's voice between two replies."""
        texts = self._texts
        if self._reply and (found := self._wordings.text_round(self._reply.event, texts)):
            self._reply.text, call, result, taken = found
            self._reply.mid_work, texts = True, texts[taken:]
            self.calls.append(call)
            self._add_result(call, result)
        for event in texts:
            framed = self._wordings.find(Meaning.USERS_WORDS, event.block)
            if words := (framed["words"] if framed else event.block.text).strip():
                self.requests.append(Said(event, words, self._after_result))
        if len(texts) > (0 if self._after_result else 1):
            self._doubtful.append(_Texts(self._step, self._after_result, texts))
        self._texts, self._reply, self._after_result = [], None, False
        self._step += 1


def _said_in(call: Event, result: Event, wordings: Wordings) -> Said | None:
    """Find what the user said in a tool's result: an answer, a reason for turning the call down, a new request."""
    if not (wording := wordings.first(_IN_RESULTS, result.block)):
        return None
    meaning, found = wording
    words = found.groupdict().get("words") or wordings.output(result.block)
    certain = meaning in (Meaning.NEXT_REQUEST, Meaning.USERS_WORDS)
    return Said(result, words.strip(), meaning is not Meaning.NEXT_REQUEST, call, certain)


def _stretches(path: Sequence[Event], wordings: Wordings) -> Iterator[Sequence[Event]]:
    """Yield the parts of a path that are worth reading. Far back, that is around the user's words and the briefs."""
    recent = max(len(path) - _RECENT_EVENTS, 0)

    def matters(event: Event) -> bool:
        block = event.block
        if block.kind is Kind.CALL:
            return is_briefing(block.name) or (verb_of(block.name) is Verb.CHANGE and ".md" in block.text[:200])
        if block.kind is Kind.RESULT:
            return (block.failed or wordings.asks(block.name)) and bool(_said_in(event, event, wordings))
        return block.role is Role.USER

    start, end = 0, _AFTER_FIRST
    for mark in (*(n for n in range(recent) if matters(path[n])), recent):
        if mark - 1 > end:
            yield path[start:end]
            start = mark - 1
        end = max(end, mark + 1 + _AFTER_OTHERS)
    yield path[start:]


def _recurring(steps: Sequence[_Texts]) -> set[int]:
    """Find the seqs of texts that come with step after step, and so are the agent's."""
    by_opening: defaultdict[tuple[str, ...], list[tuple[int, int]]] = defaultdict(list)
    for texts in steps:
        for event in texts.events:
            by_opening[tuple(_WORD.findall(event.block.text[:60])[:3])].append((texts.step, event.seq))
    found = {seq for alike in by_opening.values() for seq in _in_runs(alike, 2, _MIN_REPEATS)}
    # A text that is worded anew each time shows by its place alone. Of two in one step, either may be the person's.
    rest = [(texts, [event.seq for event in texts.events if event.seq not in found]) for texts in steps]
    alone = {seqs[0] for _, seqs in rest if len(seqs) == 1}
    after_results = [(texts.step, seq) for texts, seqs in rest if texts.after_result for seq in seqs]
    found |= alone.intersection(_in_runs(after_results, 1, _MIN_RUN))
    for texts, seqs in rest:
        if not texts.after_result and not seqs:  # somebody began this turn
            found -= {min(texts.events, key=lambda event: event.block.text.startswith("<")).seq}
    return found


def _in_runs(texts: Sequence[tuple[int, int]], stride: int, length: int) -> Iterator[int]:
    """Of pairs of step and seq, yield the seqs in runs of so many steps, each at most `stride` after the last."""
    breaks = [n for n in range(1, len(texts)) if texts[n][0] - texts[n - 1][0] > stride]
    for start, end in pairwise([0, *breaks, len(texts)]):
        if len({step for step, _ in texts[start:end]}) >= length:
            yield from (seq for _, seq in texts[start:end])
