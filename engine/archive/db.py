"""Transactions, locks and a step's few statements. Those are plain SQL, for speed."""

import sqlite3
import threading
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from functools import cache
from operator import itemgetter
from pathlib import Path
from typing import Any

from django.db import DatabaseError, OperationalError, connections, transaction
from django.db.backends.base.base import BaseDatabaseWrapper
from django.db.models import Field, JSONField, Model

WAIT_SECONDS = 3
BRIEF_MILLISECONDS = 20
IDLE_SECONDS = 1

_TAKE_LOCK = "SELECT set_config('lock_timeout', %s, true), pg_advisory_lock(%s)"
_writer = threading.RLock()
_failing = threading.Event()


@cache
def is_sqlite() -> bool:
    """Whether the database is SQLite, and so serves one server alone."""
    return connections["default"].vendor == "sqlite"


@contextmanager
def writing() -> Iterator[None]:
    """Open a write transaction. SQLite takes one at a time and waits by sleeping, so ours queue on a lock."""
    queues = is_sqlite()
    if queues and not _writer.acquire(timeout=WAIT_SECONDS):
        raise OperationalError("database is locked")
    try:
        with _transaction():
            yield
    finally:
        if queues:
            _writer.release()


@contextmanager
def _transaction() -> Iterator[None]:
    """Begin a transaction. Only the first that meets another program's lock waits in full, or every step would."""
    milliseconds = BRIEF_MILLISECONDS if _failing.is_set() else WAIT_SECONDS * 1000
    try:
        if is_sqlite():
            _execute(f"PRAGMA busy_timeout = {milliseconds}")
        with transaction.atomic():
            if not is_sqlite():
                _execute(f"SET LOCAL lock_timeout = {milliseconds}")
            yield
    except OperationalError:
        _failing.set()
        raise
    _failing.clear()


def shrink_idle_log() -> None:
    """Truncate SQLite's write-ahead log while it is idle. It would otherwise outweigh a young archive."""
    log = Path(f"{connections['default'].settings_dict['NAME']}-wal")
    if is_sqlite() and log.exists() and log.stat().st_size and time.time() - log.stat().st_mtime > IDLE_SECONDS:
        with closing(sqlite3.connect(str(log).removesuffix("-wal"), timeout=0)) as impatient, suppress(sqlite3.Error):
            impatient.execute("PRAGMA wal_checkpoint(TRUNCATE)")


@contextmanager
def session_lock(session_id: int) -> Iterator[None]:
    """Hold PostgreSQL's advisory lock on a session, so that servers queue for it.

    A server that loses a race must read the session again, and so would lose the next too. Saving checks the session's
    version all the same, so the work goes on if the lock cannot be had.
    """
    taken = False
    if not is_sqlite():
        with suppress(DatabaseError):
            taken = bool(first_row(_TAKE_LOCK, f"{WAIT_SECONDS}s", session_id))
    try:
        yield
    finally:
        if taken:
            with suppress(DatabaseError):  # a broken connection has let go of it
                first_row("SELECT pg_advisory_unlock(%s)", session_id)


def first_row(sql: str, *values: str | int) -> tuple[int, ...] | None:
    with _cursor() as cursor:
        row: tuple[int, ...] | None = cursor.execute(_for_driver(sql), values).fetchone()
        return row


def all_rows(sql: str, *values: str | int) -> list[tuple[str, ...]]:
    with _cursor() as cursor:
        return list(cursor.execute(_for_driver(sql), values))


def insert(rows: Sequence[Model]) -> None:
    """Insert rows of one table."""
    model, database = type(rows[0]), connections["default"]
    fields = _fields(model).items()
    insert_columns(model, ({name: _prepared(f, getattr(row, name), database) for name, f in fields} for row in rows))


def insert_columns(model: type[Model], rows: Iterable[Mapping[str, object]]) -> None:
    """Insert rows that are given by column, as values that the driver takes."""
    names = _fields(model)
    columns, marks = ", ".join(f'"{name}"' for name in names), ", ".join(["%s"] * len(names))
    sql = f"INSERT INTO {model._meta.db_table} ({columns}) VALUES ({marks})"
    # Lazily, since a list for a long history would set off a garbage collection that every stream waits for.
    with _cursor() as cursor:
        cursor.executemany(_for_driver(sql), map(itemgetter(*names), rows))


def values_of(row: Model) -> dict[str, object]:
    return {name: getattr(row, name) for name in _fields(type(row))}


def update(row: Model, stored: Mapping[str, object], version: int) -> bool:
    """Write the fields that differ from `stored`, unless the row has moved on from that version."""
    database, fields = connections["default"], _fields(type(row))
    changed = {name: value for name, value in values_of(row).items() if value != stored[name]}
    settings = ", ".join(f'"{name}" = %s' for name in changed)
    values = [_prepared(fields[name], value, database) for name, value in changed.items()]
    sql = f"UPDATE {row._meta.db_table} SET {settings} WHERE id = %s AND version = %s"
    return bool(_execute(sql, *values, row.pk, version))


def _execute(sql: str, *values: object) -> int:
    """Run a statement, and count the rows that it changed."""
    with _cursor() as cursor:
        return int(cursor.execute(_for_driver(sql), values).rowcount)


@contextmanager
def _cursor() -> Iterator[Any]:
    """Open the driver's own cursor. Django's wrapper takes longer than SQLite needs for one of these statements."""
    database = connections["default"]
    if database.connection is None:
        database.ensure_connection()
    with database.wrap_database_errors, closing(database.connection.cursor()) as cursor:
        yield cursor


def _for_driver(sql: str) -> str:
    return sql.replace("%s", "?") if is_sqlite() else sql


def _prepared(field: "Field[object, object]", value: object, database: BaseDatabaseWrapper) -> Any:
    """Turn a field's value into what the driver takes. Most are that already."""
    is_plain = type(value) in (int, str, bytes) and not isinstance(field, JSONField)
    return value if is_plain else field.get_db_prep_save(value, database)


@cache
def _fields(model: type[Model]) -> "dict[str, Field[object, object]]":
    return {field.attname: field for field in model._meta.fields if not field.auto_created}
