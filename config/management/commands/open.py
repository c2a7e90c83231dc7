import webbrowser
from typing import Any

from config import background
from config.address import browser_link, sign_in_link
from config.management.base import TurnleafCommand


class Command(TurnleafCommand):
    help = "Print the dashboard's sign-in link and open it, starting Turnleaf if need be."

    def handle(self, *args: Any, **options: Any) -> None:
        server = background.started()
        self.stdout.write(sign_in_link(server.url))
        self.stdout.flush()
        if notice := background.version_notice(server):
            self.stderr.write(notice)
        webbrowser.open(browser_link(server.url))
