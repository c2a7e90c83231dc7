import shlex
from typing import Any

from django.core.management import CommandError, CommandParser
from django.db import DatabaseError

from config.management.base import ArchiveCommand, terminal_safe
from engine.maintenance.forgetting import NotErasedError, copies, forget, sub_agents

MIN_START = 8  # a shorter start of an id may be a slip, which only the question would catch


class Command(ArchiveCommand):
    help = "Delete sessions for good, after asking."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("sessions", nargs="+", metavar="ID")
        parser.add_argument("-y", "--yes", action="store_true", help="do not ask")
        parser.add_argument("--sub-agents", action="store_true", help="delete the sessions of their sub-agents too")

    def handle(self, *args: Any, **options: Any) -> None:
        named = {name: self.session(name) for name in options["sessions"]}
        if options["yes"] and any(name != session.name and len(name) < MIN_START for name, session in named.items()):
            raise CommandError(f"With --yes, give a whole id or at least {MIN_START} characters of it.")
        sessions = list(dict.fromkeys(named.values()))
        left = sub_agents(*sessions)
        if options["sub_agents"]:
            sessions, left = sessions + left, []
        for session in sessions:
            self.stdout.write(terminal_safe(f"{session.name} · {session.title} · {session.events.count():,} event(s)"))
        for line in copies(sessions):
            self.stdout.write(terminal_safe(line))
        if not options["yes"] and not _confirmed():
            raise CommandError("Nothing was deleted. Answer y, or add --yes.")
        try:
            forget(*sessions)
        except NotErasedError as problem:
            raise CommandError(problem) from None
        except DatabaseError as problem:
            raise CommandError(f"Nothing was deleted, since the archive cannot be written ({problem}).") from None
        self.stdout.write(f"Forgot {len(sessions)} session(s).")
        if left:
            command = shlex.join(["turnleaf", "forget", *(session.name for session in left)])
            self.stdout.write(
                terminal_safe(f"{len(left)} sub-agent session(s) are still stored. Delete them with: {command}")
            )


def _confirmed() -> bool:
    try:
        return input("Delete for good? This cannot be undone. [y/N] ").strip().lower() in ("y", "yes")
    except (EOFError, KeyboardInterrupt):
        return False
