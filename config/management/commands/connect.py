from typing import Any

from django.core.management import CommandParser

from config.connection import add_flags, connect
from config.management.base import ArchiveCommand


class Command(ArchiveCommand):
    help = "Print the base URL that reaches a provider through Turnleaf, which is started if need be."

    def add_arguments(self, parser: CommandParser) -> None:
        add_flags(parser)
        parser.add_argument("url", metavar="URL", help="the provider's own base URL")

    def handle(self, *args: Any, url: str, **options: Any) -> str:
        return connect(options).base_url(url)
