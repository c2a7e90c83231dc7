"""A transcript as the few requests that would have shown all of it to the gateway."""

from bisect import bisect_left
from collections.abc import Iterator
from operator import ne

from msgspec import Struct

from engine.agents.logs.transcript import NOWHERE, ROOT, Transcript
from engine.context.identity import common_prefix_length
from engine.context.message import Message, extend, still_whole


class LoggedHistory(Struct, frozen=True):
    entries: list[int]
    messages: list[Message]
    ends: list[int]  # how many entries there are up to the end of each message
    shared: int = 0  # messages that the history before had too
    summary: int | None = None  # the entry of the compaction that has just left this history

    def entries_of(self, position: int) -> list[int]:
        return self.entries[self.ends[position - 1] if position else 0 : self.ends[position]]


_EMPTY = LoggedHistory([], [], [])


def histories(log: Transcript) -> Iterator[LoggedHistory]:
    """Yield a log's histories: at the end of each branch, on each side of a compaction, and at the head."""
    history = _EMPTY
    for entries, summary in _turning_points(log):
        history = _read(log, entries, summary, history)
        yield history


def as_pruned(log: Transcript) -> list[Message]:
    """What the agent would send now, with the tool results that it has cut down."""
    return _read(log, log.history(log.head), None, _EMPTY, pruned=True).messages


def _turning_points(log: Transcript) -> Iterator[tuple[list[int], int | None]]:
    held: list[int] = []
    tip, linear = ROOT, 0  # from `linear` on, each held entry is the child of the one before
    for index, entry in enumerate(log.entries):
        if entry.aside or entry.parent == NOWHERE:
            continue
        if entry.parent != tip:
            yield held, None
            at = bisect_left(held, entry.parent, linear)
            if held[at : at + 1] == [entry.parent]:
                held = held[: at + 1]
            else:
                held = log.history(entry.parent)
                linear = len(held)
        if entry.history is None:
            held.append(index)
        else:
            yield held, None
            held, linear = list(entry.history), len(entry.history)
            yield entry.history, index
        tip = index
    yield held, None
    if tip != log.head:
        yield log.history(log.head), None


def _read(
    log: Transcript, entries: list[int], summary: int | None, before: LoggedHistory, *, pruned: bool = False
) -> LoggedHistory:
    """Turn entries into a history. Only what differs from the history before is hashed."""
    shared = still_whole(before.messages, before.ends, common_prefix_length(entries, before.entries, ne))
    messages, ends = before.messages[:shared], before.ends[:shared]
    fresh = (log.entries[index] for index in entries[ends[-1] if ends else 0 :])
    extend(messages, ends, (((pruned and entry.pruned) or entry.blocks, entry.time) for entry in fresh))
    return LoggedHistory(entries, messages, ends, shared, summary)
