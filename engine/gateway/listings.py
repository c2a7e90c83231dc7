"""Asks a server for its models' context size, which for a local model is a setting and in no catalogue."""

import asyncio
from collections.abc import Iterable

from cachetools import LRUCache, TTLCache
from msgspec.structs import replace
from yarl import URL

from engine.archive.crossing import is_private
from engine.gateway.client import FAILURES, Destination, whole_body
from engine.wire.codec import TooLongError, object_in
from engine.wire.listings import MODELS, READERS, Listing, read_listing
from engine.wire.protocol import Protocol

WAIT_SECONDS = 2  # for the whole of one asking
HOSTED = ("openrouter.ai",)  # the hosted providers whose list has sizes

# Each by the server's root.
_paths: LRUCache[URL, str] = LRUCache(256)  # at which a local server has answered
_silent: TTLCache[URL, bool] = TTLCache(256, ttl=600)
_hosted: TTLCache[URL, Listing] = TTLCache(16, ttl=3600)


async def listing_at(destination: Destination, protocol: Protocol) -> Listing | None:
    """Return what a request's server lists. A local one is asked each time, since a model may have been loaded anew."""
    url = destination.url
    root = url.with_path(protocol.PATH.sub("", url.path).removesuffix("/v1"))
    if root in _silent:
        return None
    if is_private(url.host or ""):
        return await _ask(destination, root, dict.fromkeys([_paths[root], *READERS]) if root in _paths else READERS)
    if url.host in HOSTED and root not in _hosted and (listing := await _ask(destination, root, [MODELS])):
        _hosted[root] = listing
    return _hosted.get(root)


async def _ask(destination: Destination, root: URL, paths: Iterable[str]) -> Listing | None:
    """Try some paths in turn, with the agent's own headers. A server that has none of them is left alone a while."""
    is_starting = False
    try:
        async with asyncio.timeout(WAIT_SECONDS):
            for path in paths:
                asking = replace(destination, method="GET", url=root.with_path(root.path.rstrip("/") + path))
                async with asking.send(b"") as response:
                    body = object_in(await whole_body(response)) or {}
                if listing := read_listing(path, body):
                    _paths[root] = path
                    return listing
                is_starting |= response.status == 503
    except (TimeoutError, TooLongError):
        is_starting = root in _paths  # as when it is busy loading a model
    except FAILURES:
        is_starting = True
    if not is_starting:
        _silent[root] = True
    return None
