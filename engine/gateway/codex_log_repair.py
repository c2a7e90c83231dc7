"""Taking Turnleaf's compaction items out of an agent's log on this machine, so that it can resume without Turnleaf."""

import asyncio
from collections.abc import Callable
from functools import partial
from urllib.parse import unquote

from cachetools import LRUCache

from engine.agents import identify
from engine.agents.agent import Headers
from engine.archive import incidents
from engine.gateway import access
from engine.step.dispatch import LOGS_HEADER
from engine.wire.request import Request
from engine.wire.splice import NOT_UNDERSTOOD

PAUSES = tuple(0.02 * 1.5**n for n in range(16))  # seconds, in which the agent writes the item down: 26 in all

_met: LRUCache[str, bool] = LRUCache(4096)
_tasks: set[asyncio.Task[None]] = set()


def watch(user_id: int, headers: Headers, request: Request) -> None:
    """Look at a session's log when it is first met, since a fork copies the items, and after each compaction."""
    if not request.protocol.COMPACTION or user_id != access.owner_id():  # another user's logs are elsewhere
        return
    try:
        agent, caller = identify(headers, request)
    except NOT_UNDERSTOOD:  # the step has reported it, and the request goes on (law 7)
        return
    if agent.release and (request.asks_for_compaction or caller.session not in _met):
        _met[caller.session] = True
        release = partial(agent.release, caller.session, unquote(headers.get(LOGS_HEADER, "")))
        _tasks.add(task := asyncio.create_task(_release(release, PAUSES if request.asks_for_compaction else (0,))))
        task.add_done_callback(_tasks.discard)


async def _release(release: Callable[[], bool], pauses: tuple[float, ...]) -> None:
    try:
        for pause in pauses:
            await asyncio.sleep(pause)
            if await asyncio.to_thread(release):
                return
    except (OSError, ValueError) as error:
        incidents.fault("Releasing the agent's log (`turnleaf release` tries again)", error)
