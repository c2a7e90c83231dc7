"""The `--project` flag that several commands share."""

from pathlib import Path

from django.core.management import CommandError, CommandParser
from django.db.models import QuerySet

from engine.archive.models import Session
from engine.archive.projects import project_name, project_of
from engine.archive.sessions import owner


def add_project_argument(parser: CommandParser, does: str) -> None:
    parser.add_argument(
        "--project", nargs="?", const=".", metavar="FOLDER", help=f"{does} that folder's project (default: this one's)"
    )


def absolute(folder: str) -> str:
    """Make a typed folder absolute. One with a drive letter may be from a log that was written on Windows."""
    return folder if folder[1:2] == ":" else str(Path(folder).expanduser().absolute())


def owners_sessions(folder: str | None) -> QuerySet[Session]:
    """Select the owner's sessions, or those in a folder's project."""
    sessions = Session.objects.filter(user=(user := owner()))
    if folder is None:
        return sessions
    folder = absolute(folder)
    if not (project := project_of(folder, user.pk)):
        raise CommandError(f"{folder} is no project. Give --project a repository, or a folder below your home.")
    sessions = sessions.filter(project__in={project, project_name(folder)})
    if not sessions.exists():
        raise CommandError(f"No session has worked in {project}. The dashboard lists the projects that have any.")
    return sessions
