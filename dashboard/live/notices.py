"""Carry the engine's change signal from a step's thread to the channel layer, without holding the step up."""

import asyncio
import logging
import threading
import time
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor

from channels.layers import InMemoryChannelLayer, channel_layers

from engine.archive.models import Session

log = logging.getLogger(__name__)

GATHER_SECONDS = 0.05  # a step writes several times, and one notice tells of them all

Changes = dict[int, set[str]]  # the sessions of each user


def group_of(user_id: int) -> str:
    return f"user.{user_id}"


class Courier:
    def __init__(self) -> None:
        self.socket_loop: asyncio.AbstractEventLoop | None = None
        self._changes: Changes = defaultdict(set)
        self._lock = threading.Lock()
        self._own_loop = asyncio.Runner()  # it lasts, and with it the connection to Redis
        self._thread = ThreadPoolExecutor(1, "notices")  # Python lets it finish at exit, so a command's notices leave

    def take(self, session: Session) -> None:
        self._queue(session.user_id, session.name)

    def check_sign_ins(self, user_id: int) -> None:
        """Have a user's open pages find out whether they are still signed in."""
        self._queue(user_id)

    def _queue(self, user_id: int, *names: str) -> None:
        if not self.socket_loop and isinstance(channel_layers["default"], InMemoryChannelLayer):
            return  # no page has been opened
        with self._lock:
            if not self._changes:
                self._thread.submit(self._deliver)
            self._changes[user_id].update(names)

    def _deliver(self) -> None:
        time.sleep(GATHER_SECONDS)
        with self._lock:
            changes, self._changes = self._changes, defaultdict(set)
        if not isinstance(channel_layers["default"], InMemoryChannelLayer):
            self._own_loop.run(_send(changes))
        elif self.socket_loop and self.socket_loop.is_running():  # the in-memory layer works on one loop only
            asyncio.run_coroutine_threadsafe(_send(changes), self.socket_loop)


async def _send(changes: Changes) -> None:
    try:
        for user_id, names in changes.items():
            await channel_layers["default"].group_send(group_of(user_id), {"type": "changed", "sessions": list(names)})
    except Exception as error:
        log.warning("Open pages were not told of a change: %s", error)


courier = Courier()


def notice(session: Session, **_: object) -> None:
    courier.take(session)
