from collections.abc import Iterable
from itertools import islice
from typing import Any

from django.core.management import CommandError, CommandParser
from django.db import DatabaseError

from config.management.base import ArchiveCommand, terminal_safe
from engine import search
from engine.archive.models import Event, Session, Window
from engine.maintenance.verifying import database_problems, session_problems

MAX_SHOWN = 20  # of one session's problems
ADVICE = (
    "The archive is damaged. Restore a backup, or drop a damaged session with `turnleaf forget ID`: "
    "if its agent goes on, the history that it sends is archived anew."
)


class Command(ArchiveCommand):
    help = "Check the archive's checksums, parents, windows and search index."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("sessions", nargs="*", metavar="ID", help="check only these (default: the whole archive)")

    def handle(self, *args: Any, **options: Any) -> None:
        named = [self.session(name).pk for name in options["sessions"]]
        sessions = Session.objects.filter(pk__in=named) if named else Session.objects.all()
        damaged = 0 if named else self._show("The database", database_problems())
        misindexed = 0
        for pk in list(sessions.order_by("pk").values_list("pk", flat=True)):
            for session in Session.objects.filter(pk=pk):  # unless it was forgotten meanwhile
                label = f"Session {session.name!r}"
                if self._show(label, session_problems(session)):
                    damaged += 1
                else:  # the index can be held only against events that can be read
                    misindexed += self._show(label, search.problems(pk))
        if damaged or misindexed:
            raise CommandError(ADVICE if damaged else "Only the search index is wrong, so nothing is lost.")
        events, windows = (table.objects.filter(session__in=sessions).count() for table in (Event, Window))
        count = sessions.count()
        self.stdout.write(f"No problems in {count:,} session(s), {events:,} event(s), {count + windows:,} window(s).")

    def _show(self, label: str, problems: Iterable[str]) -> bool:
        """Print the first problems of one check, and return whether there were any."""
        lines: list[str] = []
        try:
            lines.extend(islice(problems, MAX_SHOWN + 1))
        except DatabaseError as error:
            lines.append(f"Reading it failed: {error}.")
        if len(lines) > MAX_SHOWN:
            lines[MAX_SHOWN:] = ["And more."]
        for line in lines:
            self.stdout.write(terminal_safe(f"{label}: {line}"))
        return bool(lines)
