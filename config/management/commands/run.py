import argparse
import json
import os
import shutil
import signal
import sys
from typing import Any
from urllib.parse import urlsplit

from django.conf import settings
from django.core.management import CommandError, CommandParser
from django.db import connections

from config.address import sign_in_link
from config.cli import USERS_ENVIRONMENT
from config.connection import Connection, add_flags, connect
from config.management.base import ArchiveCommand
from config.supervisor import TURNLEAF
from engine.agents.launchers import LAUNCHERS
from engine.agents.starting import LaunchError, Start

NOT_FOUND, NOT_RUNNABLE = 127, 126  # as a shell has them


class Command(ArchiveCommand):
    help = "Start an agent through Turnleaf, and Turnleaf if need be."

    def add_arguments(self, parser: CommandParser) -> None:
        add_flags(parser)
        parser.add_argument("agent", choices=LAUNCHERS)
        parser.add_argument("arguments", nargs=argparse.REMAINDER, default=[], help="the agent's own")

    def run_from_argv(self, argv: list[str]) -> None:
        at = 2
        while at < len(argv) and argv[at].startswith("--"):  # each flag of ours has a value
            at += 1 if "=" in argv[at] else 2
        self.arguments = argv[at + 1 :]  # argparse would drop a `--` from them
        super().run_from_argv(argv[: at + 1])

    def handle(self, *args: Any, agent: str, **options: Any) -> None:
        launcher = LAUNCHERS[agent]
        if not (program := shutil.which(agent)):
            raise CommandError(f"{agent} is not on PATH. Install it with: {launcher.install}", returncode=NOT_FOUND)
        connection = connect(options | {"project": options["project"] or "."})
        static = settings.ASSETS / "static"
        start = Start(program, self.arguments, USERS_ENVIRONMENT, connection.base_url, settings.HOME, static)
        try:
            launch = launcher.prepare(start)
            lines = (
                f"Turnleaf's dashboard: {_link(connection)}",
                f"Type {launcher.prefix}smart-compact for a fresh window, or {launcher.prefix}rescue if it is stuck.",
                connection.notice,
                launch.notice,
            )
            print(*filter(None, lines), sep="\n", file=sys.stderr, flush=True)
            _become([program, *launch.arguments], {**USERS_ENVIRONMENT, **_ours(connection), **launch.environment})
        except LaunchError as problem:
            raise CommandError(problem) from None
        except OSError as problem:
            raise CommandError(f"{agent} did not start: {problem}", returncode=NOT_RUNNABLE) from None


def _link(connection: Connection) -> str:
    """It signs in only from a terminal, to keep the token out of the logs of scripts."""
    is_owner = not (connection.is_remote or connection.key)
    return sign_in_link(connection.server) if is_owner and sys.stderr.isatty() else f"{connection.server}/"


def _ours(connection: Connection) -> dict[str, str]:
    """How the agent's plugin finds Turnleaf, and not by way of the user's proxy."""
    server = connection.server
    connect = json.dumps({"server": server, "command": [*TURNLEAF, "connect", *connection.flags()]})
    variables = {"TURNLEAF_HOME": str(settings.HOME), "TURNLEAF_CONNECT": connect}
    variables |= {"TURNLEAF_KEY": connection.key} if connection.key else {}
    if connection.is_remote or not any(name.lower().endswith("_proxy") for name in USERS_ENVIRONMENT):
        return variables
    exempt = USERS_ENVIRONMENT.get("no_proxy") or USERS_ENVIRONMENT.get("NO_PROXY")
    hosts = "*" if exempt == "*" else ",".join(filter(None, [exempt, urlsplit(server).hostname]))
    return variables | {"no_proxy": hosts, "NO_PROXY": hosts}


def _become(command: list[str], environment: dict[str, str]) -> None:
    """The agent takes over this process, and with it the terminal, the signals and the exit status."""
    connections.close_all()
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # Python ignores it, and the agent would inherit that
    os.execve(command[0], command, environment)
