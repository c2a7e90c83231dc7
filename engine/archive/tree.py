"""One session, kept in step with the database. Changes gather in memory and are saved together or not at all."""

import threading
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import TypeVar

from django.db import DatabaseError
from django.db.models import Model
from django.utils import timezone

from engine.archive import db, models, records
from engine.archive.cache import TreeCache
from engine.archive.index import TreeIndex
from engine.archive.signals import session_changed
from engine.context.events import Block, Event, Label, Tag, Window
from engine.context.tokens import count_block

T = TypeVar("T")
MAX_CONFLICTS = 20
PLAIN = Label()


class ConflictError(Exception):
    """Another server wrote to the session first."""


class Tree:
    """A unit of work on one session. Use it only inside `transact`."""

    def __init__(self, session: models.Session) -> None:
        self.session = session
        self.lock = threading.RLock()
        self.used = time.monotonic()
        self.returned = 0.0  # when it was needed again, if it had been dropped for lack of room
        self.cache = TreeCache()
        self._reset()

    def _reset(self) -> None:
        self.index = TreeIndex()
        self.cache = self.cache.without_archive()
        self._stored: dict[str, object] = {}  # the session's columns as the database has them
        self._event_rows: list[dict[str, object]] = []
        self._rows: list[Model] = []
        self._writes: list[Callable[[], object]] = []

    @property
    def events(self) -> Mapping[int, Event]:
        return self.index.events

    @property
    def windows(self) -> Mapping[int, Window]:
        return self.index.windows

    @property
    def unsaved(self) -> bool:
        return bool(self._event_rows or self._rows or self._writes)

    @property
    def unsaved_events(self) -> int:
        return len(self._event_rows)

    def transact(self, work: Callable[["Tree"], T]) -> T:
        """Run some work on the up-to-date tree, under its lock, and run it again if another server saves first."""
        with self.lock, db.session_lock(self.session.pk):
            for _ in range(MAX_CONFLICTS):
                self.refresh()
                try:
                    return work(self)
                except ConflictError:
                    self._reset()
        raise ConflictError(f"Other servers wrote to this session first, {MAX_CONFLICTS} times in a row.")

    def refresh(self) -> None:
        """Read what other processes wrote. Raises `Session.DoesNotExist` if the session was forgotten."""
        self.used = time.monotonic()
        if self._stored and self._is_current():
            return
        if self.unsaved:  # their seqs are taken. The agent will resend them
            self._reset()
        session = self.session = models.Session.objects.get(pk=self.session.pk)
        for event in records.stored_events(session, after=next(reversed(self.index.events), 0)):
            self.index.add(event)
        self.index.windows |= {row.number: records.window_of(row) for row in session.windows.order_by("number")}
        self.index.notes = [records.note_of(row) for row in session.notes.order_by("id")]
        self._stored = db.values_of(session)

    def _is_current(self) -> bool:
        try:
            version = db.first_row("SELECT version FROM engine_session WHERE id = %s", self.session.pk)
        except DatabaseError:  # the last known state is the best there is (law 7), and saving it checks again
            return True
        return version == (self._stored["version"],)

    def add(
        self,
        parent: int,
        block: Block,
        label: Label = PLAIN,
        *,
        key: int = 0,
        prefix_hash: int = 0,
        when: float = 0,
        window: int = 0,
    ) -> Event:
        """Archive a block as the next event. It happens now and in the live window, unless told otherwise."""
        event = Event(
            seq=self.session.last_seq + 1,
            parent=parent,
            block=block.detached(),
            tokens=count_block(block),
            time=when or time.time(),
            tag=label.tag,
            topic=label.topic,
            window=window or self.session.window_no,
            key=key,
            prefix_hash=prefix_hash,
        )
        self.adopt(event)
        return event

    def adopt(self, event: Event) -> None:
        """Take in an event that has its seq already, and a higher one than any here."""
        self.index.add(event)
        self.session.last_seq = event.seq
        self._event_rows.append(records.event_columns(self.session, event))

    def add_aside(self, parent: int, block: Block, topic: str = "") -> None:
        """Archive a block that lies on no path, unless it is there already."""
        if not self.index.has_aside(parent, block):
            self.add(parent, block, Label(Tag.ASIDE, topic))

    def attach(self, row: Model) -> None:
        """Queue a row for the next save. A window or a note takes effect at once."""
        if isinstance(row, models.Window):
            self.index.windows[row.number] = records.window_of(row)
        elif isinstance(row, models.Note):
            self.index.notes.append(records.note_of(row))
        self._rows.append(row)

    def on_save(self, write: Callable[[], object]) -> None:
        """Queue a write for the transaction of the next save."""
        self._writes.append(write)

    def save(self, *, touch: bool = True) -> None:
        """Write all that is queued in one transaction. If the database fails, it stays queued for the next try."""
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
        self._stored, self._event_rows, self._rows, self._writes = db.values_of(session), [], [], []
        session_changed.send_robust(Tree, session=session)

    def save_with(self, window: models.Window, *writes: Callable[[], object]) -> None:
        """Open a window, but only together with every event that it leaves out (law 1)."""
        with self.all_or_nothing():
            self.attach(window)
            self._writes += writes
            self.save()

    @contextmanager
    def all_or_nothing(self) -> Iterator[None]:
        """Take back the windows, notes and writes that a block has queued, if it fails."""
        rows, writes, notes, windows = len(self._rows), len(self._writes), len(self.index.notes), dict(self.windows)
        try:
            yield
        except BaseException:
            del self._rows[rows:], self._writes[writes:], self.index.notes[notes:]
            self.index.windows = windows
            raise

    def _write(self, version: int) -> None:
        tables: dict[type[Model], list[Model]] = {}
        for row in self._rows:
            tables.setdefault(type(row), []).append(row)
        with db.writing():
            if not db.update(self.session, self._stored, version):
                raise ConflictError
            db.insert_columns(models.Event, self._event_rows)
            for table in tables.values():
                db.insert(table)
            for write in self._writes:
                write()
