"""The protocols: requests to blocks and back, streams in and out. No Django and no I/O."""

from engine.wire import chat, messages, responses
from engine.wire.protocol import Protocol

PROTOCOLS: tuple[Protocol, ...] = (chat, messages, responses)


def protocol_at(path: str) -> Protocol | None:
    return next((protocol for protocol in PROTOCOLS if path.endswith(protocol.PATH)), None)
