"""opencode keeps every session in one SQLite file. Each is read from it as a log, at the path `FILE/SESSION_ID`."""

import io
import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import IO

from engine.wire.codec import dumps, object_in

PATTERN = "opencode*.db"  # a development build has a file of its own
SESSION = "SELECT id, parent_id, directory, title FROM session WHERE id = ?"
MESSAGES = "SELECT id, data FROM message WHERE session_id = ? ORDER BY time_created, id"
PARTS = "SELECT data FROM part WHERE message_id = ? ORDER BY id"


def data_folder() -> Path:
    return Path(os.environ.get("XDG_DATA_HOME") or "~/.local/share").expanduser() / "opencode"


def is_database(path: Path) -> bool:
    return path.match(PATTERN) and path.is_file()


def sessions_in(database: Path) -> list[Path]:
    """List a file's sessions, oldest first. One that cannot be read is listed itself, so that opening it says why."""
    with suppress(OSError), _reading(database) as connection:
        return [database / name for (name,) in connection.execute("SELECT id FROM session ORDER BY time_created")]
    return [database / "sessions"]


def version_of(session: Path) -> tuple[int, int]:
    """Return the number of a session's messages, and the time of the last change to one in nanoseconds."""
    with _reading(session.parent) as connection:
        query = "SELECT count(*), coalesce(max(time_updated), 0) FROM message WHERE session_id = ?"
        count, updated = connection.execute(query, [session.name]).fetchone()
        return count, updated * 1_000_000


def open_session(session: Path) -> IO[bytes]:
    """Return a session's rows as JSON lines, less a reply that is still being written."""
    lines = io.BytesIO()
    with _reading(session.parent) as connection:
        if not (found := connection.execute(SESSION, [session.name]).fetchone()):
            raise FileNotFoundError("opencode has no such session")
        lines.write(dumps({"info": dict(zip(("id", "parentID", "directory", "title"), found, strict=True))}) + b"\n")
        unfinished = None
        for name, data in connection.execute(MESSAGES, [session.name]):
            info = (object_in(data) or {}) | {"id": name}
            if info.get("role") == "assistant":
                unfinished = None if "completed" in (info.get("time") or {}) else lines.tell()
            parts = [object_in(part) for (part,) in connection.execute(PARTS, [name])]
            lines.write(dumps({"info": info, "parts": parts}) + b"\n")
    lines.truncate(unfinished)
    return lines


@contextmanager
def _reading(database: Path) -> Iterator[sqlite3.Connection]:
    """Read one state of a file that opencode may be writing. Raises `OSError`, as reading any other log does."""
    try:
        with closing(sqlite3.connect(f"{database.absolute().as_uri()}?mode=ro", uri=True)) as connection:
            connection.execute("BEGIN")
            yield connection
    except sqlite3.Error as problem:
        raise OSError(f"opencode's database cannot be read ({problem})") from None
