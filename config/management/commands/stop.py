import contextlib
import os
import signal
from typing import Any

from django.core.management import CommandError, CommandParser

from config import address, background
from config.management.base import TurnleafCommand

WAIT_SECONDS = 15


class Command(TurnleafCommand):
    help = "End the server, once the replies that it is streaming have finished."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("--now", action="store_true", help="break those replies off")

    def handle(self, *args: Any, now: bool, **options: Any) -> str:
        if not (processes := _processes()):
            return "Turnleaf is not running."
        for pid in processes:
            _signal(pid, signal.SIGTERM)
        if now and not background.wait_until(lambda: not _processes(), 2):
            for pid in _processes():
                _signal(pid, signal.SIGKILL)
        if not background.wait_until(lambda: not _processes(), WAIT_SECONDS):
            raise CommandError("Turnleaf takes no more requests, and ends with its last reply. --now does not wait.")
        if address.fixed_port():
            return "Turnleaf has stopped. Agents that you set up need it: `turnleaf start` starts it again."
        return "Turnleaf has stopped."


def _processes() -> list[int]:
    """List the supervisor before the server, which it would otherwise start again."""
    server = background.running()
    return [pid for pid in (background.supervisor_pid(), server.pid if server else None) if pid]


def _signal(pid: int, number: int) -> None:
    with contextlib.suppress(ProcessLookupError):
        os.kill(pid, number)
