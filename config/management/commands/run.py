import argparse
import os
import signal
import subprocess
import sys
from typing import Any

from django.core.management import CommandError, CommandParser
from django.db import connections

from config.address import sign_in_link
from config.background import inherited_environment
from config.cli import USERS_ENVIRONMENT
from config.connection import Connection, add_door_flag, add_flags, connect, lend_network, program_of, wants_gateway
from config.management.base import ArchiveCommand
from config.setup.changes import Changes, agents_set_up
from config.supervisor import TURNLEAF
from engine.agents.launchers import LAUNCHERS
from engine.agents.starting import Launch, LaunchError, Start, no_proxy

NOT_RUNNABLE = 126  # as a shell has it
SWITCHES = ("--gateway", "--no-gateway")  # every other flag of ours has a value
RESUME = "Plain `{agent}` runs without Turnleaf, also to resume, until you do `turnleaf setup {agent}`."


class Command(ArchiveCommand):
    help = "Start an agent with Turnleaf's plugin, and Turnleaf if need be."

    def add_arguments(self, parser: CommandParser) -> None:
        add_flags(parser)
        add_door_flag(parser)
        parser.add_argument("agent", choices=LAUNCHERS)
        parser.add_argument("arguments", nargs=argparse.REMAINDER, default=[], help="the agent's own")

    def run_from_argv(self, argv: list[str]) -> None:
        at = 2
        while at < len(argv) and argv[at].startswith("--"):
            at += 1 if "=" in argv[at] or argv[at] in SWITCHES else 2
        self.arguments = argv[at + 1 :]  # argparse would drop a `--` from them
        super().run_from_argv(argv[: at + 1])

    def handle(self, *args: Any, **options: Any) -> None:
        agent = options["agent"]
        program, files = program_of(agent), Changes(agent).undo()
        try:
            alone = Connection().start(program, self.arguments, files)
            is_off = USERS_ENVIRONMENT.get("TURNLEAF_OFF") == "1"
            launch = LAUNCHERS[agent].bypass(alone) if is_off else _launch(options, alone, files)
            _become([program, *launch.arguments], {**inherited_environment(), **launch.environment})
        except LaunchError as problem:
            raise CommandError(problem) from None
        except OSError as problem:
            raise CommandError(f"{agent} did not start: {problem}", returncode=NOT_RUNNABLE) from None


def _launch(options: dict[str, Any], alone: Start, files: Changes) -> Launch:
    """Connect to the server, tell the user where it is, and return how the agent starts with it."""
    agent, gateway = options["agent"], wants_gateway(options, alone)
    launcher = LAUNCHERS[agent]
    lent = lend_network(agent, alone) if gateway else ""
    connection = connect(options | {"project": options["project"] or "."}, needs_server=gateway)
    start = connection.start(alone.program, alone.arguments, files, gateway=gateway)
    launch = launcher.prepare(start)
    lines = (
        connection.server and f"Turnleaf's dashboard: {_link(connection)}",
        f"Type {launcher.prefix}turnleaf to see how full the window is, {launcher.prefix}smart-compact for a "
        f"fresh one, or {launcher.prefix}rescue if it is stuck.",
        "" if agent in agents_set_up() else RESUME.format(agent=agent),
        connection.notice,
        "" if connection.is_remote else lent,
        launch.notice,
    )
    print(*filter(None, lines), sep="\n", file=sys.stderr, flush=True)
    if launcher.release and (connection.is_remote or connection.key):
        _release_afterwards()
    direct = {} if connection.is_remote else no_proxy(USERS_ENVIRONMENT, connection.server)
    return Launch(launch.arguments, {**start.variables, **direct, **launch.environment})


def _link(connection: Connection) -> str:
    """Return the dashboard's link. It signs in only from a terminal, to keep the token out of the logs of scripts."""
    is_owner = not (connection.is_remote or connection.key)
    return sign_in_link(connection.server) if is_owner and sys.stderr.isatty() else f"{connection.server}/"


def _release_afterwards() -> None:
    """Have the agent's logs released when it ends, since a team's server cannot reach them. A pipe tells when."""
    ended, alive = os.pipe()
    os.set_inheritable(alive, True)
    waiting = ["/bin/sh", "-c", 'read -r _; exec "$@"', "sh", *TURNLEAF, "release"]
    quiet = subprocess.DEVNULL
    subprocess.Popen(waiting, env=USERS_ENVIRONMENT, stdin=ended, stdout=quiet, stderr=quiet, start_new_session=True)


def _become(command: list[str], environment: dict[str, str]) -> None:
    """Replace this process with the agent, which so gets the terminal, the signals and the exit status."""
    connections.close_all()
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # Python ignores it, and the agent would inherit that
    os.execve(command[0], command, environment)
