"""The pictures inside an archived block, for showing them."""

import json
import re

from msgspec import Struct

from engine.context.events import Block
from engine.wire.codec import Json
from engine.wire.parts import IMAGE_TYPES

_DATA_URL = re.compile(r"data:(image/(?:png|jpeg|gif|webp));base64,")  # never SVG, which can hold a script


class Image(Struct, frozen=True):
    media_type: str
    base64: str


def images_in(block: Block) -> list[Image]:
    """List the images that a block carries itself. One that is only linked to is left out."""
    content = json.loads(block.media) if block.media and block.media_tokens else []
    parts = content if isinstance(content, list) else [content]
    urls = (_url(part) for part in parts if isinstance(part, dict) and part.get("type") in IMAGE_TYPES)
    return [Image(match[1], url[match.end() :]) for url in urls if (match := _DATA_URL.match(url))]


def _url(part: Json) -> str:
    source = part.get("source") or part.get("image_url")
    if not isinstance(source, dict):
        return str(source)
    return str(source.get("url") or f"data:{source.get('media_type')};base64,{source.get('data')}")
