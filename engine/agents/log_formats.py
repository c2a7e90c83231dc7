"""Finding logs, telling whose each is, and reading it."""

from collections.abc import Iterator
from pathlib import Path

from django.utils.translation import gettext as _

from engine.agents.claude import log as claude
from engine.agents.codex import log as codex
from engine.agents.dsh import log as dsh
from engine.agents.logs.rows import LogError, Rows
from engine.agents.logs.transcript import Reader, Transcript
from engine.agents.pi import log as pi
from engine.context.events import Role
from engine.wire.codec import Json

FORMATS = (dsh.FORMAT, claude.FORMAT, codex.FORMAT, pi.FORMAT)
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


def logs_in(folder: Path) -> list[Path]:
    found = (path for path in folder.rglob("*.jsonl*") if path.name.endswith(SUFFIXES) and path.is_file())
    return dsh.newest_versions(sorted(found))


def reader_for(transcript: Transcript) -> Reader | None:
    """Make the reader of an agent's rows, if it has a log."""
    return next((each.reader(transcript) for each in FORMATS if each.agent == transcript.agent), None)


def read_log(rows: Rows) -> Transcript:
    found = next((each for row in rows.opening for each in FORMATS if each.recognises(row)), None)
    if found is None:
        raise UnknownFormatError(rows.name)
    transcript = Transcript(found.agent)
    reader = found.reader(transcript)
    for row in rows:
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
