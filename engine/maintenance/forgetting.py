"""Deleting a session for good: the one exception to law 1, and only ever at its owner's word."""

import time

from django.contrib.admin.models import LogEntry
from django.db import OperationalError, connection, transaction

from engine import search
from engine.archive import prompts, trees
from engine.archive.db import writing
from engine.archive.models import Note, Session
from engine.archive.sessions import note_forgotten
from engine.archive.signals import session_changed

ATTEMPTS = 5  # each waits as long as any write does
PAUSE_SECONDS = 0.5  # SQLite does not wait for a running server's own checkpoint


class NotErasedError(Exception):
    """The rows are deleted, but the file may still hold their bytes."""


def forget(*sessions: Session) -> None:
    with writing():
        for session in sessions:
            _delete(session)
    transaction.on_commit(lambda: _erase(sessions))


def sub_agents(*sessions: Session) -> list[Session]:
    """List the sessions that these started, and those that they started in turn. Forgetting a session leaves them."""
    found, parents = {session.pk: session for session in sessions}, list(sessions)
    while parents:
        children = Session.objects.filter(user=parents[0].user_id, parent_name__in=[each.name for each in parents])
        parents = [child for child in children if child.pk not in found]
        found |= {child.pk: child for child in parents}
    return list(found.values())[len(sessions) :]


def _delete(session: Session) -> None:
    Session.objects.select_for_update().filter(pk=session.pk).first()  # wait for a step that is being saved
    search.forget(session.pk)
    _delete_admin_history(session)
    Session.objects.filter(pk=session.pk).delete()
    note_forgotten(session)
    prompts.delete_unused(session.user_id)


def _delete_admin_history(session: Session) -> None:
    """Delete the admin's log of this session's rows, which names them."""
    entries = LogEntry.objects.filter(content_type__app_label="engine")
    entries.filter(content_type__model="session", object_id=str(session.pk)).delete()
    notes = [str(pk) for pk in Note.objects.filter(session=session).values_list("pk", flat=True)]
    entries.filter(content_type__model="note", object_id__in=notes).delete()


def _erase(sessions: tuple[Session, ...]) -> None:
    for session in sessions:
        trees.drop(session)
        session_changed.send_robust(Session, session=session)
    if connection.vendor == "sqlite" and not any(_rewritten() for _ in range(ATTEMPTS)):
        raise NotErasedError(
            "Deleted, but the database is busy or the disk is full, so its file may still hold the text. "
            f"Stop Turnleaf and run: sqlite3 {connection.settings_dict['NAME']} VACUUM"
        )


def _rewritten() -> bool:
    """Try to write SQLite's file and log anew, since both keep old copies of a row."""
    try:
        with connection.cursor() as cursor:
            cursor.execute("VACUUM")
            cursor.execute("PRAGMA wal_checkpoint(TRUNCATE)")
            if busy := cursor.fetchone()[0]:
                time.sleep(PAUSE_SECONDS)
            return not busy
    except OperationalError:
        return False
