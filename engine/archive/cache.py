"""What a process keeps of a session between its steps, so that each step costs only what is new."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple

from msgspec import Struct

from engine.archive.models import UsageRecord
from engine.context.events import Event, Trigger
from engine.context.mends import Mend
from engine.context.message import Message

if TYPE_CHECKING:  # a command that only lists sessions need not load the protocols
    from engine.wire.history import ParsedHistory
    from engine.wire.mending.fixes import Shrunk
    from engine.wire.render import Rendering


class Boundary(NamedTuple):
    """The point between two messages of a history."""

    path_length: int
    event: Event | None  # the archived event at which the history ends so far


class Placed(Struct, frozen=True):
    """A history, and the way that it takes through its session's tree."""

    messages: Sequence[Message]
    path: list[Event]  # what would go upstream through no window, with the agent's own blocks wherever it sent them
    boundaries: list[Boundary]  # before each message, and after the last

    @property
    def end(self) -> Event | None:
        """The archived event at which the history ends."""
        return self.boundaries[-1].event

    @property
    def seq(self) -> int:
        return self.end.seq if self.end else 0


class MendedPath(NamedTuple):
    """A path, before and after some mends were applied to it."""

    mends: tuple[Mend, ...]
    path: list[Event]
    mended: list[Event]


@dataclass(slots=True)
class TreeCache:
    """All that a tree holds in memory only. It may be lost at any time, and another server has its own."""

    # Of the agent's requests
    history: ParsedHistory | None = None
    compaction_asked_at: int = 0  # the bytes of the history when the agent was last asked to compact it
    rollover_asked: tuple[int, Trigger] | None = None  # where and why it was last asked to, in place of a rollover

    # Worked out from the archive
    placed: Placed | None = None
    mended: MendedPath | None = None
    shrunk: Shrunk = field(default_factory=dict)
    rendering: Rendering | None = None
    archived_prompts: set[tuple[int, int]] = field(default_factory=set)  # window numbers and prompt hashes
    tokens_left_out: dict[int, int] = field(default_factory=dict)  # by window: how much larger the history is
    last_usage: UsageRecord | None = None  # the main conversation's newest
    calls_at_last_usage: int | None = None  # the session's count then, which shows whether another server made one

    def without_archive(self) -> TreeCache:
        """Return what still holds once the session's events have been read anew."""
        return TreeCache(self.history, self.compaction_asked_at)
