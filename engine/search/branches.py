"""Telling whether an event lies on the path that its session took, without loading the session."""

from bisect import bisect_right
from collections.abc import Iterable, Iterator, Mapping
from enum import Enum, auto

from django.db import connection

from engine.archive.index import REWRITTEN
from engine.archive.tree import Tree


class Branch(Enum):
    LIVE = auto()
    ABANDONED = auto()  # a rewind or a retry left it
    SEPARATE = auto()  # it has another first message: the conversation was begun again, or is a different one


class Branches:
    """The shape of a session's tree. Most events follow the one before them, so only the others are held."""

    def __init__(self, events: Iterable[tuple[int, int, str]], head: int) -> None:
        """Take the seq, parent and topic of the events, in order, and the seq at which the live path ends."""
        self._parents = {1: 0}
        self.rewritten: dict[int, int] = {}  # from a text to the newest wording that the agent gave it
        for seq, parent, topic in events:
            if parent != seq - 1:
                self._parents[seq] = parent
            if topic == REWRITTEN:
                self.rewritten[parent] = seq
        self._starts = sorted(self._parents)
        self._live = dict(self._runs(head))

    def of(self, seq: int) -> Branch:
        for start, end in self._runs(seq):
            if start in self._live:
                return Branch.LIVE if end == seq and seq <= self._live[start] else Branch.ABANDONED
        return Branch.SEPARATE

    def _runs(self, seq: int) -> Iterator[tuple[int, int]]:
        """Yield the first and last seq of each unbroken run on the way from an event up to its root."""
        while seq:
            start = self._starts[bisect_right(self._starts, seq) - 1]
            yield start, seq
            seq = self._parents[start]


def branches_of(heads: Mapping[int, int]) -> dict[int, Branches]:
    """Read the shapes of these sessions, each given with the seq at which its live path ends."""
    events: dict[int, list[tuple[int, int, str]]] = {session_id: [] for session_id in heads}
    # Plain SQL, as a database uses the index `branchings` only for its own condition, spelled without parameters.
    with connection.cursor() as cursor:
        cursor.execute(
            "SELECT session_id, seq, parent, topic FROM engine_event"
            f" WHERE session_id IN ({', '.join(map(str, heads))})"
            f" AND (NOT (parent = (seq - 1)) OR topic = '{REWRITTEN}')"
        )
        for row in sorted(cursor.fetchall()):
            events[row[0]].append(row[1:])
    return {session_id: Branches(events[session_id], head) for session_id, head in heads.items()}


def branches_in(tree: Tree, head: int) -> Branches:
    """Take the shape of a session that is loaded."""
    return Branches(((event.seq, event.parent, event.topic) for event in tree.events.values()), head)
