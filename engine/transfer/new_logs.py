"""Taking in one project's new logs unasked, for an editor whose agent has neither the plugin nor the gateway."""

import logging
import time
from contextlib import suppress
from functools import cache, partial
from pathlib import Path

import msgspec
from django.conf import settings
from django.contrib.auth.models import User
from msgspec.structs import replace

from engine.agents.log_formats import folder_in_log, logs_in, open_log, usual_places, version_of
from engine.agents.logs.rows import LogError, Rows
from engine.archive.models import Session
from engine.archive.projects import project_of
from engine.archive.sessions import stored_name, was_forgotten
from engine.context.identity import hashed
from engine.transfer import importing
from engine.transfer.replay import Replay

log = logging.getLogger(__name__)

FOLDER = "seen-logs"
SETTLED_SECONDS = 120  # a log that changed since may end in the middle of a reply

Versions = dict[str, tuple[int, int]]  # by the hash of a log's path


def take_in(user: User, project: str) -> None:
    """Import the project's logs that have changed since the last time, the newest first."""
    record = settings.HOME / FOLDER / f"{hashed(project):x}.json"
    seen, project_at = _read(record), cache(partial(project_of, user_id=user.pk))
    before = dict(seen)
    for path, version in sorted(_logs(), key=lambda found: -found[1][1]):
        if seen.get(key := f"{hashed(str(path)):x}") == version:
            continue
        is_settled = time.time() - version[1] / 1e9 > SETTLED_SECONDS
        try:
            if project_at(_folder_of(path)) == project:
                _import(user, path, is_settled=is_settled)
        except (LogError, OSError) as problem:  # `turnleaf import` tells a person of it
            log.debug("%s", problem)
        if is_settled:
            seen[key] = version
    if seen != before:
        record.parent.mkdir(exist_ok=True)
        record.write_bytes(msgspec.json.encode(seen))


def _logs() -> list[tuple[Path, tuple[int, int]]]:
    found = []
    for path in (path for place in usual_places() if place.is_dir() for path in logs_in(place)):
        with suppress(OSError):  # an agent has just deleted it
            found.append((path, version_of(path)))
    return found


def _read(record: Path) -> Versions:
    """Read which logs have been seen. Without that, all are read again, which adds nothing twice."""
    try:
        return msgspec.json.decode(record.read_bytes(), type=Versions)
    except (OSError, ValueError):
        return {}


def _folder_of(path: Path) -> str:
    with open_log(path) as file:
        return folder_in_log(Rows(str(path), file))


def _import(user: User, path: Path, *, is_settled: bool) -> None:
    with open_log(path) as file:
        contents = importing.read(str(path), file)
    if not (transcript := contents.log) or was_forgotten(user.pk, contents.session):
        return
    if not is_settled:
        session = Session.objects.filter(user=user, name=stored_name(contents.session)).first()
        if session and session.door:  # which is archiving it right now
            return
        contents = replace(contents, fill=lambda tree, pause: Replay(transcript, tree).advance(pause, whole=False))
    importing.store(user, contents)
