"""Copying the archive as it stood at one moment, while a server goes on writing to it."""

import os
import tempfile
from pathlib import Path

from django.db import DatabaseError, connection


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
    except OSError as error:
        raise BackupError(f"Cannot write in {target.parent}: {error.strerror}. Name another place.") from None
    except DatabaseError as error:
        advice = "Free some space or name another place. If there is room, run `turnleaf verify`."
        raise BackupError(f"No backup was made: {error}. {advice}") from None
