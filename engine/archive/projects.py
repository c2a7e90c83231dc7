"""A session's project: the root of the repository that it works in, else its folder."""

import ntpath
import posixpath
import re
from contextlib import suppress
from pathlib import Path

from django.conf import settings
from django.contrib.auth.models import User
from django.db import DatabaseError
from django.db.models import F, QuerySet

from engine.archive import git
from engine.archive.compression import printable
from engine.archive.db import writing
from engine.archive.models import Note, Repository, Session
from engine.archive.sessions import OWNER, shortened

MAX_CHARS = 500  # PostgreSQL indexes no more than 2,700 bytes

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
    if not (path := _on_disk(folder, user_id)):
        return project_name(_AGENTS_WORKTREE.sub("", folder))
    if git.is_home(root := git.repository_root(path)) or not (project := project_name(str(root))):
        return ""
    with suppress(DatabaseError):  # the next look tries again
        _follow_rename(user_id, project)
    return project


def _on_disk(folder: str, user_id: int) -> Path | None:
    if User.objects.filter(pk=user_id, username=OWNER).exists():
        with suppress(OSError, RuntimeError, ValueError):
            if (path := Path(folder)).is_absolute() and path.is_dir():
                return path.resolve()
    return None


def _follow_rename(user_id: int, project: str) -> None:
    """Give a repository that is met for the first time the sessions and notes of one with its history that has gone."""
    known, notes = Repository.objects.filter(user_id=user_id), Note.objects.filter(user_id=user_id)
    if known.filter(project=project).exists() or not (commit := git.first_commit(Path(project))):
        return
    gone = [row.project for row in known.filter(first_commit=commit) if not Path(row.project).exists()]
    with writing():
        if len(gone) == 1 and not notes.filter(project=project).exists():
            notes.filter(project=gone[0]).update(project=project)
            Session.objects.filter(user_id=user_id, project=gone[0]).update(project=project, version=F("version") + 1)
            known.filter(project=gone[0]).delete()
        known.get_or_create(user_id=user_id, project=project, defaults={"first_commit": commit})


def project_name(folder: str) -> str:
    """Spell a project's root as it is stored, with no look at the disk. Overlong paths stay distinct."""
    name = _normalised(folder)
    if _NO_PROJECT.fullmatch(name):
        return ""
    return shortened(name, MAX_CHARS)


def assign(session: Session, folder: str, *, project: str = "") -> None:
    """Give a session its project and worktree, unless it has them. A sub-agent that names none takes its parent's.

    `folder` is where the agent works, and `project` one that a person or a launcher has named instead.
    """
    if session.project:
        return
    if project or folder:
        session.set_project(project_of(project or folder, session.user_id))
        session.set_worktree(*_worktree(session, _normalised(folder or project)))
    elif session.parent_name:
        parent = Session.objects.filter(user_id=session.user_id, name=session.parent_name)
        session.set_project(parent.values_list("project", flat=True).first() or "")


def _worktree(session: Session, folder: str) -> tuple[str, str]:
    """Find the root and the branch of the checkout that holds a folder. The root is "" if it is the project's own."""
    if path := _on_disk(folder, session.user_id):
        root = git.checkout_root(path)
        folder, branch = str(root), git.branch_of(root)
    else:
        is_inside = folder.startswith(f"{session.project}/") and not _AGENTS_WORKTREE.search(folder)
        folder, branch = session.project if is_inside else folder, ""
    return "" if (name := project_name(folder)) == session.project else name, printable(branch)[:255]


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
