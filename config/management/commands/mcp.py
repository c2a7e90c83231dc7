import asyncio
from typing import Any

from django.core.management import CommandParser

from config.management.base import ArchiveCommand, absolute
from engine.archive.projects import project_of
from engine.archive.sessions import owner


class Command(ArchiveCommand):
    help = "Serve this folder's project to an MCP client on stdio: its sessions to search, and its notes."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("--project", default=".", metavar="FOLDER", help="for a client that starts it elsewhere")

    def handle(self, *args: Any, **options: Any) -> None:
        from engine.tools.mcp_server import serve

        user_id = owner().pk
        asyncio.run(serve(user_id, project_of(absolute(options["project"]), user_id)))
