"""A session's project: the root of the repository that it works in, else its folder."""

import ntpath
import posixpath
import re
from collections.abc import Iterable
from contextlib import suppress
from itertools import takewhile
from pathlib import Path

from django.conf import settings
from django.contrib.auth.models import User
from django.db.models import QuerySet

from engine.agents.folders import stated_folder
from engine.archive.compression import printable
from engine.archive.models import Session
from engine.archive.sessions import OWNER, shortened
from engine.context.events import Event, Kind, Role

MAX_CHARS = 500  # PostgreSQL indexes no more than 2,700 bytes
OPENING_EVENTS = 50  # an agent describes its environment within so many

_WINDOWS = re.compile(r"[A-Za-z]:(?:[\\/]|$)|\\\\")
_NO_PROJECT = re.compile(
    r"[.~/]?|/root|/var/root|(?:/var|/usr)?/home(?:/[^/]+)?|(?:[A-Z]:|/mnt/[a-z]|/[a-z])?/Users(?:/[^/]+)?|[A-Z]:/?"
)
_AGENTS_WORKTREE = re.compile(r"/\.(?:\w+/)?worktrees/.+")  # one that is kept inside its repository


def project_of(folder: str, user_id: int) -> str:
    """Name the project that a user's folder belongs to. A home folder and the root are none, which is "".

    Only the owner's folders are looked up on this machine's disk. Another user's are elsewhere, and the answer would
    tell them what is here.
    """
    if _NO_PROJECT.fullmatch(folder := _normalised(folder)):
        return ""
    if User.objects.filter(pk=user_id, username=OWNER).exists():
        with suppress(OSError, RuntimeError, ValueError):
            if (path := Path(folder)).is_absolute() and path.is_dir():
                root = repository_root(path.resolve())
                return "" if _is_home(root) else project_name(str(root))
    return project_name(_AGENTS_WORKTREE.sub("", folder))


def project_name(folder: str) -> str:
    """Spell a project's root as it is stored, with no look at the disk. Overlong paths stay distinct."""
    name = _normalised(folder)
    if _NO_PROJECT.fullmatch(name):
        return ""
    return shortened(name, MAX_CHARS)


def repository_root(folder: Path) -> Path:
    """Find the root of the git repository that holds a folder, else the folder. Worktrees share their main one's."""
    # A repository of dotfiles in the home folder does not make one project of everything below it.
    for root in takewhile(lambda root: not _is_home(root), (folder, *folder.parents)):
        if (git := root / ".git").is_dir():
            return root
        if git.is_file():
            linked = (root / git.read_text(errors="replace").removeprefix("gitdir:").strip()).resolve()
            if linked.parent.name != "worktrees":
                return root
            shared = linked.parents[1]
            return shared.parent if shared.name.startswith(".") else shared  # the latter is a bare repository
    return folder


def folder_in(agent: str, system: str, events: Iterable[Event]) -> str:
    """Find the folder that an agent names in its system prompt, or in its own texts before the first reply."""
    opening = takewhile(lambda event: event.block.role is not Role.ASSISTANT, events)
    own = (event.block.text for event in opening if event.block.kind is Kind.TEXT and not event.is_user_message)
    return stated_folder(agent, [system, *own])


def assign(session: Session, folder: str) -> None:
    """Give a session the project of a folder, unless it has one. A sub-agent that names none takes its parent's."""
    if session.project:
        return
    if folder:
        session.set_project(project_of(folder, session.user_id))
    elif session.parent_name:
        parent = Session.objects.filter(user_id=session.user_id, name=session.parent_name)
        session.set_project(parent.values_list("project", flat=True).first() or "")


def sessions_in(user_id: int, project: str) -> QuerySet[Session]:
    """Select the sessions that recall may reach from a project: one user's, and none while that is switched off."""
    if not project or not settings.OPTIONS.memory.projects:
        return Session.objects.none()
    return Session.objects.filter(user_id=user_id, project=project)


def _normalised(folder: str) -> str:
    folder = printable(folder).strip()
    if _WINDOWS.match(folder):
        return folder[0].upper().replace("\\", "/") + ntpath.normpath(folder)[1:].replace("\\", "/")
    return posixpath.normpath(re.sub("^/+", "/", folder))


def _is_home(folder: Path) -> bool:
    return folder == Path.home().resolve() or not project_name(str(folder))
