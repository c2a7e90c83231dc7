"""Holding the archive against itself. Nothing here writes, and a server may be running meanwhile."""

from collections.abc import Iterator, Mapping

from django.db import connection
from zstandard import ZstdError

from engine.archive import prompts, records
from engine.archive.compression import checksum, unpack_bytes
from engine.archive.models import Prompt, Session, Window
from engine.context.events import Kind, Role, Tag
from engine.context.identity import hashed

UNREADABLE = (ZstdError, TypeError, ValueError)
EVENTS_AT_ONCE = 200


def database_problems() -> Iterator[str]:
    """Check the stored prompts, and SQLite's file. PostgreSQL enforces its own structure."""
    if connection.vendor == "sqlite":
        with connection.cursor() as cursor:
            cursor.execute("PRAGMA integrity_check")
            yield from (f"SQLite reports: {line}" for (line,) in cursor.fetchall() if line != "ok")
            cursor.execute("PRAGMA foreign_key_check")
            tables = sorted({row[0] for row in cursor.fetchall()})
            yield from (f"Rows of {table} belong to a row that is missing." for table in tables)
    for prompt in Prompt.objects.iterator(EVENTS_AT_ONCE):
        if not _is_intact(prompt):
            yield f"The system prompt or tool list {prompt} does not match its hash."


def session_problems(session: Session) -> Iterator[str]:
    """Check one session. Rows are only appended, so reading those that point first needs no lock."""
    windows, notes = list(session.windows.order_by("number")), list(session.notes.values_list("name", "at"))
    kinds: dict[int, str] = {0: ""}  # by seq. 0 stands before the first event
    yield from _event_problems(session, kinds)
    numbers = {1, *(window.number for window in windows)}
    for window in windows:
        yield from (f"Window #{window.number} {problem}." for problem in _window_problems(window, kinds, numbers))
    yield from (f"The note {name!r} follows event {at}, which is missing." for name, at in notes if at not in kinds)
    yield from (f"The system prompt or tool list {each:x} is missing." for each in sorted(prompts.missing(session)))
    if session.head not in kinds:
        yield f"The head is event {session.head}, which is missing."
    if session.window_no not in numbers:
        yield f"The live window is #{session.window_no}, which is missing."


def _is_intact(prompt: Prompt) -> bool:
    try:
        return hashed(unpack_bytes(prompt.body)) == prompt.hash
    except UNREADABLE:
        return False


def _event_problems(session: Session, kinds: dict[int, str]) -> Iterator[str]:
    last = 0
    for event in session.events.order_by("seq").iterator(EVENTS_AT_ONCE):
        if event.seq > last + 1 and not session.forked_from:  # a fork copies one path, with the seqs that it had
            yield _missing(last + 1, event.seq - 1)
        elif event.parent not in kinds:
            yield f"Event {event.seq} follows event {event.parent}, which is missing or comes later."
        try:
            Role(event.role), Kind(event.kind), Tag(event.tag)
            if checksum(event.body, event.extra, event.media) != event.checksum:
                yield f"Event {event.seq} does not match its checksum."
        except UNREADABLE:
            yield f"Event {event.seq} cannot be read."
        last, kinds[event.seq] = event.seq, event.kind
    if last < session.last_seq:
        yield _missing(last + 1, session.last_seq)
    elif Session.objects.filter(pk=session.pk, last_seq__lt=last).exists():
        yield f"The session ends at event {session.last_seq}, but has events up to {last}."


def _missing(first: int, last: int) -> str:
    return f"Event {first} is missing." if first == last else f"Events {first} to {last} are missing."


def _window_problems(row: Window, kinds: Mapping[int, str], numbers: set[int]) -> Iterator[str]:
    try:
        window = records.window_of(row)
    except UNREADABLE:
        yield "cannot be read"
        return
    for seq in filter(None, (window.at, *window.first, *window.newest)):  # a hand-over lies at the root
        if seq not in kinds:
            yield f"needs event {seq}, which is missing"
    if window.previous and (window.previous not in numbers or window.previous >= window.number):
        yield f"follows window #{window.previous}, which is missing or comes later"
    if window.is_carried:  # the agent made that cut, and its tail may be still to come
        return
    if max((window.cut, *window.pointers, *dict(window.excerpts))) > max(kinds):
        yield "reaches past the last event"
    if kinds.get(window.cut) == Kind.RESULT:
        yield f"cuts between a call and its result, at event {window.cut}"
