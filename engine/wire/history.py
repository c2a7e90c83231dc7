"""Reading a request's messages. Only those that differ from the request before are parsed."""

import json
from collections.abc import Sequence
from operator import ne

from msgspec import Raw, Struct
from msgspec.structs import replace

from engine.context.events import Block, Kind, Role
from engine.context.identity import common_prefix_length
from engine.context.message import Message, extend, still_whole
from engine.wire.chat import ROLES
from engine.wire.codec import dumps
from engine.wire.notices import has_notice, without_notices
from engine.wire.protocol import Protocol


class ParsedHistory(Struct, frozen=True, weakref=True):
    protocol: Protocol
    raw_messages: list[Raw]
    messages: list[Message]
    ends: list[int]  # how many raw messages there are up to the end of each message


def read_history(
    protocol: Protocol, raw_messages: Sequence[Raw], earlier: ParsedHistory | None = None
) -> ParsedHistory:
    """Read raw messages, reusing the very objects of an earlier history as far as the bytes are the same."""
    if earlier is None or earlier.protocol is not protocol:
        earlier = ParsedHistory(protocol, [], [], [])
    whole = still_whole(earlier.messages, earlier.ends, common_prefix_length(raw_messages, earlier.raw_messages, ne))
    messages, ends = earlier.messages[:whole], earlier.ends[:whole]
    done = ends[-1] if ends else 0
    fresh = [message.copy() for message in raw_messages[done:]]  # or each would keep its request's whole body alive
    extend(messages, ends, ((_blocks(protocol, raw), 0) for raw in fresh))
    return ParsedHistory(protocol, earlier.raw_messages[:done] + fresh, messages, ends)


def _blocks(protocol: Protocol, raw: Raw, *, is_clean: bool = False) -> list[Block]:
    message = json.loads(bytes(raw))
    blocks = protocol.read(message) or [Block(ROLES.get(message["role"], Role.USER), Kind.TEXT, "")]
    if not is_clean and any(map(has_notice, blocks)):  # the message goes on as the model wrote it
        return _blocks(protocol, Raw(dumps(without_notices(message))), is_clean=True)
    return [replace(block, raw=raw, siblings=len(blocks)) for block in blocks]
