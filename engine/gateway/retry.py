"""Waiting out a passing error once the agent's response has begun, when its own retry would no longer see a status."""

import asyncio
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass

from engine.gateway.exchange import HeaderList

PASSING = (408, 429, 500, 502, 503, 504, 529)
MAX_RETRIES = 3
MAX_SECONDS = 60  # in one response
FIRST_SECONDS = 0.5  # doubled each time, where the provider names no time


@dataclass
class Retries:
    """The waiting that one response has done."""

    retries: int = 0
    seconds: float = 0

    async def waited(self, status: int, came: HeaderList) -> bool:
        """Wait for as long as an error asks, and say whether to send again."""
        headers = {name.decode("latin-1").lower(): value.decode("latin-1") for name, value in came}
        delay = max(_asked_seconds(headers), FIRST_SECONDS * 2**self.retries)
        if status not in PASSING or headers.get("x-should-retry") == "false":
            return False
        if self.retries >= MAX_RETRIES or self.seconds + delay > MAX_SECONDS:
            return False
        self.retries, self.seconds = self.retries + 1, self.seconds + delay
        await asyncio.sleep(delay)
        return True


def _asked_seconds(headers: Mapping[str, str]) -> float:
    for name, unit in (("retry-after-ms", 0.001), ("retry-after", 1)):
        with suppress(KeyError, ValueError):
            return max(0, float(headers[name]) * unit)
    return 0
