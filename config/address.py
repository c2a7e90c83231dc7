"""Where a data folder's server is. `serve` writes that down, and the other commands and the agents' plugins read it."""

import os
from importlib.metadata import version
from pathlib import Path
from urllib.parse import urlencode, urlsplit

import msgspec
from django.conf import settings

from config import pidfile
from dashboard import tickets

USUAL_PORT = 8642
FILE = "server.json"
PORT_FILE = "port"  # `turnleaf setup` writes it, since an agent's own settings then name that port


class Address(msgspec.Struct, frozen=True):
    url: str
    pid: int
    version: str

    @property
    def port(self) -> int:
        return urlsplit(self.url).port or USUAL_PORT


def announce(url: str) -> None:
    pidfile.hold(settings.HOME / FILE, msgspec.json.encode(Address(url, os.getpid(), version("turnleaf"))))


def announced(home: Path) -> Address | None:
    """Return the server that started last, which may have ended since. A file that is half written counts as none."""
    try:
        return msgspec.json.decode((home / FILE).read_bytes(), type=Address)
    except (OSError, ValueError):
        return None


def fixed_port() -> int | None:
    """Return the port that agents were set up for, if any were."""
    try:
        return int((settings.HOME / PORT_FILE).read_text())
    except (OSError, ValueError):
        return None


def sign_in_link(url: str) -> str:
    return f"{url}/login?{urlencode({'token': settings.OWNER_TOKEN})}"


def browser_link(url: str) -> str:
    """Make a sign-in link that works once, for a browser's command line, where other accounts can read it."""
    return f"{url}/login?{urlencode({'token': tickets.issue()})}"
