"""The protocols: requests to blocks and back, streams in and out. No Django and no I/O."""

from collections.abc import Mapping

from msgspec import Struct

from engine.wire import chat, messages, responses
from engine.wire.protocol import Protocol

PROTOCOLS: tuple[Protocol, ...] = (chat, messages, responses)


class Route(Struct, frozen=True):
    """What a request's path says of it."""

    protocol: Protocol
    counts_tokens: bool = False  # it asks for the size of a request, and for no reply
    model: str = ""
    streams: bool = False


def route_of(path: str) -> Route | None:
    """Find the protocol that a POST to this path speaks, if Turnleaf manages it."""
    for protocol in PROTOCOLS:
        if match := protocol.PATH.search(path):
            groups = match.groupdict()
            return Route(protocol, bool(groups.get("count")), groups.get("model") or "", bool(groups.get("stream")))
    return None


def protocol_for_errors(path: str, headers: Mapping[str, str]) -> Protocol:
    """Choose the protocol in whose shape a client expects an error, also on a route that is not managed."""
    if route := route_of(path):
        return route.protocol
    return next((protocol for protocol in PROTOCOLS if protocol.OWN_HEADER in headers), PROTOCOLS[0])
