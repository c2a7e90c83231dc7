"""An LRU cache of sessions' trees, in two tiers. Any tree can be dropped, and read again.

Most sessions end soon and without notice, so all start in a small tier. One that was dropped and then needed again
moves to the large one, whose size is `server.cache_mb`.
"""

import threading
import time
from collections.abc import Callable, Iterable
from typing import TypeVar
from weakref import WeakValueDictionary

from cachetools import TTLCache
from django.conf import settings

from engine.archive.models import Session
from engine.archive.tree import Tree

T = TypeVar("T")
FIRST_BYTES = 16 << 20
COPIES = 2  # a history is held as events, and as the bytes that came
ACTIVE_SECONDS = 120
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
    """Return a session's tree, which is read at its first `transact`."""
    key = session.user_id, session.name
    with _lock:
        tree = _trees.get(key)
        if tree is None or tree.session.pk != session.pk:
            tree = _trees[key] = Tree(session)
            tree.returned = time.monotonic() if session.pk in _dropped else 0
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
    """Drop the trees that there is no room for. The last to get into a tier may be any size.

    In the large tier a tree that is still in use keeps its room. If the newest took it, as in a plain LRU cache, agents
    that take turns would each push out the one that comes next, and every step would read its session again.
    """
    with _lock:
        now = time.monotonic()
        live = [tree for tree in _trees.values() if now - tree.used < IDLE_SECONDS]
        live.sort(key=lambda tree: tree.used, reverse=True)
        returned = [tree for tree in live if tree.returned]
        returned.sort(key=lambda tree: tree.returned if now - tree.used < ACTIVE_SECONDS else now)
        kept = _fitting(returned, settings.OPTIONS.server.cache_mb << 20)
        kept |= _fitting((tree for tree in live if tree not in kept), FIRST_BYTES)
        _dropped.update({tree.session.pk: True for tree in live if tree not in kept})
        kept |= {tree for tree in _trees.values() if tree.unsaved}
        _kept.clear()
        _kept.update(kept)


def _fitting(trees: Iterable[Tree], room: int) -> set[Tree]:
    fitting = set()
    for tree in trees:
        if room <= 0:
            break
        room -= tree.index.size * COPIES + EMPTY_BYTES
        fitting.add(tree)
    return fitting
