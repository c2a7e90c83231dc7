from datetime import UTC, datetime
from typing import Any

from django.core.management import CommandError, CommandParser

from config.management.base import ArchiveCommand, add_project_argument, owners_sessions, terminal_safe
from engine import search
from engine.context.events import Role


class Command(ArchiveCommand):
    help = "Find events by a question, words, a path or an exact string in quotes."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("query", nargs="*", help="put -- before a query that starts with a dash")
        parser.add_argument("--session", metavar="ID", help="search this session only")
        add_project_argument(parser, "search the sessions of")
        parser.add_argument("--role", choices=[role.value for role in Role], default="")
        parser.add_argument("--tool", default="", help="calls to this tool, and their results")
        parser.add_argument("--window", type=int, metavar="N", help="events archived in this window")
        parser.add_argument("--limit", type=int, default=10, metavar="N", help="the most hits to show (default 10)")
        parser.add_argument("--reindex", action="store_true", help="first build the index again from the events")

    def handle(self, *args: Any, **options: Any) -> None:
        query = " ".join(options["query"]).strip()
        if not query and not options["reindex"]:
            raise CommandError("Say what to look for, as in: turnleaf search why did the build fail")
        if options["limit"] < 1:
            raise CommandError("--limit must be at least 1.")
        names = self._sessions(options["session"], options["project"])
        if options["reindex"]:
            for session_id in names:
                search.forget(session_id)
                search.catch_up(session_id)
            self.stdout.write(f"Indexed {len(names)} session(s).")
        if query:
            search.sweep(names)  # a command can wait for the whole index, and no server may be there to build it
            filters = {name: options[name] for name in ("limit", "role", "tool", "window")}
            self._show(search.find(list(names), query, **filters).hits, names)

    def _sessions(self, name: str | None, folder: str | None) -> dict[int, str]:
        if name and folder:
            raise CommandError("Give either --session or --project.")
        if name:
            session = self.session(name)
            return {session.id: session.name}
        return dict(owners_sessions(folder).order_by("-updated").values_list("id", "name"))

    def _show(self, hits: list[search.Hit], names: dict[int, str]) -> None:
        if not hits:
            advice = "Try fewer or other words." if names else "The archive is empty: `turnleaf import` brings in logs."
            self.stdout.write(f"No hits. {advice}")
        for hit in hits:
            time = datetime.fromtimestamp(hit.time, UTC)
            place = self.style.MIGRATE_LABEL(f"{_one_line(names[hit.session_id])} #{hit.seq}")
            what = _one_line(f"{hit.role} {hit.kind} {hit.tool}")
            self.stdout.write(f"{place} · {what} · window {hit.window} · {time:%Y-%m-%d %H:%M}Z · ~{hit.tokens} tokens")
            self.stdout.write(f"    {_one_line(hit.snippet)}\n\n")


def _one_line(text: str) -> str:
    return terminal_safe(" ".join(text.split()))
