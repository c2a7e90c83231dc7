"""Following an agent's log, which its plugin sends slice by slice.

What has been read is only a cache. A process that lacks it answers with the cursor 0, and is sent the log again.
"""

import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from cachetools import TTLCache
from django.utils.translation import gettext as _

from engine.agents.log_formats import MALFORMED, reader_for
from engine.agents.logs.histories import as_pruned
from engine.agents.logs.rows import MAX_LINE_BYTES
from engine.agents.logs.transcript import Transcript
from engine.archive.index import TreeIndex
from engine.archive.tree import Tree
from engine.archive.trees import IDLE_SECONDS
from engine.operations import forks
from engine.plugins.messages import Envelope, LogSlice
from engine.transfer.replay import Replay
from engine.wire.codec import object_in

CACHED_CHARS = 256 << 20  # of all logs together
MIN_CHARS, MAX_CHARS = CACHED_CHARS >> 12, CACHED_CHARS >> 4  # what one counts for, so that at least 16 fit
KNOWN_CHARS = 2000  # of the end of what was read, by which an overlapping slice is joined to it
WAIT_SECONDS = 3  # for a call of the same session. Polls that queued behind a long catch-up would take every worker


class BusyError(Exception):
    """An earlier call of the session is still at work."""


class FollowedLog:
    """One session's log, as far as it has come. Use it only inside `followed`."""

    def __init__(self, agent: str, name: str) -> None:
        self.name, self.lock = name, threading.Lock()
        self.transcript = Transcript(agent)
        self.cursor = self.chars = 0
        self._reader = reader_for(self.transcript)
        self._unfinished: list[str] = []  # the parts of a line that has not ended
        self._end = ""
        self._replay: tuple[TreeIndex, Replay] | None = None
        self._archived = (0, False)  # the characters read at the last replay, and its `whole`

    def read(self, part: LogSlice) -> bool:
        """Read what is new in a slice. False if there is a gap before it."""
        if part.start > self.cursor:
            return False
        if part.end <= self.cursor:
            return True
        text = part.text
        if part.start < self.cursor:
            if not self._end or self._end not in text:
                return False
            text = text.partition(self._end)[2]
        *lines, rest = text.split("\n")
        for line in lines:
            row, self._unfinished = object_in("".join([*self._unfinished, line]).lstrip("\ufeff")), []
            if row and self._reader:
                with suppress(*MALFORMED):  # as in an import, a damaged row costs only itself
                    self._reader.take(row)
        if sum(map(len, self._unfinished)) < MAX_LINE_BYTES:
            self._unfinished.append(rest)
        self.cursor, self.chars, self._end = part.end, self.chars + len(text), (self._end + text)[-KNOWN_CHARS:]
        return True

    def archive(self, tree: Tree, *, whole: bool) -> None:
        """Add to a tree what it lacks of the log. Unless `whole`, the newest reply waits. Call this in `transact`."""
        kept, self._replay = self._replay, None  # one that fails half way is begun anew
        is_current = kept is not None and kept[0] is tree.index
        replay = kept[1] if kept and is_current else Replay(self.transcript, tree, live=True)
        chars, was_whole = self._archived
        if self.transcript.entries and (not is_current or self.chars > chars or whole > was_whole):
            self._inherit(tree, replay)
            replay.advance(lambda: tree.save(touch=False), whole=whole)
            self._archived = self.chars, whole
        self._replay = tree.index, replay

    def _inherit(self, tree: Tree, replay: Replay) -> None:
        """Make a new session a fork if its log began as another's. It then has that one's notes, and not its bill."""
        history = [] if tree.events else as_pruned(self.transcript)
        if any(message.is_reply for message in history):
            forks.inherit(tree, history, replay.agent, replay.options)


def _weight(log: FollowedLog) -> int:
    return min(MAX_CHARS, MIN_CHARS + log.chars)


_logs: TTLCache[tuple[int, str], FollowedLog] = TTLCache(CACHED_CHARS, IDLE_SECONDS, getsizeof=_weight)
_lock = threading.Lock()


@contextmanager
def followed(user_id: int, envelope: Envelope) -> Iterator[FollowedLog]:
    """Hold the log that a call belongs to, begun anew if the plugin has given it another id."""
    key = user_id, envelope.session
    with _lock:
        log = _logs.get(key)
        if not log or log.transcript.agent != envelope.agent or (envelope.log and envelope.log.id != log.name):
            log = FollowedLog(envelope.agent, envelope.log.id if envelope.log else "")
        _logs[key] = log  # which weighs it again, and keeps it longer
    if not log.lock.acquire(timeout=WAIT_SECONDS):
        raise BusyError(_("Turnleaf is still reading this session's log, and will catch up."))
    try:
        yield log
    finally:
        log.lock.release()
