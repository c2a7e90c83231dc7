"""Tokens that sign the owner in once, and only for a short time.

A browser gets its link on its command line, which every account on the machine can read. So it never gets the lasting
token. A ticket is an empty file in the data folder, named by its hash.
"""

import hashlib
import secrets
import time
from pathlib import Path

from django.conf import settings

PREFIX = "once_"
LIFETIME_SECONDS = 120


def issue() -> str:
    path = _path(ticket := PREFIX + secrets.token_urlsafe(24))
    path.parent.mkdir(mode=0o700, exist_ok=True)
    for old in path.parent.iterdir():
        if not _is_fresh(old):
            old.unlink(missing_ok=True)
    path.touch(mode=0o600)
    return ticket


def redeem(ticket: str) -> bool:
    """Use a ticket up, and say whether it was valid. Of two that race, only one can remove its file."""
    is_fresh = _is_fresh(path := _path(ticket))
    try:
        path.unlink()
    except OSError:
        return False
    return is_fresh


def _is_fresh(path: Path) -> bool:
    try:
        return time.time() - path.stat().st_mtime < LIFETIME_SECONDS
    except OSError:
        return False


def _path(ticket: str) -> Path:
    return Path(settings.HOME, "tickets", hashlib.sha256(ticket.encode(errors="replace")).hexdigest())
