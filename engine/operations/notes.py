"""A person's changes to the notes of a session or a project. Each adds a version, and none undoes another's unseen."""

from django.utils.translation import gettext as _
from msgspec import Struct

from engine.archive import notes
from engine.archive.compression import printable
from engine.archive.models import Note
from engine.archive.notes import Notebook, Project, Scope
from engine.context.authorship import Line, passages_in, text_of

MAX_CHARS, MAX_PROJECT_CHARS = 200_000, 50_000


class TooLongError(ValueError):
    """Nothing was written. The text says how much room there is."""


class Saved(Struct, frozen=True):
    """What came of a person's change."""

    ok: bool  # if not, the same lines were changed meanwhile, and nothing was written
    text: str  # the note as it now stands


def save_note(scope: Scope, name: str, text: str, base: str | None = None, seen: str | None = None) -> Saved:
    """Save a person's text as a note, or delete the note if that is empty. `NoteHistory.after_edit` has the rest."""
    name, text = printable(name), typed_text(text)
    base, seen = (None if each is None else typed_text(each) for each in (base, seen))

    def save(book: Notebook) -> Saved:
        check_length(book, text)
        return _store(book, name, book.history(name).after_edit(book.places, text, base, seen))

    return notes.transact(scope, save)


def restore_note(scope: Scope, name: str, index: int, base: str | None = None) -> Saved:
    """Bring back a version of a note, counted from 0. Raises `IndexError` if there is none."""

    def restore(book: Notebook) -> Saved:
        if not 0 <= index < len((history := book.history(name)).versions):
            raise IndexError(index)
        return _store(book, name, history.after_restoring(book.places, index, base and typed_text(base)))

    return notes.transact(scope, restore)


def check_length(book: Notebook, text: str) -> None:
    if len(text) > (most := MAX_PROJECT_CHARS if isinstance(book.of, Project) else MAX_CHARS):
        raise TooLongError(_("This note holds %d characters. Shorten it, or use another name.") % most)


def typed_text(text: str) -> str:
    """Clean a text of what editors and browsers add: a byte order mark, and CRLF."""
    return printable(text).removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")


def _store(book: Notebook, name: str, lines: list[Line] | None) -> Saved:
    history = book.history(name)
    now = history.lines_on(book.places)
    if lines is None:
        return Saved(False, text_of(now))
    if (text_of(lines), passages_in(lines)) != (text_of(now), passages_in(now)):
        edited = history.live_index(book.places)
        place = history.versions[edited].place if edited >= 0 else 0
        row = Note(name=name, text=text_of(lines), at=book.head, place=place, by_model=False)
        row.user_lines = list(passages_in(lines))
        book.commit(row)
    return Saved(True, text_of(lines))
