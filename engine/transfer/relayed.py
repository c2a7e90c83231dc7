"""Finding the part of a log that came through the gateway, which is then the session's only source for it.

The gateway is sent the whole history. So if it has a reply, it has all that led there, however the log words that.
"""

from collections import defaultdict, deque

from engine.agents.logs.histories import LoggedHistory
from engine.archive.index import TreeIndex
from engine.context.events import Event, Role
from engine.context.identity import reply_fingerprint
from engine.context.session_matching import is_distinctive


class RelayedReplies:
    """Matches a log's replies with archived ones that say the same. Each of those stands for one at most."""

    def __init__(self, index: TreeIndex) -> None:
        self.index = index
        self.matched: dict[int, Event] = {}  # by a reply's first entry: its last event
        self._waiting: defaultdict[int, deque[Event]] = defaultdict(deque)  # by fingerprint
        self._read = 0  # the last seq

    def read(self, last_seq: int) -> None:
        """Take in the replies that have been archived since the last `read` or `pass_over`."""
        for seq in range(self._read + 1, last_seq + 1):
            if (event := self.index.events.get(seq)) and event.key and event.block.role in (Role.ASSISTANT, Role.TOOL):
                said = [each.block for each in self.index.segment(event) if not each.is_ours]
                if said and said[0].role is Role.ASSISTANT:
                    self._waiting[reply_fingerprint(said)].append(event)
        self._read = last_seq

    def pass_over(self, last_seq: int) -> None:
        """Leave aside the replies that the log itself has just added."""
        self._read = last_seq

    def newest_in(self, history: LoggedHistory) -> tuple[int, Event] | None:
        """Match the replies that are new in a history. Return the position and the last event of the newest match.

        A short reply may be a coincidence, and counts only if the one before it was matched too.
        """
        newest, in_step = None, True
        for position, message in enumerate(history.messages):
            if not message.is_reply:
                continue
            entry = history.entries_of(position)[0]
            waiting = self._waiting.get(message.fingerprints[0]) if position >= history.shared else None
            if waiting and entry not in self.matched and (in_step or is_distinctive(message.blocks)):
                self.matched[entry] = waiting.popleft()
            if in_step := entry in self.matched:
                newest = position, self.matched[entry]
        return newest
