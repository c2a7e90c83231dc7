"""A session's tree, laid out for reading: one path in order, with all else folded where it parts from that path."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from itertools import groupby

from msgspec import Struct

from engine.context.events import Event, Kind, Role, Tag


class Fold(Struct, frozen=True):
    """Events beside the path."""

    kind: str  # a key of `words.WORDS["fold"]`
    events: Sequence[Event]


class Row(Struct, frozen=True):
    event: Event
    results: list[Event] = []  # of a call: its result, and any later versions of that
    folds: list[Fold] = []  # those that follow it


class Conversation:
    """The rows of a path, and the folds for what else there is among `events`."""

    def __init__(self, path: Sequence[Event], events: Mapping[int, Event]) -> None:
        self.events = events
        self.rows: list[Row] = []
        self.opening: list[Fold] = []  # before the first row
        self.places: dict[int, int] = {}  # by seq: the row that shows it, or that it follows. No branch is here
        self._calls: dict[str, int] = {}
        beside = _beside(events, path)
        self._take_beside(beside[0])
        for event in path:
            self._take(event)
            self._take_beside(beside.get(event.seq, ()))

    def place_at(self, time: float) -> int:
        """Find the row that was the newest at some time."""
        return max(0, bisect_right(self.rows, time, key=lambda row: row.event.time) - 1)

    def _take(self, event: Event) -> None:
        block = event.block
        if block.kind is Kind.RESULT and block.call_id in self._calls:
            self.places[event.seq] = place = self._calls[block.call_id]
            self.rows[place].results.append(event)
            return
        if block.kind is Kind.CALL:
            self._calls[block.call_id] = len(self.rows)
        if not is_blank(event):
            self.rows.append(Row(event))
        self.places[event.seq] = max(0, len(self.rows) - 1)

    def _take_beside(self, groups: Iterable[list[Event]]) -> None:
        for are_asides, alike in groupby(groups, key=lambda group: group[0].tag is Tag.ASIDE):
            if are_asides:
                self._take_asides([event for group in alike for event in group])
                continue
            for group in alike:
                if any(event.tag is Tag.PLAIN for event in group):
                    self._fold("branch" if group[0].parent else "root", _newest_path(self.events, group))
                else:  # a summary or a typed command, which no later request ran through
                    for event in group:
                        self._take(event)

    def _take_asides(self, asides: list[Event]) -> None:
        first, parent = asides[0].block, self.events.get(asides[0].parent)
        if all(event.block.kind is Kind.RESULT for event in asides):
            for event in asides:
                self._take(event)
            return
        self.places |= dict.fromkeys((event.seq for event in asides), max(0, len(self.rows) - 1))
        if parent and parent.block.role is first.role:
            self._fold("version", asides)
        else:
            self._fold("unfinished" if first.role is Role.ASSISTANT else "aside", asides)

    def _fold(self, kind: str, events: Sequence[Event]) -> None:
        if not all(map(is_blank, events)):
            (self.rows[-1].folds if self.rows else self.opening).append(Fold(kind, events))


def is_blank(event: Event) -> bool:
    return event.block.kind in (Kind.TEXT, Kind.THOUGHT) and (not event.block.text or event.block.text.isspace())


def tip_after(events: Mapping[int, Event], seq: int) -> int:
    """Find where the newest path through an event ends."""
    event = events[seq]
    tip = event.parent if event.tag is Tag.ASIDE else seq
    below = {tip}
    for later in events.values():
        if later.parent in below and later.tag is not Tag.ASIDE:
            below.add(tip := later.seq)
    return tip


def requests_and_answers(rows: Sequence[Row]) -> list[int]:
    """List the places of what the user asked, and of the model's last words in each turn."""
    places: list[int] = []
    answer: list[int] = []
    for place, row in enumerate(rows):
        event = row.event
        if event.is_user_message:
            places += [*answer, place]
            answer = []
        elif event.block.role is Role.USER and answer[-1:] == [place - 1]:  # the agent began this turn, with a notice
            places += answer
            answer = []
        elif event.is_reply and event.block.kind is Kind.TEXT:
            answer = [*answer, place] if answer[-1:] == [place - 1] else [place]
    return places + answer


def lineage(events: Mapping[int, Event], seq: int, start: int = 1) -> list[Event]:
    """List the events that lead to this one, from the seq `start` on."""
    path = []
    while seq >= start:
        path.append(events[seq])
        seq = events[seq].parent
    return path[::-1]


def _newest_path(events: Mapping[int, Event], branch: list[Event]) -> list[Event]:
    return lineage(events, max(event.seq for event in branch if event.tag is not Tag.ASIDE), branch[0].seq)


def _beside(events: Mapping[int, Event], path: Sequence[Event]) -> defaultdict[int, list[list[Event]]]:
    """Group the events off a path into subtrees, by the event that each follows. Another root follows in time."""
    on_path, latest = {event.seq for event in path}, 0
    beside: defaultdict[int, list[list[Event]]] = defaultdict(list)
    subtrees: dict[int, list[Event]] = {}
    for event in events.values():
        if event.seq in on_path:
            latest = event.seq
            continue
        if (subtree := subtrees.get(event.parent)) is None:
            beside[event.parent or latest].append(subtree := [])
        subtree.append(event)
        subtrees[event.seq] = subtree
    return beside
