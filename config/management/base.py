"""What the commands share: their base classes, and the `--project` flag."""

from pathlib import Path
from typing import Any

from django.core.management import BaseCommand, CommandError, CommandParser
from django.db.models import QuerySet

from config.schema import migrate
from engine.archive.models import Session
from engine.archive.projects import project_name, project_of
from engine.archive.sessions import UnknownSessionError, by_start, owner

# Left out of --help, where they would outnumber a command's own.
DJANGOS_FLAGS = {"--version", "--verbosity", "--settings", "--pythonpath", "--traceback", "--no-color", "--force-color"}


class TurnleafCommand(BaseCommand):
    requires_system_checks: list[str] = []
    suppressed_base_arguments = DJANGOS_FLAGS


class ArchiveCommand(TurnleafCommand):
    """A command that opens the archive, which is first migrated if need be."""

    def execute(self, *args: Any, **options: Any) -> str | None:
        migrate()
        return super().execute(*args, **options)

    def session(self, name: str) -> Session:
        """Find the owner's session by its id, or by the start of it."""
        try:
            return by_start(Session.objects.filter(user=owner()), name)
        except UnknownSessionError as problem:
            raise CommandError(problem) from None


def terminal_safe(text: str) -> str:
    """Replace unprintable characters. Archived text may hold escape codes, which a terminal would obey."""
    return "".join(char if char.isprintable() else "\ufffd" for char in text)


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
