"""Finding logs, telling whose each is, and reading it."""

from collections.abc import Callable, Iterator
from itertools import takewhile
from pathlib import Path
from typing import IO

from django.utils.translation import gettext as _

from engine.agents.claude import log as claude
from engine.agents.codex import log as codex
from engine.agents.dsh import log as dsh
from engine.agents.logs.rows import OPENING_LINES, LogError, Rows
from engine.agents.logs.transcript import Reader, Transcript
from engine.agents.opencode import database
from engine.agents.opencode import log as opencode
from engine.agents.pi import log as pi
from engine.context.events import Role
from engine.wire.codec import Json

FORMATS = (dsh.FORMAT, claude.FORMAT, codex.FORMAT, opencode.FORMAT, pi.FORMAT)
SUFFIXES = (".jsonl", ".jsonl.zstd", ".jsonl.zst")
MESSAGE_KEYS = ("message", "payload", "data")
ROLES = {
    *Role,
    "developer",
    "toolResult",
    "bashExecution",
    "custom",
    "hookMessage",
    "branchSummary",
    "compactionSummary",
}
MALFORMED = (AttributeError, LookupError, TypeError, ValueError, RecursionError)


class UnknownFormatError(LogError):
    def __init__(self, name: str) -> None:
        known = ", ".join(each.label for each in FORMATS)
        text = _("%(name)s is in no known format. Turnleaf reads the logs of %(agents)s, and its own exports.")
        super().__init__(text % {"name": name, "agents": known})


def usual_places() -> list[Path]:
    return [folder for each in FORMATS for folder in each.usual_places()]


def logs_in(place: Path) -> list[Path]:
    """List the logs in a folder, or in a file. Read them with `open_log`, since opencode's are no files."""
    if not place.is_dir():
        return database.sessions_in(place) if database.is_database(place) else [place]
    found = (path for path in place.rglob("*.jsonl*") if path.name.endswith(SUFFIXES) and path.is_file())
    databases = filter(database.is_database, sorted(place.rglob(database.PATTERN)))
    return [*dsh.newest_versions(sorted(found)), *(log for file in databases for log in database.sessions_in(file))]


def is_log(path: Path) -> bool:
    return database.is_database(path.parent) or (path.name.endswith(SUFFIXES) and path.is_file())


def open_log(path: Path) -> IO[bytes]:
    return database.open_session(path) if database.is_database(path.parent) else path.open("rb")


def version_of(path: Path) -> tuple[int, int]:
    """Return a log's size, in any unit, and the time of its last change in nanoseconds."""
    if database.is_database(path.parent):
        return database.version_of(path)
    status = path.stat()
    return status.st_size, status.st_mtime_ns


def reader_for(transcript: Transcript) -> Reader | None:
    """Make the reader of an agent's rows, if it has a log."""
    return next((each.reader(transcript) for each in FORMATS if each.agent == transcript.agent), None)


def folder_in_log(rows: Rows) -> str:
    """Find the folder in which a log's agent was started, without reading all of it."""
    return read_log(rows, until=lambda transcript: bool(transcript.folder) or rows.line > OPENING_LINES).folder


def read_log(rows: Rows, until: Callable[[Transcript], bool] = lambda _: False) -> Transcript:
    found = next((each for row in rows.opening for each in FORMATS if each.recognises(row)), None)
    if found is None:
        raise UnknownFormatError(rows.name)
    transcript = Transcript(found.agent)
    reader = found.reader(transcript)
    for row in takewhile(lambda _: not until(transcript), rows):
        try:
            reader.take(row)
        except MALFORMED:
            rows.skip()
        else:
            if any(str(role) not in ROLES for role in _roles_in(row)):
                rows.doubt_role()
    return transcript


def _roles_in(row: Json, depth: int = 1) -> Iterator[object]:
    """Yield the roles that a row states for its message, wherever its format keeps that."""
    for holder in (row.get(key) for key in MESSAGE_KEYS):
        if isinstance(holder, dict):
            yield from [holder["role"]] if "role" in holder else _roles_in(holder, depth - 1) if depth else ()
