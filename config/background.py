"""The server of this data folder: finding it, starting it if none runs, and stopping it."""

import contextlib
import http.client
import os
import socket
import subprocess
import sys
import time
from collections.abc import Callable
from importlib.metadata import version
from urllib.parse import urlsplit

from django.conf import settings
from django.core.management import CommandError
from filelock import FileLock

from config import address, pidfile
from config.address import Address
from config.cli import USERS_ENVIRONMENT
from config.supervisor import LOG, PID_FILE, SUPERVISOR

START_SECONDS = 60
# What an agent's plugin is told, and no server needs.
OF_ONE_RUN = [f"TURNLEAF_{name}" for name in ("CONNECT", "KEY", "SERVER", "BUDGET", "FROM", "PROJECT", "BASE_URL")]


def inherited_environment() -> dict[str, str]:
    """Return the user's environment for a program that outlives or replaces this one, less what names one run."""
    return {name: value for name, value in USERS_ENVIRONMENT.items() if name not in OF_ONE_RUN}


def running() -> Address | None:
    """Find the server that runs now, whether or not it answers."""
    server = address.announced(settings.HOME)
    return server if pidfile.is_held(settings.HOME / address.FILE) else None


def supervisor_pid() -> int | None:
    path = settings.HOME / PID_FILE
    return int(path.read_bytes()) if pidfile.is_held(path) else None


def ready() -> Address | None:
    """Find the server that takes requests, and wait for one that is being replaced after a crash."""
    wait_until(lambda: running() or not supervisor_pid(), START_SECONDS)
    server = running()
    return server if server and answers(server) else None


def started() -> Address:
    """Return the server, which is started if none runs. It outlives this command, since others may be using it."""
    if os.name != "posix":
        raise CommandError("This needs Linux, macOS or WSL. Use `turnleaf serve`, and set the agent's base URL.")
    with FileLock(settings.HOME / "start.lock"):  # agents that start together share one server
        return ready() or _start()


def version_notice(server: Address) -> str:
    """Say so if the server is not of this command's version, as after an upgrade."""
    if server.version == version("turnleaf"):
        return ""
    versions = f"The running server is of version {server.version}, and this is {version('turnleaf')}."
    return f"{versions} `turnleaf stop`, then try again."


def free_port(*wanted: int) -> int:
    """Return the first free one of these ports and the usual one, or else any."""
    for port in (*wanted, address.USUAL_PORT, 0):
        with contextlib.suppress(OSError), socket.create_server(("127.0.0.1", port)) as listener:
            return int(listener.getsockname()[1])
    raise CommandError("Turnleaf cannot listen on 127.0.0.1. Check that the loopback interface is up.")


def wait_until(condition: Callable[[], object], seconds: float) -> bool:
    deadline = time.monotonic() + seconds
    while not (met := condition()) and time.monotonic() < deadline:
        time.sleep(0.05)
    return bool(met)


def answers(server: Address, seconds: float = START_SECONDS) -> bool:
    with contextlib.suppress(OSError, ValueError, http.client.HTTPException):
        connection = http.client.HTTPConnection(urlsplit(server.url).netloc, timeout=seconds)
        with contextlib.closing(connection):
            connection.request("GET", "/healthz")
            connection.getresponse()  # even one whose database is away serves agents
        return True
    return False


def _start() -> Address:
    last = address.announced(settings.HOME)  # agents that are still open expect its port
    ending = running()  # it takes no more requests, and still finishes its replies
    port = address.fixed_port() or free_port(*([last.port] if last else []))
    log = settings.HOME / LOG
    if log.exists():
        log.replace(log.with_suffix(".log.1"))  # it may say why the last server ended
    with log.open("ab") as output:
        supervisor = subprocess.Popen(
            [*SUPERVISOR, settings.HOME, str(port)],
            env=inherited_environment(),
            cwd=settings.HOME,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            start_new_session=True,
        )
    wait_until(lambda: supervisor.poll() is not None or running() not in (None, ending), START_SECONDS)
    if (server := running()) and answers(server):
        print(f"Started Turnleaf, which logs to {log}. `turnleaf stop` ends it.", file=sys.stderr)
        return server
    supervisor.terminate()
    raise CommandError(f"Turnleaf's server did not start. {log} ends:\n{log.read_text(errors='replace')[-1000:]}")
