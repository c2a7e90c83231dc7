from collections import Counter  # noqa: N999 (a command is named by its file)
from typing import IO, Any

from config.management.base import terminal_safe
from config.management.logs import LogsCommand, go_through
from engine.archive.sessions import owner
from engine.transfer.importing import import_log


class Command(LogsCommand):
    help = "Archive the logs of dsh, Claude Code, Codex, opencode and pi, or restore an export."

    def handle(self, *args: Any, **options: Any) -> None:
        user, totals = owner(), Counter[str]()

        def take(name: str, file: IO[bytes]) -> list[str]:
            imported = import_log(user, name, file)
            totals.update(files=1, events=imported.events)
            print(terminal_safe(f"{imported.session.name}: {imported.gain} · {imported.session.title}"))
            return imported.warnings

        go_through(
            options["paths"], take, lambda: f"Added {totals['events']:,} event(s) from {totals['files']} file(s)."
        )
