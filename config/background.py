"""Reaching the server of this data folder, and starting it if none runs."""

import contextlib
import http.client
import os
import socket
import subprocess
import sys
import time
from urllib.parse import urlsplit

from django.conf import settings
from django.core.files import locks
from django.core.management import CommandError

from config import address
from config.cli import USERS_ENVIRONMENT

# -P, since the user's folder may hold a config/ of its own.
TURNLEAF = [sys.executable, "-P", "-c", "from config.cli import main; main()"]
START_SECONDS = 60


def server_url() -> str:
    if os.name != "posix":
        raise CommandError("This needs Linux, macOS or WSL. Use `turnleaf serve`, and set the agent's base URL.")
    with (settings.HOME / "start.lock").open("w") as lock:
        locks.lock(lock, locks.LOCK_EX)  # agents that start together share one server
        return _running() or _started()


def _running() -> str | None:
    if not (server := address.announced(settings.HOME)):
        return None
    with contextlib.suppress(OSError, ValueError, http.client.HTTPException):
        os.kill(server.pid, 0)  # if it has gone, another data folder's server may have its port
        connection = http.client.HTTPConnection(urlsplit(server.url).netloc, timeout=START_SECONDS)
        with contextlib.closing(connection):
            connection.request("GET", "/healthz")
            connection.getresponse()  # even one whose database is away serves agents
        return server.url
    return None


def _started() -> str:
    """It outlives this agent, since others may be using it by then."""
    (settings.HOME / address.FILE).unlink(missing_ok=True)
    log = settings.HOME / "server.log"
    with log.open("wb") as output:
        server = subprocess.Popen(
            [*TURNLEAF, "serve", "--no-open", "--port", str(free_port())],
            env=USERS_ENVIRONMENT | {"TURNLEAF_HOME": str(settings.HOME)},
            cwd=settings.HOME,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            start_new_session=True,
        )
    deadline = time.monotonic() + START_SECONDS
    while server.poll() is None and time.monotonic() < deadline:
        if url := _running():
            print(f"Started Turnleaf, which logs to {log}. `kill {server.pid}` stops it.", file=sys.stderr)
            return url
        time.sleep(0.05)
    server.kill()
    raise CommandError(f"Turnleaf's server did not start. {log} ends:\n{log.read_text(errors='replace')[-1000:]}")


def free_port() -> int:
    """The usual one, unless it is taken."""
    try:
        listener = socket.create_server(("127.0.0.1", address.USUAL_PORT))
    except OSError:
        listener = socket.create_server(("127.0.0.1", 0))
    with listener:
        return int(listener.getsockname()[1])
