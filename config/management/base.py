"""What the commands share."""

from typing import Any

from django.core.management import BaseCommand, CommandError

from config.schema import migrate
from engine.archive.models import Session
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
