"""A line of Turnleaf's at the start of a reply. The person reads it, and the model never does."""

import re

from msgspec.structs import replace

from engine.context.events import Block, Kind, Role
from engine.wire.codec import FrameSplitter, Json, frame, object_in
from engine.wire.protocol import Protocol
from engine.wire.splice import NOT_UNDERSTOOD

MARK = "⚠️ Turnleaf: "
_LINE = re.compile(rf"(?:\A\s*|(?<=\n)){MARK}[^\n]*\n\n?")  # a later round's text joins an earlier one's


class NoticeWriter:
    """Puts a line before a reply's first text, on its way to the agent. A reply that starts as JSON is left alone."""

    def __init__(self, protocol: Protocol, text: str) -> None:
        self.protocol, self.line = protocol, f"{MARK}{text}\n\n"
        self.done: set[object] = set()  # by type of event, since a stream may repeat its whole text in several

    def add_to(self, body: Json) -> bool:
        """Add the line to an unstreamed reply or to an event, in place. Return whether that changed it."""
        try:
            holder, name = next((h, n) for h, n in self.protocol.reply_texts(body) if h[n].strip())
        except (StopIteration, *NOT_UNDERSTOOD):
            return False
        if not self.done and holder[name].lstrip().startswith(("{", "[")):
            self.line = ""
        is_first = body.get("type") not in self.done
        self.done.add(body.get("type"))
        if is_first:
            text = holder[name].lstrip("\n")  # a gap after an earlier round's text stays before the line
            holder[name] = holder[name].removesuffix(text) + self.line + text
        return is_first and bool(self.line)

    def add_to_frames(self, data: bytes) -> bytes:
        """Add the line to whole frames of a stream."""
        splitter = FrameSplitter()
        events = ((each.raw, object_in(each.data) or {}) for each in [*splitter.feed(data), *splitter.rest()])
        return b"".join(frame(event) if self.add_to(event) else raw for raw, event in events)


def has_notice(block: Block) -> bool:
    return (
        block.role is Role.ASSISTANT
        and block.kind is Kind.TEXT
        and MARK in block.text
        and bool(_LINE.search(block.text))
    )


def without_notice(block: Block) -> Block:
    return replace(block, text=_LINE.sub("", block.text, count=1)) if has_notice(block) else block


def without_notices(value: object) -> object:
    """Take the line out of each text of a message that the agent has resent."""
    if isinstance(value, dict):
        return {name: without_notices(inner) if name in ("content", "text") else inner for name, inner in value.items()}
    if isinstance(value, list):
        return list(map(without_notices, value))
    return _LINE.sub("", value, count=1) if isinstance(value, str) else value
