import json
from collections.abc import Iterator
from datetime import datetime
from typing import Any
from urllib.request import ProxyHandler, Request, build_opener

import msgspec
from django.conf import settings
from django.contrib.humanize.templatetags.humanize import naturaltime
from django.core.management import CommandParser
from pydantic.alias_generators import to_camel

from config import background
from config.address import announced
from config.management.base import ArchiveCommand, add_project_argument, owners_sessions, terminal_safe
from engine.archive.sessions import owner
from engine.gateway import tokenizer
from engine.operations.overview import meter_line, probe

RECENT_SESSIONS = 10


class Command(ArchiveCommand):
    help = "Say whether Turnleaf is running, what it has done, and how the recent sessions stand."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("--json", action="store_true", help="print the engine's probe, for programs")
        add_project_argument(parser, "list the sessions of")

    def handle(self, *args: Any, **options: Any) -> str:
        if settings.OPTIONS_MISTAKE:
            self.stderr.write(f"{settings.OPTIONS_MISTAKE}\nNo server starts until that is mended.")
        figures = _from_server() or _from_archive(with_vocabulary=options["json"])
        if options["json"]:
            return json.dumps(figures, indent=2)
        lines = (*_server(answers=bool(figures["server"])), *_engine(figures), "", *_sessions(options["project"]))
        return "\n".join(terminal_safe(line.replace("\xa0", " ")) for line in lines)


def _server(*, answers: bool) -> Iterator[str]:
    if not (server := background.running()):
        yield "Turnleaf is not running. `turnleaf start` starts it, and so does `turnleaf run AGENT`."
    elif not answers:
        yield f"Turnleaf runs as process {server.pid}, but {server.url} does not answer. Try `turnleaf stop --now`."
    else:
        kept_up = ", and comes back by itself after a crash" if background.supervisor_pid() else ""
        yield f"Turnleaf is running at {server.url}{kept_up}. `turnleaf open` shows the dashboard."
        yield from filter(None, [background.version_notice(server)])
    yield f"Its data is in {settings.HOME}."


def _engine(figures: dict[str, Any]) -> Iterator[str]:
    if count := figures["rolloverCount"]:
        last = f", your last {_ago(figures['lastRolloverAt'])}" if figures["lastRolloverAt"] else ""
        yield f"It has opened {count:,} new window{'s' * (count != 1)}{last}."
    if not figures["engineMounted"]:
        yield "Agents compact their own histories, since config.toml has rollover.enabled = false."
    elif not figures["auto"]:
        yield "New windows open only when you ask, since config.toml has rollover.auto = false."
    if figures["budgetDegraded"]:
        yield "The latest steps could not be measured, so the sizes below are estimates."
    if figures["lastFault"]:
        yield f"Its last fault was {_ago(figures['lastFaultAt'])}: {figures['lastFault']}"


def _sessions(project: str | None) -> Iterator[str]:
    sessions = owners_sessions(project).order_by("-updated")[:RECENT_SESSIONS]
    yield "Recent sessions:" if sessions else "No sessions yet. Begin one with `turnleaf run AGENT`."
    for session in sessions:
        yield f"  {' '.join(session.title.split()) or 'Untitled'}"
        parts = (meter_line(session), session.agent, str(naturaltime(session.updated)), session.name)
        yield f"    {' · '.join(filter(None, parts))}"


def _ago(time: str) -> str:
    return str(naturaltime(datetime.fromisoformat(time)))


def _from_server() -> dict[str, Any] | None:
    """Ask a running server for its probe, since it also knows the faults that it could not write down."""
    if not (server := announced(settings.HOME)):
        return None
    try:
        request = Request(f"{server.url}/api/engine", headers={"authorization": f"Bearer {settings.OWNER_TOKEN}"})
        with build_opener(ProxyHandler({})).open(request, timeout=3) as response:
            return {"server": server.url, **json.load(response)}
    except (OSError, ValueError):
        return None


def _from_archive(*, with_vocabulary: bool) -> dict[str, Any]:
    if with_vocabulary:  # it takes a third of a second, and only the JSON says whether it loads
        tokenizer.load(download=False)
    return {"server": None} | {to_camel(name): value for name, value in msgspec.to_builtins(probe(owner())).items()}
