"""An LRU cache of sessions' trees, in two tiers. Any tree can be dropped, and read again.

Most sessions end soon and without notice, so all start in a small tier. One that was dropped and then needed again
moves to the large one.
"""

import threading
import time
from collections.abc import Callable
from typing import TypeVar
from weakref import WeakValueDictionary

from cachetools import TTLCache

from engine.archive.models import Session
from engine.archive.tree import Tree

T = TypeVar("T")
FIRST_BYTES = 8 << 20
MAX_BYTES = 96 << 20  # for those that returned
EMPTY_BYTES = 32 << 10  # what a tree counts for besides its events
IDLE_SECONDS = 1800

_trees: WeakValueDictionary[tuple[int, str], Tree] = WeakValueDictionary()  # also those that only a step holds
_kept: set[Tree] = set()
_dropped: TTLCache[int, bool] = TTLCache(10_000, IDLE_SECONDS)  # by the session's row
_lock = threading.Lock()


def cached(user_id: int, name: str) -> Tree | None:
    with _lock:
        if tree := _trees.get((user_id, name)):
            _kept.add(tree)
        return tree


def tree_of(session: Session) -> Tree:
    """Return a session's tree, which is read at its first `change`."""
    key = session.user_id, session.name
    with _lock:
        tree = _trees.get(key)
        if tree is None or tree.session.pk != session.pk:
            tree = _trees[key] = Tree(session)
            tree.returned = session.pk in _dropped
        _kept.add(tree)
        return tree


def transact(session: Session, work: Callable[[Tree], T]) -> T:
    try:
        return tree_of(session).transact(work)
    finally:
        prune()


def drop(session: Session) -> None:
    with _lock:
        if tree := _trees.pop((session.user_id, session.name), None):
            _kept.discard(tree)


def drop_forgotten() -> list[Session]:
    """Drop the sessions that another process has deleted, and say which."""
    with _lock:
        held = [tree.session for tree in _trees.values()]
    left = Session.objects.only("pk").in_bulk([session.pk for session in held])
    forgotten = [session for session in held if session.pk not in left]
    for session in forgotten:
        drop(session)
    return forgotten


def unsaved() -> list[Tree]:
    with _lock:
        return [tree for tree in _trees.values() if tree.unsaved]


def prune() -> None:
    """Keep the most recently used that there is room for. The last to get in may be any size."""
    with _lock:
        room, now, kept = {False: FIRST_BYTES, True: MAX_BYTES}, time.monotonic(), set()
        for tree in sorted(_trees.values(), key=lambda tree: tree.used, reverse=True):
            if tree.unsaved or (room[tree.returned] > 0 and now - tree.used < IDLE_SECONDS):
                room[tree.returned] -= tree.index.size + EMPTY_BYTES
                kept.add(tree)
            elif room[tree.returned] <= 0:
                _dropped[tree.session.pk] = True
        _kept.clear()
        _kept.update(kept)
