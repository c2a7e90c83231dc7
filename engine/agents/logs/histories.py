"""A transcript as the few requests that would have shown all of it to the gateway."""

from bisect import bisect_left
from collections.abc import Iterator
from operator import ne

from msgspec import Struct

from engine.agents.logs.transcript import NOWHERE, ROOT, Entry, Transcript
from engine.context.identity import common_prefix_length
from engine.context.message import Message, extend, still_whole
from engine.wire.notices import without_notice


class LoggedHistory(Struct, frozen=True):
    entries: list[int]
    messages: list[Message]
    ends: list[int]  # how many entries there are up to the end of each message
    shared: int = 0  # messages that the history before had too
    summary: int | None = None  # the entry of the compaction that has just left this history

    def entries_of(self, position: int) -> list[int]:
        return self.entries[self.ends[position - 1] if position else 0 : self.ends[position]]


_EMPTY = LoggedHistory([], [], [])


class Histories:
    """Walks through a transcript, which may go on growing."""

    def __init__(self, log: Transcript) -> None:
        self.log = log
        self.walked = 0  # entries
        self.newest = _EMPTY
        self._held: list[int] = []
        self._tip = ROOT
        self._linear = 0  # from here on, each held entry is the child of the one before

    def up_to(self, end: int) -> Iterator[LoggedHistory]:
        """Walk on to an entry. Yield the histories at each branch's end, around each compaction, and at the head."""
        for entries, summary in self._turning_points(end):
            self.newest = _read(self.log, list(entries), summary, self.newest)
            yield self.newest

    def _turning_points(self, end: int) -> Iterator[tuple[list[int], int | None]]:
        log = self.log
        for index in range(self.walked, end):
            entry = log.entries[index]
            if entry.aside or entry.parent == NOWHERE:
                continue
            if entry.parent != self._tip:
                yield self._held, None
                self._go_back_to(entry.parent)
            if entry.history is None:
                self._held.append(index)
            else:
                yield self._held, None
                self._held, self._linear = list(entry.history), len(entry.history)
                yield entry.history, index
            self._tip = index
        self.walked, head = end, log.head
        yield self._held, None
        while head >= end:
            head = log.entries[head].parent
        if self._tip != head:
            yield log.history(head), None

    def _go_back_to(self, index: int) -> None:
        at = bisect_left(self._held, index, self._linear)
        if self._held[at : at + 1] == [index]:
            del self._held[at + 1 :]
        else:
            self._held = self.log.history(index)
            self._linear = len(self._held)

    def as_sent(self) -> list[Message]:
        """Return the newest history, with the tool results that the agent has cut down."""
        entries = self.newest.entries
        is_pruned = any(self.log.entries[index].pruned for index in entries)
        return _read(self.log, entries, None, _EMPTY, pruned=True).messages if is_pruned else self.newest.messages


def as_pruned(log: Transcript) -> list[Message]:
    """What the agent would send now, with the tool results that it has cut down."""
    return _read(log, log.history(log.head), None, _EMPTY, pruned=True).messages


def _read(
    log: Transcript, entries: list[int], summary: int | None, before: LoggedHistory, *, pruned: bool = False
) -> LoggedHistory:
    """Turn entries into a history. Only what differs from the history before is hashed."""
    shared = still_whole(before.messages, before.ends, common_prefix_length(entries, before.entries, ne))
    messages, ends = before.messages[:shared], before.ends[:shared]
    for run in _runs(log, entries[ends[-1] if ends else 0 :]):
        said = (((pruned and entry.pruned) or entry.blocks, entry.time) for entry in run)
        extend(messages, ends, ((list(map(without_notice, blocks)), time) for blocks, time in said))
    return LoggedHistory(entries, messages, ends, shared, summary)


def _runs(log: Transcript, entries: list[int]) -> list[list[Entry]]:
    """Split entries after a compaction, so that the next reply is not taken for more of the last one that it kept."""
    runs: list[list[Entry]] = [[]]
    for entry in (log.entries[index] for index in entries):
        if entry.parent >= 0 and log.entries[entry.parent].history is not None:
            runs.append([])
        runs[-1].append(entry)
    return runs
