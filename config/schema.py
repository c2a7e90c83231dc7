"""Bringing the database up to this version, however many processes start at once."""

from collections.abc import Iterator
from contextlib import contextmanager

from django.conf import settings
from django.core.management import CommandError, call_command
from django.db import DatabaseError, connection
from django.db.migrations.loader import MigrationLoader
from filelock import FileLock

ADVISORY_LOCK = int.from_bytes(b"turnleaf")


def migrate() -> None:
    """Migrate the archive if it is behind. Django's command takes a write lock and time even when it is not."""
    try:
        with _alone():
            loader = MigrationLoader(connection)
            applied = set(loader.applied_migrations)
            if any(app == "engine" for app, _ in applied - set(loader.disk_migrations)):
                raise CommandError("A newer Turnleaf has changed this archive. Upgrade, or restore an older backup.")
            if set(loader.graph.nodes) - applied:
                call_command("migrate", verbosity=0, interactive=False, skip_checks=True)
    except DatabaseError as problem:
        raise CommandError(_unusable(" ".join(str(problem).split()))) from None


@contextmanager
def _alone() -> Iterator[None]:
    if connection.vendor == "sqlite":
        with FileLock(settings.HOME / "migrate.lock"):
            yield
        return
    with connection.cursor() as cursor:
        cursor.execute("SELECT pg_advisory_lock(%s)", [ADVISORY_LOCK])
        try:
            yield
        finally:
            cursor.execute("SELECT pg_advisory_unlock(%s)", [ADVISORY_LOCK])


def _unusable(cause: str) -> str:
    if connection.vendor == "sqlite":
        advice = f"Check that the disk of {settings.HOME} has room. If the archive is damaged, restore a backup."
    else:
        advice = "Check that PostgreSQL runs, that the database exists, and TURNLEAF_DATABASE_URL."
    return f"The archive cannot be opened: {cause}\n{advice}"
