"""A project's notes and pins, which open every new window of its user's sessions there."""

from django.contrib.auth.models import User
from django.db.models import QuerySet
from django.utils import timezone
from django.utils.translation import gettext as _
from msgspec import Struct

from engine.archive.compression import printable
from engine.archive.db import writing
from engine.archive.models import ProjectNote, ProjectPin
from engine.context.notes import appended, merged, with_lines, written_by_user
from engine.operations.notes import Saved, typed_text

MAX_NOTE_CHARS = 50_000
MAX_PINS_CHARS = 4_000  # together, since no window cuts them


class TooLongError(ValueError):
    """Nothing was written. The text says how much room there is."""


class Project(Struct, frozen=True):
    """One user's project. Notes and pins are reached only through it."""

    user_id: int
    path: str

    @property
    def notes(self) -> QuerySet[ProjectNote]:
        return ProjectNote.objects.filter(user_id=self.user_id, project=self.path).order_by("name")

    @property
    def pins(self) -> QuerySet[ProjectPin]:
        return ProjectPin.objects.filter(user_id=self.user_id, project=self.path).order_by("id")


def write_as_model(project: Project, name: str, text: str, *, append: bool) -> ProjectNote:
    """Replace or extend a note. A person's lines stay (law 11), and an append that is retried adds nothing."""
    with writing():
        note, text = _locked(project, name), printable(text)
        if append:
            is_repeat = f"\n{note.text.strip()}".endswith(f"\n{text.strip()}")
            text = note.text if is_repeat else appended(note.text, text)
        return _stored(note, with_lines(text, note.user_lines))


def save_note(project: Project, name: str, text: str, base: str | None = None) -> Saved:
    """Save a person's version of a note, or delete it if that is empty. Changes made since `base` are merged in."""
    with writing():
        note, text = _locked(project, name), typed_text(text)
        result = text if base is None else merged(typed_text(base), typed_text(note.text), text)
        if result is None:
            return Saved(False, note.text)
        note.user_lines = list(written_by_user(result, note.text, note.user_lines))
        _stored(note, result)
        return Saved(True, result, merged=result != text)


def pin(project: Project, text: str, replacing: int | None = None) -> ProjectPin:
    """Add a pin, or reword the one with that id. The same text twice is one pin."""
    with writing():
        _lock(project)
        text = typed_text(text).strip()
        check_room_for_pin(project, text, replacing)
        row = project.pins.filter(pk=replacing or 0).first() or project.pins.filter(text=text).first()
        row = row or ProjectPin(user_id=project.user_id, project=project.path)
        row.text = text
        row.save()
        return row


def unpin(project: Project, pin_id: int) -> None:
    with writing():
        project.pins.filter(pk=pin_id).delete()


def check_room_for_pin(project: Project, text: str, replacing: int | None = None) -> None:
    chars = sum(map(len, {text, *(row.text for row in project.pins if row.pk != replacing)}))
    if chars > MAX_PINS_CHARS:
        advice = _("The pins would take %(chars)d characters, and may take %(room)d. Shorten this one, or unpin one.")
        raise TooLongError(advice % {"chars": chars, "room": MAX_PINS_CHARS})


def _lock(project: Project) -> None:
    """Make the writers of a user's projects queue. A note that is about to be made has no row to lock."""
    User.objects.select_for_update(no_key=True).filter(pk=project.user_id).first()


def _locked(project: Project, name: str) -> ProjectNote:
    _lock(project)
    name = printable(name)
    return project.notes.filter(name=name).first() or ProjectNote(
        user_id=project.user_id, project=project.path, name=name
    )


def _stored(note: ProjectNote, text: str) -> ProjectNote:
    if len(text) > MAX_NOTE_CHARS:
        raise TooLongError(_("A project's note holds %d characters. Shorten it, or use another name.") % MAX_NOTE_CHARS)
    note.text, note.updated = text, timezone.now()
    if text.strip():
        note.save()
    elif note.pk:
        note.delete()
    return note
