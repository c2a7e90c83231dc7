"""Turnleaf's own token count: tiktoken's once its vocabulary is loaded, an estimate until then."""

import math
from collections.abc import Callable, Iterable, Sized

from engine.context.events import Block, Event
from engine.context.unicode import utf8

SLICE_CHARS = 4096  # tiktoken is quadratic in a long run of one character, and panics on two million spaces
BLOCK_OVERHEAD = 4
ASCII_CHARS_PER_TOKEN = 3.7
PIXELS_PER_TOKEN = 750
MAX_IMAGE_TOKENS = 1600  # providers scale larger images down

_encode: Callable[[str], Sized] | None = None


def use_vocabulary(encode: Callable[[str], Sized] | None) -> None:
    global _encode
    _encode = encode


def has_vocabulary() -> bool:
    return _encode is not None


def count(text: str) -> int:
    if encode := _encode:
        return sum(len(encode(text[at : at + SLICE_CHARS])) for at in range(0, len(text), SLICE_CHARS))
    # Each byte past a character's first adds half a token: one token for a Chinese character, half for Cyrillic.
    extra_bytes = len(utf8(text)) - len(text)
    return math.ceil(len(text) / ASCII_CHARS_PER_TOKEN + extra_bytes / 2)


def count_block(block: Block) -> int:
    return count(block.text) + block.media_tokens + BLOCK_OVERHEAD


def tokens_of(events: Iterable[Event]) -> int:
    return sum(event.tokens for event in events)


def count_image(width: int, height: int) -> int:
    """Count an image by its pixels. One of unknown size counts as the largest."""
    if width <= 0 or height <= 0:
        return MAX_IMAGE_TOKENS
    return min(MAX_IMAGE_TOKENS, math.ceil(width * height / PIXELS_PER_TOKEN))


def fitting(text: str, tokens: int) -> str:
    """Return the longest start of a text that stays within so many tokens, and at least one character."""
    text = text[: max(1, tokens * 6)]
    while len(text) > 1 and (size := count(text)) > tokens:
        text = text[: max(1, int(len(text) * tokens / size * 0.97))]
    return text
