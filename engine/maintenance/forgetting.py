"""Deleting a session for good: the one exception to law 1, and only ever at its owner's word."""

import time
from collections.abc import Iterator, Sequence

from django.contrib.admin.models import LogEntry
from django.db import OperationalError, connection, transaction
from django.db.models import F, QuerySet
from django.utils.translation import gettext as _

from engine import search
from engine.archive import notes, prompts, trees
from engine.archive.compression import pack
from engine.archive.db import writing
from engine.archive.models import Note, Session, Window
from engine.archive.notes import Notebook, Project
from engine.archive.sessions import note_forgotten
from engine.archive.signals import session_changed
from engine.context.notes import shared_start
from engine.maintenance.backup import backups_since

ATTEMPTS = 5  # each waits as long as any write does
PAUSE_SECONDS = 0.5  # SQLite does not wait for a running server's own checkpoint
NO_HAND_OVER = "[smart-compact] This session went on from an earlier one, which the user has since deleted."


class NotErasedError(Exception):
    """The rows are deleted, but the file may still hold their bytes."""


def forget(*sessions: Session) -> None:
    """Delete sessions, with the anchors that they handed over and the lines that they wrote in a project's notes."""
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


def copies(sessions: Sequence[Session], besides: Sequence[Session] = ()) -> Iterator[str]:
    """Say where else these sessions' words are, and which of that forgetting them removes. `besides` go unnamed."""
    names = [session.name for session in sessions]
    others = Session.objects.filter(user=sessions[0].user_id).exclude(pk__in=[s.pk for s in (*sessions, *besides)])
    for fork in others.filter(forked_from__in=names):
        text = _("The fork %(fork)s keeps its own copy of the start of %(name)s.")
        yield text % {"fork": f"{fork.name} ({fork.title})", "name": fork.forked_from}
    for heir in others.filter(continued_from__in=names):
        text = _(
            "%(heir)s went on from %(name)s. It loses that anchor, and keeps the pins and what it has quoted since."
        )
        yield text % {"heir": f"{heir.name} ({heir.title})", "name": heir.continued_from}
    for project, name in sorted({pair for each in sessions for pair in _written(each).values_list("project", "name")}):
        text = _("Its lines go from the note “%(name)s” of %(project)s. Sessions that were shown them keep a copy.")
        yield text % {"name": name, "project": project}
    for path in backups_since(min(session.created for session in sessions)):
        yield _("The backup %s keeps a copy.") % path
    yield _("The agent's own log stays, and so do exports, other backups, and what other sessions have recalled.")


def _delete(session: Session) -> None:
    Session.objects.select_for_update().filter(pk=session.pk).first()  # wait for a step that is being saved
    search.forget(session.pk)
    _delete_admin_history(session)
    _withdraw_hand_overs(session)
    for project, name in set(_written(session).values_list("project", "name")):
        _withdraw_lines(session, Project(session.user_id, project), name)
    Session.objects.filter(pk=session.pk).delete()
    note_forgotten(session)
    prompts.delete_unused(session.user_id)


def _written(session: Session) -> QuerySet[Note]:
    """Select the versions of projects' notes that a session's model wrote."""
    return Note.objects.filter(user=session.user_id, session=None, origin=session.name)


def _withdraw_hand_overs(session: Session) -> None:
    """Blank the anchors with which other sessions went on from this one, also where that was undone."""
    heirs = Session.objects.filter(user=session.user_id, project=session.project)
    for window in Window.objects.filter(session__in=heirs, cut=0).exclude(body=b"").select_related("session"):
        if session.name == window.session.continued_from or session.name in window.receipt:
            Window.objects.filter(pk=window.pk).update(body=pack(NO_HAND_OVER), receipt="")
            heirs.filter(pk=window.session_id).update(version=F("version") + 1)


def _withdraw_lines(session: Session, project: Project, name: str) -> None:
    """Take the lines that a session's model was the first to write out of every version of a project's note."""

    def rewrite(book: Notebook) -> None:
        history, last = book.history(name), ""
        users = {line for version in history.versions for each in version.user_lines for line in each.split("\n")}
        writers = history.first_writers()
        gone = {line for line, version in writers.items() if version.origin == session.name and line.strip()} - users
        for row in list(notes.whole(project.notes.filter(name=name).order_by("id"))):
            text = "\n".join(line for line in row.text.split("\n") if line not in gone)
            row.shared = shared_start(last, text)
            row.text, row.origin, last = text[row.shared :], "" if row.origin == session.name else row.origin, text
            row.save()

    notes.transact(project, rewrite)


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
