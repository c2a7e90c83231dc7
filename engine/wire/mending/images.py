"""Measuring and shrinking images. Pillow is loaded only here, and only once a provider has refused one."""

import base64
import io
import threading
from typing import TYPE_CHECKING, NamedTuple

from cachetools import LRUCache, cached

from engine.context.identity import hashed

if TYPE_CHECKING:
    from PIL.Image import Image

READ_FORMATS = ("PNG", "JPEG", "GIF", "WEBP", "BMP", "TIFF")  # none of these runs another program
MAX_PIXELS = 80_000_000  # a larger image would take gigabytes to decode
MIN_SIDE = 64  # nothing can be made out in a smaller one
JPEG_QUALITY = 85
CACHED_CHARS = 32 << 20


class Picture(NamedTuple):
    media_type: str
    width: int
    height: int
    data: str  # in base64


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
