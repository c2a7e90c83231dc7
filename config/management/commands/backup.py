"""This command does not migrate, so that it can be run before an upgrade touches the archive."""

from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from django.conf import settings
from django.core.management import CommandError, CommandParser
from django.db import connection

from config.management.base import TurnleafCommand, terminal_safe
from engine.maintenance.backup import BackupError, back_up

ON_POSTGRESQL = (
    "This archive is in PostgreSQL, whose own tool backs it up while Turnleaf serves. Run:\n"
    '  pg_dump --format=custom --file=turnleaf.dump "$TURNLEAF_DATABASE_URL"'
)


class Command(TurnleafCommand):
    help = "Copy the archive to one file, also while serving."

    def add_arguments(self, parser: CommandParser) -> None:
        text = "a new file, or a folder to put one in (default: backups/ in the data folder)"
        parser.add_argument("path", nargs="?", type=Path, metavar="PATH", help=text)

    def handle(self, *args: Any, **options: Any) -> None:
        if connection.vendor != "sqlite":
            raise CommandError(ON_POSTGRESQL)
        if not Path(connection.settings_dict["NAME"]).exists():
            raise CommandError(f"There is no archive in {settings.HOME}. Set TURNLEAF_HOME to the folder that has it.")
        target = _target(options["path"])
        try:
            back_up(target)
        except BackupError as problem:
            raise CommandError(terminal_safe(str(problem))) from None
        self.stdout.write(terminal_safe(f"Backed up to {target} ({target.stat().st_size:,} bytes)."))


def _target(path: Path | None) -> Path:
    name = f"turnleaf-{datetime.now(UTC):%Y%m%d-%H%M%S}.sqlite3"
    place = (path or settings.HOME / "backups").absolute()
    with suppress(OSError):  # the backup meets the same obstacle, and names it
        if path is None:
            place.mkdir(mode=0o700, exist_ok=True)
        if place.is_dir():
            return place / name
    return place if path else place / name
