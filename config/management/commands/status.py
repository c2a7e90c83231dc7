import json
from typing import Any
from urllib.request import ProxyHandler, Request, build_opener

import msgspec
from django.conf import settings
from django.core.management import CommandParser
from pydantic.alias_generators import to_camel

from config.address import announced
from config.management.base import ArchiveCommand
from engine.archive.models import Session
from engine.archive.sessions import owner
from engine.gateway import tokenizer
from engine.operations.probe import probe

RECENT_SESSIONS = 10


class Command(ArchiveCommand):
    help = "Print the engine's probe and the recent sessions."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("--json", action="store_true", help="print the probe alone, as JSON")

    def handle(self, *args: Any, **options: Any) -> None:
        figures = _from_server() or _from_archive()
        if options["json"]:
            self.stdout.write(json.dumps(figures, indent=2))
            return
        for name, value in figures.items():
            self.stdout.write(f"{name:<28}{value if isinstance(value, str) else json.dumps(value)}")
        for session in Session.objects.filter(user=owner()).order_by("-updated")[:RECENT_SESSIONS]:
            meter = f"window #{session.window_no}, {session.used_tokens:,} of {session.window_tokens:,} tokens"
            self.stdout.write(f"\n{session.name!r}  {session.title!r}\n  {meter}, {session.band}")


def _from_server() -> dict[str, object] | None:
    """A running server also knows the faults that it could not write down."""
    if not (server := announced(settings.HOME)):
        return None
    try:
        request = Request(f"{server.url}/api/engine", headers={"authorization": f"Bearer {settings.OWNER_TOKEN}"})
        with build_opener(ProxyHandler({})).open(request, timeout=3) as response:
            return {"server": server.url, **json.load(response)}
    except (OSError, ValueError):
        return None


def _from_archive() -> dict[str, object]:
    tokenizer.load(download=False)
    return {"server": None} | {to_camel(name): value for name, value in msgspec.to_builtins(probe(owner())).items()}
