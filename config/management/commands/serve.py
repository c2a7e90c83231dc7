import argparse
import json
import os
import signal
import socket
import threading
import webbrowser
from ipaddress import ip_address
from tempfile import TemporaryDirectory
from typing import Any

import uvicorn
from django.conf import settings
from django.core.management import CommandError, CommandParser
from django.db import connections
from pydantic import ValidationError
from uvicorn.config import STARTUP_FAILURE
from uvicorn.supervisors import Multiprocess

from config import address, background
from config.cli import importing
from config.management.base import ArchiveCommand
from config.options import Environment, complaints, with_upstreams
from config.stores import WAIT_SECONDS
from dashboard.monitoring import WORKERS_FOLDER
from engine.archive import db

LOOPBACK = "127.0.0.1"
SHUTDOWN_SECONDS = 600  # that open streams have to finish in, after SIGTERM
OFF_LOOPBACK = """
Agents on other machines need a key. Issue one at {url}/admin/engine/key/add/
They can use this machine's address or host name. Add any other name to server.allowed_hosts in config.toml."""


class Command(ArchiveCommand):
    help = "Run the gateway and the dashboard."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("--host", default=LOOPBACK, help="the address to listen on (default: %(default)s)")
        parser.add_argument("--port", type=int, help=f"default: {address.USUAL_PORT}; 0 takes a free one")
        parser.add_argument("--upstream", action="append", default=[], metavar="NAME=URL", help="add a provider")
        parser.add_argument("--no-open", action="store_true", help="do not open the dashboard in a browser")
        parser.add_argument("--workers", type=int, default=1, metavar="N", help="several need PostgreSQL and Redis")
        parser.add_argument("--fd", type=int, help=argparse.SUPPRESS)  # the supervisor's listening socket

    def handle(self, *args: Any, **options: Any) -> None:
        _add_upstreams(options["upstream"])
        _allow_host(options["host"])
        _check_workers(options["workers"])
        _check_redis()
        connections.close_all()  # this thread needs the database no more
        if options["fd"] is None and (first := background.ready()):
            self.stdout.write(f"Turnleaf is already running for this data folder, as process {first.pid}. Sign in:")
            self.stdout.write(f"  {address.sign_in_link(first.url)}\n{background.version_notice(first)}")
            if options["port"] in (None, first.port):
                _defer_to(first, options)
                return
        with _listener(options) as listener:
            url = _url(options["host"], listener.getsockname()[1])
            self._greet(url, address.sign_in_link(url))
            if not ip_address(listener.getsockname()[0]).is_loopback:
                self.stdout.write(OFF_LOOPBACK.format(url=url))
                self.stdout.flush()
            if not options["no_open"]:
                threading.Thread(target=webbrowser.open, args=[address.browser_link(url)], daemon=True).start()
            address.announce(url)
            _run(listener, options["workers"])

    def _greet(self, url: str, link: str) -> None:
        bases = (f"  {f'{url}/to/{name}':<44}→ {base}" for name, base in settings.OPTIONS.upstreams.items())
        lines = ["Turnleaf is running. Sign in to the dashboard:", f"  {link}", "", "Base URLs for agents:", *bases]
        self.stdout.write("\n".join([*lines, "", f"Data folder: {settings.HOME}"]))
        self.stdout.flush()


def _defer_to(first: address.Address, options: dict[str, Any]) -> None:
    if options["upstream"] or options["workers"] > 1 or options["host"] != LOOPBACK:
        raise CommandError("Your flags do not change a running server. End it with `turnleaf stop`, and try again.")
    if not options["no_open"]:
        webbrowser.open(address.browser_link(first.url))


def _add_upstreams(flags: list[str]) -> None:
    if bad := [flag for flag in flags if "=" not in flag]:
        raise CommandError(f"--upstream {bad[0]} has no name. Write it as NAME=URL.")
    added = {name: url for name, _, url in (flag.partition("=") for flag in flags)}
    try:
        settings.OPTIONS = with_upstreams(settings.OPTIONS, added)
    except ValidationError as invalid:
        raise CommandError("\n".join(complaints(invalid))) from None
    os.environ["TURNLEAF_UPSTREAMS"] = json.dumps(Environment.read().upstreams | added)  # for the workers, and reloads


def _allow_host(host: str) -> None:
    settings.ALLOWED_HOSTS.append(host)
    os.environ["TURNLEAF_LISTENS_ON"] = json.dumps([host])  # for the workers


def _check_workers(workers: int) -> None:
    if workers < 1:
        raise CommandError("--workers must be 1 or more.")
    if workers > 1 and (db.is_sqlite() or not settings.REDIS_URL):
        raise CommandError(
            "Several workers need PostgreSQL and Redis: SQLite takes one writer, and live pages would miss what "
            "other workers do. Set TURNLEAF_DATABASE_URL and TURNLEAF_REDIS_URL, or run one worker."
        )


def _check_redis() -> None:
    if not settings.REDIS_URL:
        return
    import redis  # of the `team` extra

    try:
        with redis.Redis.from_url(settings.REDIS_URL, socket_timeout=WAIT_SECONDS) as client:
            client.ping()
    except (redis.RedisError, ValueError) as problem:
        raise CommandError(f"Cannot use Redis: {problem}\nCheck that it runs, and TURNLEAF_REDIS_URL.") from None


def _listener(options: dict[str, Any]) -> socket.socket:
    if options["fd"] is not None:
        return socket.socket(fileno=options["fd"])
    host, port = options["host"], options["port"]
    if port is None:
        port = address.fixed_port() or address.USUAL_PORT
    try:
        return socket.create_server(
            (host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET, backlog=2048
        )
    except (OSError, OverflowError) as problem:
        raise CommandError(
            f"Cannot listen on {host} port {port}: {problem}. Choose another --port or --host."
        ) from None


def _url(host: str, port: int) -> str:
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


def _run(listener: socket.socket, workers: int) -> None:
    config = uvicorn.Config(
        "config.asgi:application",
        workers=workers,
        lifespan="on",
        log_config=None,
        access_log=False,  # a URL may hold a key
        server_header=False,
        timeout_keep_alive=120,  # longer than agents keep an idle connection, so that none is closed under a request
        timeout_graceful_shutdown=SHUTDOWN_SECONDS,
        timeout_worker_healthcheck=20,  # a worker that starts on a busy machine is not a hung one
    )
    if workers == 1:
        with importing():
            config.load()
        signal.signal(signal.SIGINT, signal.SIG_DFL)  # uvicorn raises it again once it has stopped: no traceback then
        uvicorn.Server(config).run([listener])
        return
    with TemporaryDirectory(prefix="turnleaf-metrics-") as counts:
        os.environ |= {WORKERS_FOLDER: counts, "PYTHONSAFEPATH": "1"}  # a worker must not import from this folder
        supervisor = Multiprocess(config, [listener])
        supervisor.run()
    if any(worker.exitcode == STARTUP_FAILURE for worker in supervisor.processes):
        raise CommandError("A worker could not start. Its error is above.")
