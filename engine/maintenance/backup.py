"""Copying the archive as it stood at one moment, while a server goes on writing to it."""

import os
import tempfile
from contextlib import suppress
from datetime import datetime
from pathlib import Path

from django.conf import settings
from django.db import DatabaseError, connection

RECORD = "backups.list"  # in the data folder: the paths of those that were made, each ended by a NUL


class BackupError(Exception):
    """Nothing was written."""


def back_up(target: Path) -> None:
    """Write a copy of the archive.

    The file gets its name only when it is whole, and no one but its owner can ever read it.
    """
    try:
        if os.path.lexists(target):
            raise BackupError(f"{target} exists already. Name a new file, or a folder.")
        with tempfile.TemporaryDirectory(prefix=".turnleaf-backup-", dir=target.parent) as folder:
            draft = Path(folder, "draft")
            draft.touch(mode=0o600)
            with connection.cursor() as cursor:
                cursor.execute("VACUUM INTO CAST(%s AS TEXT)", [bytes(draft)])  # a path need not be UTF-8
            with draft.open("r+b") as file:
                os.fsync(file.fileno())
            draft.rename(target)
        with suppress(OSError), (settings.HOME / RECORD).open("ab") as record:  # a full disk is a reason to back up
            record.write(bytes(target) + b"\0")
    except OSError as error:
        raise BackupError(f"Cannot write in {target.parent}: {error.strerror}. Name another place.") from None
    except DatabaseError as error:
        advice = "Free some space or name another place. If there is room, run `turnleaf verify`."
        raise BackupError(f"No backup was made: {error}. {advice}") from None


def backups_since(moment: datetime) -> list[Path]:
    """List the backups that were made since then, and are still where they were put."""
    paths = {*(settings.HOME / "backups").glob("*.sqlite3")}
    with suppress(FileNotFoundError):
        paths |= {Path(os.fsdecode(name)) for name in (settings.HOME / RECORD).read_bytes().split(b"\0") if name}
    return sorted(path for path in paths if path.is_file() and path.stat().st_mtime >= moment.timestamp())
