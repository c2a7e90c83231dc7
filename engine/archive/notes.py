"""The one store of notes and pins. Each write adds a version, whose row holds only what differs from the one before."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property
from typing import TypeVar

from django.contrib.auth.models import User
from django.db.models import QuerySet
from msgspec import Struct

from engine.archive import db, records, trees
from engine.archive.models import Note, Session
from engine.archive.tree import Tree
from engine.context import events
from engine.context.notes import NoteHistory, Version, history_of, notes_on, pins_in, shared_start

T = TypeVar("T")


class Project(Struct, frozen=True):
    """One user's project."""

    user_id: int
    path: str

    @property
    def notes(self) -> QuerySet[Note]:
        return Note.objects.filter(user_id=self.user_id, project=self.path, session=None)


Scope = Session | Project


class Notebook:
    """The notes and pins of a session's tree, or of a project. To write, get one from `transact`."""

    def __init__(self, of: Tree | Project) -> None:
        self.of = of

    @cached_property
    def versions(self) -> list[Version]:
        if isinstance(self.of, Tree):
            return self.of.index.notes
        return [records.note_of(row) for row in self.of.notes.order_by("id")]

    @property
    def head(self) -> int:
        """Where the session stands. A project has no tree, so all of its versions lie at the root."""
        return self.of.session.head if isinstance(self.of, Tree) else 0

    @cached_property
    def places(self) -> set[int]:
        ancestry = self.of.index.ancestry(self.head) if isinstance(self.of, Tree) else ()
        return {0, *(event.seq for event in ancestry)}

    @property
    def notes(self) -> list[events.Note]:
        """The notes as the model would read them now."""
        return notes_on(self.places, self.versions)

    @property
    def pins(self) -> Sequence[str]:
        return pins_in(self.versions)

    def history(self, name: str) -> NoteHistory:
        return history_of(name, self.versions)

    def add(self, row: Note) -> None:
        """Add a version, given with its whole text. A session's is written with the next save of its tree."""
        history = self.history(row.name)
        row.shared = shared_start(history.text(len(history.versions) - 1), row.text)
        row.text = row.text[row.shared :]
        if isinstance(self.of, Tree):
            row.user_id, row.session = self.of.session.user_id, self.of.session
            self.of.attach(row)
        else:
            row.user_id, row.project = self.of.user_id, self.of.path
            row.save()
            self.versions.append(records.note_of(row))

    def commit(self, row: Note) -> None:
        """Add a version and write it at once, or else not at all."""
        if isinstance(self.of, Tree):
            with self.of.all_or_nothing():
                self.add(row)
                self.of.save(touch=False)
        else:
            self.add(row)


def transact(scope: Scope, work: Callable[[Notebook], T]) -> T:
    """Run some work on a notebook, while no one else writes to it."""
    if isinstance(scope, Session):
        return trees.transact(scope, lambda tree: work(Notebook(tree)))
    with db.writing():
        User.objects.select_for_update(no_key=True).filter(pk=scope.user_id).first()  # a new note has no row to lock
        return work(Notebook(scope))


def look(scope: Scope, work: Callable[[Notebook], T]) -> T:
    """Run some work that only reads a notebook."""
    return transact(scope, work) if isinstance(scope, Session) else work(Notebook(scope))


def whole(rows: Iterable[Note]) -> Iterator[Note]:
    """Give each row its whole text. The rows are all the versions of their notes, oldest first."""
    texts: dict[tuple[int | None, str, str], str] = {}
    for row in rows:
        key = row.session_id, row.project, row.name
        row.text = texts[key] = texts.get(key, "")[: row.shared] + row.text
        row.shared = 0
        yield row
