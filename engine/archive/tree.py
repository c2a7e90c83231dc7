"""One session, kept in step with the database. Changes gather in memory and are saved together or not at all."""

import threading
import time
from collections.abc import Callable
from typing import TYPE_CHECKING, TypeVar

from django.db import DatabaseError
from django.db.models import Model
from django.utils import timezone

from engine.archive import db, models, records
from engine.archive.branches import Branches
from engine.archive.compression import printable
from engine.archive.signals import session_changed
from engine.context.events import Block, Event, Label, Tag
from engine.context.tokens import count_block
from engine.wire.history import History
from engine.wire.render import Rendering

if TYPE_CHECKING:
    from engine.archive.placement import Placed

T = TypeVar("T")
MAX_CONFLICTS = 20
PLAIN = Label()


class ConflictError(Exception):
    """Another server wrote to the session first."""


class Tree(Branches):
    def __init__(self, session: models.Session) -> None:
        self.session = session
        self.lock = threading.RLock()
        self.used = time.monotonic()
        self.returned = False  # it was dropped for lack of room, and then needed again
        self.history: History | None = None  # the last request's, which is cached for as long as this is
        super().__init__()

    def clear(self) -> None:
        super().clear()
        self.placed: Placed | None = None  # these two are the last step's, so that the next costs only what is new
        self.rendering: Rendering | None = None
        self.prompted: set[tuple[int, int]] = set()  # the windows and prompts that this process has sent
        self._stored: dict[str, object] = {}
        self._rows: list[Model] = []
        self._writes: list[Callable[[], object]] = []

    @property
    def unsaved(self) -> bool:
        return bool(self._rows or self._writes)

    @property
    def unsaved_events(self) -> int:
        return sum(isinstance(row, models.Event) for row in self._rows)

    def transact(self, work: Callable[["Tree"], T]) -> T:
        """Do some work on the tree as it now stands, alone, and again if another server saves first."""
        with self.lock, db.session_lock(self.session.pk):
            for _ in range(MAX_CONFLICTS):
                self.refresh()
                try:
                    return work(self)
                except ConflictError:
                    self.clear()
        raise ConflictError(f"Other servers wrote to this session first, {MAX_CONFLICTS} times in a row.")

    def refresh(self) -> None:
        """Read what other processes wrote. Raises `Session.DoesNotExist` if the session was forgotten."""
        self.used = time.monotonic()
        if self._stored and self._is_current():
            return
        if self.unsaved:  # their seqs are taken. The agent will resend them
            self.clear()
        session = self.session = models.Session.objects.get(pk=self.session.pk)
        for event in records.stored_events(session, after=next(reversed(self.events), 0)):
            self.index(event)
        self.windows |= {row.number: records.window_of(row) for row in session.windows.order_by("number")}
        self.notes = [records.note_of(row) for row in session.notes.order_by("id")]
        self._stored = db.values_of(session)

    def _is_current(self) -> bool:
        try:
            version = db.first_row("SELECT version FROM engine_session WHERE id = %s", self.session.pk)
        except DatabaseError:  # the last known state is the best there is (law 7), and saving it checks again
            return True
        return version == (self._stored["version"],)

    def add(
        self, parent: int, block: Block, label: Label = PLAIN, *, key: int = 0, prefix_hash: int = 0, when: float = 0
    ) -> Event:
        event = Event(
            seq=self.session.last_seq + 1,
            parent=parent,
            block=block.detached(),
            tokens=count_block(block),
            time=when or time.time(),
            tag=label.tag,
            topic=label.topic,
            window=self.session.window_no,
            key=key,
            prefix_hash=prefix_hash,
        )
        self.adopt(event)
        return event

    def adopt(self, event: Event) -> None:
        """Take in an event that has its seq already, and a higher one than any here."""
        self.index(event)
        self.session.last_seq = event.seq
        self.attach(records.event_row(self.session, event))

    def add_aside(self, parent: int, block: Block) -> None:
        """Keep what lies on no path, once."""
        if not self.has_aside(parent, block):
            self.add(parent, block, Label(Tag.ASIDE))

    def add_note(self, name: str, text: str, at: int, *, by_model: bool) -> None:
        row = models.Note(session=self.session, name=printable(name), text=printable(text), at=at, by_model=by_model)
        self.attach(row)

    def attach(self, row: Model) -> None:
        """A row to be saved with the rest. A window or a note takes effect at once."""
        if isinstance(row, models.Window):
            self.windows[row.number] = records.window_of(row)
        elif isinstance(row, models.Note):
            self.notes.append(records.note_of(row))
        self._rows.append(row)

    def on_save(self, write: Callable[[], object]) -> None:
        """A write to be made in the same transaction."""
        self._writes.append(write)

    def save(self, *, touch: bool = True) -> None:
        """If the database fails, all stays in memory for the next try."""
        session = self.session
        if not self.unsaved and db.values_of(session) == self._stored:
            return
        if touch:
            session.updated = timezone.now()
        version = session.version
        session.version += 1
        try:
            self._write(version)
        except BaseException:
            session.version = version
            raise
        self._stored, self._rows, self._writes = db.values_of(session), [], []
        session_changed.send_robust(Tree, session=session)

    def save_with(self, window: models.Window, *writes: Callable[[], object]) -> None:
        """Open a window, but only together with every event that it leaves out (law 1)."""
        self.attach(window)
        self._writes += writes
        try:
            self.save()
        except BaseException:
            del self.windows[window.number], self._rows[-1], self._writes[len(self._writes) - len(writes) :]
            raise

    def _write(self, version: int) -> None:
        tables: dict[type[Model], list[Model]] = {}
        for row in self._rows:
            tables.setdefault(type(row), []).append(row)
        with db.writing():
            if not db.update(self.session, self._stored, version):
                raise ConflictError
            for table in tables.values():
                db.insert(table)
            for write in self._writes:
                write()
