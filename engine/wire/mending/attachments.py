"""The images and files in a block, whichever protocol spelled them."""

import base64
import json
import re
from collections.abc import Callable, Collection, Iterable
from typing import NamedTuple

from msgspec.structs import replace

from engine.context.events import Block, Event, Kind
from engine.wire import parts
from engine.wire.codec import Json, dumps

FILE_TYPES = ("document", "file", "input_file", "input_audio", "video_url", "audio_url")
_DATA_URL = re.compile(r"data:([^;,]*)[^,]*,")
_PDF_PAGE = re.compile(rb"/Type\s*/Page\b")
_PDF_COUNT = re.compile(rb"/Type\s*/Pages\b[^>]{0,9999}?/Count\s+(\d{1,6})")


class Attachment(NamedTuple):
    event: Event
    position: int  # among the parts of its block
    is_image: bool
    media_type: str
    data: str  # in base64. Empty for a link

    @property
    def content(self) -> bytes:
        try:
            return base64.b64decode(self.data)
        except ValueError:
            return b""

    @property
    def pages(self) -> int:
        """Count a PDF's pages. 0 where they are compressed out of sight."""
        content = self.content
        return max([len(_PDF_PAGE.findall(content)), *map(int, _PDF_COUNT.findall(content))])


def attachments(events: Iterable[Event]) -> list[Attachment]:
    """List the images and files of some events, oldest first."""
    return [
        Attachment(event, position, is_image(part), *payload(part))
        for event in events
        for position, part in enumerate(parts_of(event.block))
        if is_image(part) or part.get("type") in FILE_TYPES
    ]


def parts_of(block: Block) -> list[Json]:
    """List a block's wire parts, where it is more than text."""
    spelled = block.media or (block.text if block.kind is Kind.OTHER else "")
    content = json.loads(spelled) if spelled else []
    return content if isinstance(content, list) else [content]


def is_image(part: Json) -> bool:
    return part.get("type") in (*parts.IMAGE_TYPES, "computer_screenshot")


def payload(part: Json) -> tuple[str, str]:
    """Return the media type and the base64 of a part, however deep it holds them."""
    if isinstance(part.get("data"), str) and part.get("type") != "text":
        return str(part.get("media_type", "")), part["data"]
    for value in part.values():
        if isinstance(value, str) and (url := _DATA_URL.match(value)):
            return url[1], value[url.end() :]
        if isinstance(value, dict) and (found := payload(value))[1]:
            return found
    return "", ""


def with_payload(part: Json, media_type: str, data: str) -> Json:
    """Return a part with other content where `payload` found its own."""
    if isinstance(part.get("data"), str):
        return part | {"media_type": media_type, "data": data}

    def swapped(value: object) -> object:
        if isinstance(value, str) and _DATA_URL.match(value):
            return f"data:{media_type};base64,{data}"
        return with_payload(value, media_type, data) if isinstance(value, dict) else value

    return {name: swapped(value) for name, value in part.items()}


def text_part(beside: Json, text: str) -> Json:
    """Spell a text as the protocol of another part does."""
    return {"type": "input_text" if str(beside.get("type")).startswith("input_") else "text", "text": text}


def holds_one_part(result: Block) -> bool:
    """Whether a result's content is a single object, which has no room for a text beside it."""
    return result.media.startswith(b"{")


def with_parts(result: Block, content: list[Json]) -> Block:
    """Return a tool result with other parts. If all are text it is one string, which every provider takes."""
    read = parts.read_result("", result.call_id, content[0] if holds_one_part(result) else content, b"")
    media = b"" if all(part.get("type") in parts.TEXT_TYPES for part in content) else read.media
    return replace(result, text=read.text, media=media, media_tokens=read.media_tokens, siblings=0)


def with_part(block: Block, part: Json) -> Block:
    """Return an image's block with another image."""
    read = parts.read_part("", block.role, part)
    return replace(block, text=read.text, media=dumps(part), media_tokens=read.media_tokens, siblings=0)


def swapped_parts(block: Block, positions: Collection[int], swap: Callable[[Json], Json]) -> list[Json]:
    return [swap(part) if position in positions else part for position, part in enumerate(parts_of(block))]
