from typing import Any

from django.conf import settings
from django.core.management import CommandError, CommandParser
from pydantic import TypeAdapter, ValidationError

from config.management.base import TurnleafCommand
from config.sections import UpstreamUrl
from engine.agents.dsh import plugin
from engine.agents.starting import LaunchError


class Command(TurnleafCommand):
    help = "Add the button and /smart-compact to dsh's web UI, or remove them."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("action", choices=["install", "remove"])
        parser.add_argument("--url", default="", help="a Turnleaf on another machine; dsh then needs TURNLEAF_TOKEN")

    def handle(self, *args: Any, **options: Any) -> str:
        try:
            if options["action"] == "remove":
                return plugin.remove()
            return plugin.install(settings.ASSETS / "static", settings.HOME, _checked(options["url"]))
        except LaunchError as problem:
            raise CommandError(str(problem)) from None
        except (OSError, UnicodeDecodeError) as problem:
            patch, _ = plugin.places()
            raise CommandError(f"Cannot update {patch}: {problem}. DSH_HOME names dsh's folder.") from None


def _checked(url: str) -> str:
    try:
        return url and TypeAdapter[str](UpstreamUrl).validate_python(url)
    except ValidationError:
        raise CommandError(f"--url must be like https://turnleaf.example.com, not {url!r}.") from None
