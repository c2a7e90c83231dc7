"""A session's mends, which are stored in its row so that a step reads them with no query."""

from collections.abc import Container, Iterable

import msgspec
from msgspec.structs import replace

from engine.archive.cache import MendedPath
from engine.archive.models import Session
from engine.archive.tree import Tree
from engine.context.events import Event
from engine.context.identity import common_prefix_length
from engine.context.mends import Mend
from engine.context.traits import Traits
from engine.wire.mending.fixes import mended


def mends_of(session: Session) -> tuple[Mend, ...]:
    """Return every mend of a session, undone or not, oldest first."""
    return msgspec.convert(session.mends, tuple[Mend, ...]) if session.mends else ()


def in_force(session: Session, model: str, traits: Traits) -> tuple[Mend, ...]:
    """Return the mends that apply to requests for a model, given as upstream/model."""
    holding = (mend for mend in mends_of(session) if mend.holds_for(model))
    return tuple(mend for mend in holding if traits.needs_guessed_mends or not mend.guessed)


def applied(tree: Tree, path: list[Event], mends: tuple[Mend, ...]) -> list[Event]:
    """Return a path with mends applied. Where it only differs from the last one after them, that work is reused."""
    if not mends:
        return path
    last = tree.cache.mended
    if last and last.mends == mends and last.path is path:
        return last.mended
    reused = _extended(last, path) if last and last.mends == mends else None
    last = tree.cache.mended = MendedPath(mends, path, reused or mended(path, mends, tree.events, tree.cache.shrunk))
    return last.mended


def _extended(last: MendedPath, path: list[Event]) -> list[Event] | None:
    same = min(common_prefix_length(path, last.path), len(last.path) - 1)
    old_end, marked = last.path[same:], {seq for mend in last.mends for seq in mend.seqs}
    untouched = common_prefix_length(old_end, last.mended[-len(old_end) :]) == len(old_end)
    if not untouched or any(event.seq in marked for event in path[same:]):
        return None
    return last.mended[: -len(old_end)] + path[same:]


def store(session: Session, mends: Iterable[Mend]) -> None:
    session.set_mends(msgspec.json.decode(msgspec.json.encode(list(mends))))


def add(session: Session, new: Iterable[Mend]) -> None:
    """Store new mends, each under the session's next number."""
    made = mends_of(session)
    first = max((mend.number for mend in made), default=0) + 1
    store(session, [*made, *(replace(mend, number=number) for number, mend in enumerate(new, first))])


def undo_guessed(session: Session, model: str) -> None:
    """Take back the mends that were only guesses, now that a model has taken a request without them."""
    store(session, (replace(m, undone=True) if m.guessed and m.model == model else m for m in mends_of(session)))


def copy(source: Session, fork: Session, shared: Container[int]) -> None:
    """Give a fork the mends of the events that it shares with its source."""
    cut = (replace(m, changes=tuple(c for c in m.changes if c.seq in shared)) for m in mends_of(source))
    store(fork, (mend for mend in cut if mend.changes))
