"""Bringing the database up to this version, however many processes start at once."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from django.apps import apps
from django.conf import settings
from django.core.management import CommandError, call_command
from django.core.management.sql import emit_post_migrate_signal
from django.db import DatabaseError, connection
from django.db.migrations.recorder import MigrationRecorder
from filelock import FileLock

ADVISORY_LOCK = int.from_bytes(b"turnleaf")


def migrate() -> None:
    """Migrate the archive if it is behind. Django's command takes a write lock and time even when it is not."""
    try:
        with _alone():
            applied, known = set(MigrationRecorder(connection).applied_migrations()), _migrations()
            if any(app == "engine" for app, _ in applied - known):
                raise CommandError("A newer Turnleaf has changed this archive. Upgrade, or restore an older backup.")
            if not applied:
                _create(known)
            elif known - applied:
                call_command("migrate", verbosity=0, interactive=False, skip_checks=True)
    except DatabaseError as problem:
        raise CommandError(_unusable(" ".join(str(problem).split()))) from None


def _migrations() -> set[tuple[str, str]]:
    """Name the migrations of every app, without importing them."""
    folders = {app.label: Path(app.path, "migrations") for app in apps.get_app_configs()}
    return {(label, path.stem) for label, folder in folders.items() for path in folder.glob("[0-9]*.py")}


def _create(migrations: set[tuple[str, str]]) -> None:
    """Make a new archive's tables straight from the models. Migrations would end at the same ones, seconds later."""
    recorder = MigrationRecorder(connection)
    recorder.ensure_schema()
    with connection.schema_editor() as editor:  # one transaction
        for model in apps.get_models():
            editor.create_model(model)
        recorder.migration_qs.bulk_create(recorder.Migration(app=app, name=name) for app, name in sorted(migrations))
    emit_post_migrate_signal(verbosity=0, interactive=False, db=connection.alias)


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
