"""Finds the images and files in a block, whichever protocol spelled them, and measures and shrinks images.

Pillow is loaded only once a provider has refused an image.
"""

import base64
import contextlib
import io
import json
import re
import threading
from typing import TYPE_CHECKING, NamedTuple

import imagesize
from cachetools import LRUCache, cached

from engine.context.events import Block, Kind
from engine.context.identity import hashed
from engine.wire.codec import Json

if TYPE_CHECKING:
    from PIL.Image import Image

IMAGE_TYPES = ("image", "image_url", "input_image")
FILE_TYPES = ("document", "file", "input_file", "input_audio", "video_url", "audio_url")
SHOWN_MEDIA_TYPES = ("image/png", "image/jpeg", "image/gif", "image/webp")  # never SVG, which can hold a script
HEADER_CHARS = 1 << 17  # of base64: enough to get past a JPEG's metadata to its size
READ_FORMATS = ("PNG", "JPEG", "GIF", "WEBP", "BMP", "TIFF")  # none of these runs another program
MAX_PIXELS = 80_000_000  # a larger image would take gigabytes to decode
MIN_SIDE = 64  # nothing can be made out in a smaller one
JPEG_QUALITY = 85
CACHED_CHARS = 32 << 20
_DATA_URL = re.compile(r"data:([^;,]*)[^,]*,")
_PDF_PAGE = re.compile(rb"/Type\s*/Page\b")
_PDF_COUNT = re.compile(rb"/Type\s*/Pages\b[^>]{0,9999}?/Count\s+(\d{1,6})")


class Payload(NamedTuple):
    """The content of an image or a file, as its part declares it."""

    media_type: str = ""
    data: str = ""  # in base64. Empty for a link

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


class Picture(NamedTuple):
    """An image, as Pillow reads it."""

    media_type: str
    width: int
    height: int
    data: str  # in base64


def parts_of(block: Block) -> list[Json]:
    """List a block's wire parts, where it is more than text."""
    spelled = block.media or (block.text if block.kind is Kind.OTHER else "")
    content = json.loads(spelled) if spelled else []
    return content if isinstance(content, list) else [content]


def is_image(part: Json) -> bool:
    return part.get("type") in (*IMAGE_TYPES, "computer_screenshot")


def payload(part: Json) -> Payload:
    """Return the media type and the base64 of a part, however deep it holds them."""
    if isinstance(part.get("data"), str) and part.get("type") != "text":
        return Payload(str(part.get("media_type", "")), part["data"])
    for value in part.values():
        if isinstance(value, str) and (url := _DATA_URL.match(value)):
            return Payload(url[1], value[url.end() :])
        if isinstance(value, dict) and (found := payload(value)).data:
            return found
    return Payload()


def with_payload(part: Json, media_type: str, data: str) -> Json:
    """Return a part with other content where `payload` found its own."""
    if isinstance(part.get("data"), str):
        return part | {"media_type": media_type, "data": data}

    def swapped(value: object) -> object:
        if isinstance(value, str) and _DATA_URL.match(value):
            return f"data:{media_type};base64,{data}"
        return with_payload(value, media_type, data) if isinstance(value, dict) else value

    return {name: swapped(value) for name, value in part.items()}


def images_in(block: Block) -> list[Payload]:
    """List the images that a block carries itself, and that a browser can safely show."""
    images = [payload(part) for part in parts_of(block) if is_image(part)] if block.media_tokens else []
    return [image for image in images if image.data and image.media_type in SHOWN_MEDIA_TYPES]


def size_in_header(part: Json) -> tuple[int, int]:
    """Read an image's width and height from its first bytes alone, which Pillow cannot do for every format.

    They go into the text by which a resent image is recognised, so stored sessions rely on the result staying the same.
    """
    source = part.get("source") or part.get("image_url") or ""
    address = (source.get("data") or source.get("url") or "") if isinstance(source, dict) else source
    data = address[:HEADER_CHARS].rpartition("base64,")[2]
    with contextlib.suppress(Exception):  # a link, or no image at all: the provider is the judge of that
        width, height = imagesize.get(io.BytesIO(base64.b64decode(data[: len(data) // 4 * 4])))
        return int(width), int(height)
    return 0, 0


def measure(data: str, *, decode: bool = False) -> Picture | None:
    """Read an image's true type and size. None if it is no image, or with `decode` if it is not whole."""
    try:
        with _opened(data) as image:
            if decode and image.width * image.height <= MAX_PIXELS:
                image.load()
            return Picture(image.get_format_mimetype() or "", *image.size, data)  # type: ignore[attr-defined]
    except Exception:  # Pillow's decoders raise errors of many kinds
        return None


@cached(
    LRUCache(CACHED_CHARS, getsizeof=lambda picture: len(picture.data) if picture else 1),
    key=lambda data, side, size: hashed(data, side, size),
    lock=threading.Lock(),
)
def shrink(data: str, side: int, size: int) -> Picture | None:
    """Encode an image anew, with at most `side` pixels a side and `size` characters of base64. 0 is no limit.

    The same image always gives the same bytes (law 3). None if it cannot be read, or cannot be made so small.
    """
    from PIL import ImageOps

    try:
        with _opened(data) as original:
            if original.width * original.height > MAX_PIXELS:
                return None
            image = ImageOps.exif_transpose(original).convert("RGBA" if original.has_transparency_data else "RGB")
            formats = ["JPEG"] if original.format == "JPEG" else ["PNG", "JPEG"]
    except Exception:
        return None
    side = min(side or max(image.size), max(image.size))
    while True:
        image.thumbnail((side, side))
        for picture in (_encoded(image, each) for each in formats):
            if not size or len(picture.data) <= size:
                return picture
        side, formats = int(side * min(0.8, (size / len(picture.data)) ** 0.5)), ["JPEG"]
        if side < MIN_SIDE:
            return None


def _opened(data: str) -> "Image":
    from PIL import Image

    return Image.open(io.BytesIO(base64.b64decode(data)), formats=READ_FORMATS)


def _encoded(image: "Image", image_format: str) -> Picture:
    from PIL import Image

    if image_format == "JPEG" and image.mode == "RGBA":
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image).convert("RGB")
    image.save(file := io.BytesIO(), image_format, quality=JPEG_QUALITY)
    return Picture(f"image/{image_format.lower()}", *image.size, base64.b64encode(file.getvalue()).decode())
