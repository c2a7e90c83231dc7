"""What a log says, in no agent's spelling: a tree of messages, with the agent's compactions."""

from collections.abc import Callable, Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import Protocol

from msgspec import Struct, field

from engine.context.budget import Usage
from engine.context.events import Block
from engine.wire.codec import Json
from engine.wire.usage import tokens_in

ROOT = -1
NOWHERE = -2  # the parent of an entry that only a compacted history holds
LAST_TIME = datetime(9999, 1, 1, tzinfo=UTC).timestamp()


class Entry(Struct):
    """One message. Entries name each other by their index in the transcript."""

    blocks: list[Block]
    time: float
    parent: int
    usage: Usage | None = None
    aside: bool = False  # the agent never sends it, as with a reply that broke off
    injected: bool = False  # the log says that the agent wrote it, in the user's voice
    model: str = ""  # that was in use
    error: str = ""  # of an aside without blocks: what the provider answered in place of a reply
    pruned: list[Block] | None = None  # what the agent has since put in a tool result's place
    history: list[int] | None = None  # of a summary: all that the agent holds after compacting, itself included
    call_id: str = ""  # names the call that its usage is of, alike in every log that has a copy
    inherited: bool = False  # a fork began with it, so its usage is on another session's bill

    @property
    def summary(self) -> Block:
        """Of a compaction's blocks, the one that the model wrote. dsh wraps it in two more."""
        return self.blocks[len(self.blocks) // 2]


class Transcript(Struct):
    agent: str
    name: str = ""
    parent: str = ""  # of a sub-agent: the session that started it
    forked_from: str = ""
    folder: str = ""  # where the agent was started
    title: str = ""
    model: str = ""
    provider: str = ""  # as the agent names it
    system: str = ""
    tools: list[Json] = field(default_factory=list)
    window_tokens: int = 0  # as the agent believed it
    subscription: bool = False  # the log says that a plan paid for it
    started: float = 0
    now: float = 0  # the time of the newest row that had one
    entries: list[Entry] = field(default_factory=list)
    head: int = ROOT

    def tick(self, stamp: object) -> None:
        """Take a row's time, in ISO 8601 or in milliseconds. A row without one shares that of the row before."""
        try:
            time = stamp / 1000 if isinstance(stamp, int | float) else datetime.fromisoformat(str(stamp)).timestamp()
        except (ValueError, OverflowError):
            return
        if 0 < time < LAST_TIME:
            self.now, self.started = time, self.started or time

    def add(self, blocks: list[Block], usage: Usage | None = None, *, injected: bool = False) -> None:
        if blocks:
            self.entries.append(Entry(blocks, self.now, self.head, usage, injected=injected, model=self.model))
            self.head = len(self.entries) - 1

    def set_aside(self, blocks: list[Block]) -> None:
        if blocks := [block for block in blocks if block.text]:
            self.entries.append(Entry(blocks, self.now, self.head, aside=True))

    def spend(self, usage: Usage | None, model: str = "", call_id: str = "") -> None:
        """Note a call that left no message, such as a compaction or a reply that broke off."""
        if usage:
            entry = Entry([], self.now, self.head, usage, aside=True, model=model or self.model, call_id=call_id)
            self.entries.append(entry)

    def fail(self, error: str) -> None:
        """Note that the provider answered the newest request with an error."""
        if error:
            self.entries.append(Entry([], self.now, self.head, aside=True, model=self.model, error=error))

    def prune(self, index: int, blocks: list[Block]) -> None:
        """Record that the agent now sends these blocks in place of that tool result."""
        self.entries[index].pruned = blocks
        self.entries.append(Entry(blocks, self.now, index, aside=True))

    def hold(self, blocks: list[Block]) -> int:
        """Add an entry for the history that a compaction leaves, and return its index."""
        self.entries.append(Entry(blocks, self.now, NOWHERE))
        return len(self.entries) - 1

    def compact(self, summary: list[Block], before: Sequence[int] = (), after: Sequence[int] = ()) -> None:
        """Record that the agent now holds only this summary, between those entries."""
        if summary:
            self.add(summary)
            self.entries[self.head].history = [*before, self.head, *after]

    def history(self, index: int) -> list[int]:
        """The entries that the agent sends when it stands at that one."""
        later = []
        while index != ROOT and self.entries[index].history is None:
            later.append(index)
            index = self.entries[index].parent
        return [*(self.entries[index].history or [] if index != ROOT else []), *reversed(later)]


class Reader(Protocol):
    def take(self, row: Json) -> None:
        """Add a row to the transcript. One of an unknown type is ignored, and a malformed one raises."""


class Format(Struct, frozen=True):
    agent: str
    label: str  # as people call the agent
    recognises: Callable[[Json], bool]  # from one of the first rows
    reader: Callable[[Transcript], Reader]
    usual_places: Callable[[], list[Path]]


def usage_in(counts: object, inputs: Sequence[str], output: str, cached: str, written: str = "") -> Usage | None:
    """Read a log's counts by their names. `inputs` are those that add up to the whole input."""
    if not (total := tokens_in(counts, *inputs)):
        return None
    return Usage(total, tokens_in(counts, output), tokens_in(counts, cached), tokens_in(counts, written))
