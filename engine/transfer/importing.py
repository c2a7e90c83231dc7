"""Bringing a file into the archive: an agent's own log, or an export. A second import adds only what is new."""

from collections.abc import Callable
from functools import partial
from pathlib import PurePath
from typing import IO

from django.contrib.auth.models import User
from django.db.models import F
from django.utils.translation import gettext as _
from django.utils.translation import ngettext
from msgspec import Struct

from engine.agents.log_formats import read_log
from engine.agents.logs.histories import as_pruned
from engine.agents.logs.rows import LogError, Rows
from engine.agents.logs.transcript import Transcript
from engine.archive.db import writing
from engine.archive.heads import continued_session
from engine.archive.models import Session
from engine.archive.sessions import stored_name
from engine.archive.tree import Tree
from engine.operations import receipts
from engine.transfer.replay import replay
from engine.transfer.restoring import is_export, read_export, restore


class EmptyLogError(LogError):
    """Agents leave such files behind when they are started and closed."""


class Contents(Struct, frozen=True):
    """A file, read to its end."""

    session: str
    fill: Callable[[Tree, Callable[[], object]], None]  # adds it to a tree, with pauses in which to save
    warnings: list[str]
    log: Transcript | None = None  # unless it is an export


class Imported(Struct, frozen=True):
    session: Session
    events: int  # how many were new
    windows: int
    warnings: list[str]

    @property
    def receipt(self) -> str:
        return f"{self.session}: {self.gain}"

    @property
    def gain(self) -> str:
        if not self.events and not self.windows:
            return _("nothing new")
        windows = ngettext("%d window", "%d windows", self.windows) % self.windows
        return _("added %(events)s, %(windows)s") % {"events": receipts.events(self.events), "windows": windows}


def import_log(user: User, name: str, file: IO[bytes]) -> Imported:
    """Import a seekable file. Raises `LogError`, and has then stored nothing."""
    return store(user, read(name, file))


def store(user: User, contents: Contents) -> Imported:
    """Add to the archive what it lacks of a file."""
    # A tree of our own, so that a live request never waits for its lock, and its memory goes when we are done.
    tree = Tree(_session_for(user, contents))
    tree.refresh()
    events, windows = len(tree.events), len(tree.windows) if tree.events else 0

    def work(tree: Tree) -> None:
        save = partial(tree.save, touch=False)
        contents.fill(tree, save)
        save()

    tree.transact(work)
    return Imported(tree.session, len(tree.events) - events, len(tree.windows) - windows, contents.warnings)


def _session_for(user: User, contents: Contents) -> Session:
    """Find or make a file's session. One that came through the gateway without an id now gets the log's."""
    name = stored_name(contents.session)
    if session := Session.objects.filter(user=user, name=name).first():
        return session
    met = continued_session(user.pk, as_pruned(contents.log)) if contents.log else None
    with writing():
        if met:
            nameless = Session.objects.filter(pk=met.pk, anonymous=True)
            nameless.update(name=name, anonymous=False, version=F("version") + 1)
        return Session.objects.get_or_create(user=user, name=name)[0]


def read(name: str, file: IO[bytes]) -> Contents:
    rows = Rows(name, file)
    if is_export(rows):
        export = read_export(rows)
        cut_short = [] if export.whole else [_("%s: the export is cut short, and what followed is missing.") % name]
        return Contents(export.name, partial(restore, export), [*rows.warnings, *cut_short])
    log = read_log(rows)
    if not log.history(log.head):
        raise EmptyLogError(" ".join([_("%s holds no conversation.") % name, *rows.warnings]))
    session = log.name or PurePath(name).name.partition(".")[0] or name
    return Contents(session, partial(replay, log), rows.warnings, log)
