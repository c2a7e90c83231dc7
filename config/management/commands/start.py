from typing import Any

from config import background
from config.management.base import TurnleafCommand


class Command(TurnleafCommand):
    help = "Start the server in the background, where it comes back by itself after a crash."

    def handle(self, *args: Any, **options: Any) -> str:
        server = background.started()
        return f"Turnleaf is running at {server.url}. {background.version_notice(server)}".strip()
