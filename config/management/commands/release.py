from typing import Any

from django.core.management import CommandError

from config.cli import USERS_ENVIRONMENT
from config.management.base import TurnleafCommand
from engine.agents.launchers import LAUNCHERS


class Command(TurnleafCommand):
    help = "Make every session in the agents' own logs one that resumes without Turnleaf."

    def handle(self, *args: Any, **options: Any) -> str:
        try:
            count = sum(launcher.release(USERS_ENVIRONMENT) for launcher in LAUNCHERS.values() if launcher.release)
        except OSError as problem:
            raise CommandError(f"Cannot rewrite a log: {problem}. Repair that, and run this again.") from None
        return f"Released {count} session{'s' * (count != 1)}." if count else "No session needs Turnleaf to resume."
