"""Content parts, which the protocols spell almost alike."""

import json
import re
from collections.abc import Sequence
from typing import Any

from msgspec.structs import replace

from engine.context.events import Block, Kind, Role
from engine.context.tokens import count_image
from engine.wire.codec import Json, dumps, dumps_text
from engine.wire.media import IMAGE_TYPES, size_in_header

TEXT_TYPES = ("text", "input_text", "output_text")
FILE_BYTES_PER_TOKEN = 30  # a rough figure for PDFs and audio, until the provider reports
_BASE64 = re.compile(r'[",][A-Za-z0-9+/]{1000}')


def leftovers(protocol: str, fields: Json, *known: str) -> bytes:
    """Pack the fields that a block has no place for, as its `extra`.

    They are filed under their protocol, since a session may change to another.
    """
    rest = {name: value for name, value in fields.items() if name not in known and name != "cache_control"}
    return dumps({protocol: rest}) if rest else b""


def restored(protocol: str, block: Block) -> Json:
    """Unpack the wire fields that `leftovers` and `cache_mark` put by."""
    fields: Json = json.loads(block.extra).get(protocol, {}) if block.extra else {}
    return fields | ({"cache_control": json.loads(block.cache_mark)} if block.cache_mark else {})


def cache_mark(part: Json) -> bytes:
    return dumps(part["cache_control"]) if "cache_control" in part else b""


def unmarked(part: Json) -> Json:
    return {name: value for name, value in part.items() if name != "cache_control"}


def read_content(protocol: str, role: Role, content: str | list[Json] | None) -> list[Block]:
    if isinstance(content, str):
        return [Block(role, Kind.TEXT, content)]
    return [read_part(protocol, role, part) for part in content or []]


def read_part(protocol: str, role: Role, part: Json) -> Block:
    mark = cache_mark(part)
    if part.get("type") in TEXT_TYPES:
        return Block(
            role, Kind.TEXT, text_in(part, "text"), extra=leftovers(protocol, part, "type", "text"), cache_mark=mark
        )
    if part.get("type") in IMAGE_TYPES:
        width, height = size_in_header(part)
        text = f"[image {width}×{height}]" if width > 0 else "[image]"
        media, tokens = dumps(unmarked(part)), count_image(width, height)
        return Block(role, Kind.IMAGE, text, media=media, media_tokens=tokens, cache_mark=mark)
    whole = dumps_text(unmarked(part))
    if _BASE64.search(whole):
        media, tokens = dumps(unmarked(part)), len(whole) // FILE_BYTES_PER_TOKEN
        return Block(role, Kind.OTHER, f"[{part.get('type')}]", media=media, media_tokens=tokens, cache_mark=mark)
    return Block(role, Kind.OTHER, whole, cache_mark=mark)


def write_part(protocol: str, block: Block, text_type: str = "text") -> Json:
    part: Json = (
        {"type": text_type, "text": block.text} if block.kind is Kind.TEXT else json.loads(block.media or block.text)
    )
    return part | restored(protocol, block)


def read_result(protocol: str, call_id: str, content: Any, extra: bytes) -> Block:
    """Read a tool result as one block, however many parts it has."""
    parts = read_content(protocol, Role.TOOL, [content] if isinstance(content, dict) else content)
    text = "\n".join(part.text for part in parts if part.kind is Kind.TEXT or not part.media)
    mark = next((part.cache_mark for part in parts if part.cache_mark), b"")
    result = Block(Role.TOOL, Kind.RESULT, text, call_id, extra=extra, cache_mark=mark)
    if len(parts) <= 1 and all(part.kind is Kind.TEXT for part in parts):
        return result
    media = dumps(content if isinstance(content, dict) else [unmarked(part) for part in content])
    return replace(result, media=media, media_tokens=sum(part.media_tokens for part in parts))


def result_content(block: Block) -> Any:
    return json.loads(block.media) if block.media else block.text


def with_text(result: Block, text: str, text_type: str = "text") -> Block | None:
    """Add a text at the end of a result. None if it holds more than texts and images, which may not be mixed."""
    media = b""
    if result.media:
        content = json.loads(result.media)
        if not isinstance(content, list) or any(part.get("type") not in TEXT_TYPES + IMAGE_TYPES for part in content):
            return None
        media = dumps([*content, {"type": text_type, "text": text}])
    return replace(result, text=f"{result.text}\n\n{text}", media=media, siblings=0)


def briefed(content: str | list[Json] | None, briefing: str, text_type: str = "text") -> str | list[Json]:
    """Add the briefing to a system prompt, in the form that it has."""
    if isinstance(content, list):
        return [*content, {"type": text_type, "text": briefing}]
    return f"{content}\n\n{briefing}" if content else briefing


def marked(content: str | list[Json], mark: Json) -> list[Json]:
    """Put a cache mark on a content's last part."""
    *earlier, last = [{"type": "text", "text": content}] if isinstance(content, str) else content
    return [*earlier, last | {"cache_control": mark}]


def text_in(fields: Json, name: str) -> str:
    value = fields.get(name) or ""
    if not isinstance(value, str):
        raise TypeError(f"{name} is not a string")
    return value


def joined(blocks: Sequence[Block], kind: Kind, between: str = "") -> str:
    return between.join(block.text for block in blocks if block.kind is kind)
