"""Writing notes, for the model and for people. Each write adds a version."""

from collections import deque
from datetime import datetime

from msgspec import Struct

from engine.archive import trees
from engine.archive.compression import printable
from engine.archive.models import Note, Session
from engine.archive.notes import store, whole
from engine.archive.tree import Tree
from engine.context.notes import NoteHistory, history_of, merged, written_by_user

LISTED_VERSIONS = 50


class Saved(Struct, frozen=True):
    """What came of a person's save."""

    ok: bool  # if not, the same lines were changed meanwhile, and nothing was written
    text: str  # the note as it now stands
    merged: bool = False  # it also holds changes that were made meanwhile


class NoteVersion(Struct, frozen=True):
    id: int
    text: str
    by_model: bool
    created: datetime


def save_note(session: Session, name: str, text: str, base: str | None = None) -> Saved:
    """Save a person's version of a note. `base` is the text that they started from: later changes are merged in."""
    name, text = printable(name), typed_text(text)

    def save(tree: Tree) -> Saved:
        history = history_of(name, tree.index.notes)
        now = history.on_path(_places(tree)).text if history.versions else ""
        result = text if base is None else merged(typed_text(base), typed_text(now), text)
        if result is None:
            return Saved(False, now)
        if result != now:
            _add_users_version(tree, history, name, result, written_by_user(result, now, history.user_lines()))
        return Saved(True, result, merged=result != text)

    return trees.transact(session, save)


def write_note(session: Session, name: str, text: str) -> None:
    """Save a person's version of a note, whatever it says now."""
    save_note(session, name, text)


def delete_note(session: Session, name: str) -> None:
    """Empty a note, a person's lines too. Its versions stay, so it can be restored."""
    save_note(session, name, "")


def versions_of(session: Session, name: str) -> list[NoteVersion]:
    """List a note's latest versions, newest first."""
    rows = deque(whole(session.notes.filter(name=printable(name)).order_by("id").iterator()), LISTED_VERSIONS)
    return [NoteVersion(row.pk, row.text, row.by_model, row.created) for row in reversed(rows)]


def restore_note(session: Session, name: str, version_id: int) -> None:
    """Make an earlier version the newest. Each line stays its author's. Raises `Note.DoesNotExist`."""
    row = session.notes.get(name=printable(name), pk=version_id)
    text = row.whole_text

    def restore(tree: Tree) -> None:
        history = history_of(row.name, tree.index.notes)
        edits = (i for i, version in enumerate(history.versions) if not version.by_model)
        ever_theirs = [line for i in edits for line in history.user_lines(i)]
        _add_users_version(tree, history, row.name, text, written_by_user(text, text, ever_theirs))

    trees.transact(session, restore)


def add_models_version(tree: Tree, name: str, text: str, at: int) -> None:
    """Add a version that holds on every path through the event `at`. The caller saves the tree."""
    store(tree, Note(name=printable(name), text=printable(text), at=at))


def typed_text(text: str) -> str:
    """Clean a text of what editors and browsers add: a byte order mark, and CRLF."""
    return printable(text).removeprefix("\ufeff").replace("\r\n", "\n")


def _add_users_version(tree: Tree, history: NoteHistory, name: str, text: str, user_lines: tuple[str, ...]) -> None:
    edited = history.live_index(_places(tree))
    place = history.versions[edited].place if edited >= 0 else 0
    row = Note(name=name, text=text, at=tree.session.head, place=place, by_model=False, user_lines=list(user_lines))
    store(tree, row)
    tree.save(touch=False)


def _places(tree: Tree) -> set[int]:
    return {0, *(event.seq for event in tree.index.ancestry(tree.session.head))}
