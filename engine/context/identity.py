"""How an event is recognised when it is resent: by a fingerprint of its content, and by all that came before."""

import json
from collections.abc import Callable, Sequence
from itertools import compress, count
from operator import is_not
from typing import TypeVar

import xxhash

from engine.context.events import Block, Kind
from engine.context.unicode import utf8

T = TypeVar("T")


def hashed(*parts: str | bytes | int) -> int:
    """Hash values to a number that fits a signed 64-bit column. It is never 0, which stands for none."""
    state = xxhash.xxh3_64()
    for part in parts:
        data = part if isinstance(part, bytes) else utf8(str(part))
        state.update(b"%d:" % len(data))
        state.update(data)
    return state.intdigest() >> 1 or 1


def fingerprint(block: Block) -> int:
    """Hash the content of a block outside a reply. A tool result is known by its call, whatever it says."""
    if block.kind is Kind.RESULT:
        return hashed(block.kind, block.call_id)
    return hashed(block.role, block.kind, block.text, block.media)


def reply_fingerprint(blocks: Sequence[Block]) -> int:
    """Hash a whole reply, less its spacing and thoughts, which agents change or drop as they like."""
    said = "".join(squashed(block.text) for block in blocks if block.kind is Kind.TEXT)
    return hashed(said, *(call_fingerprint(block) for block in blocks if block.kind is Kind.CALL))


def call_fingerprint(call: Block) -> int:
    return hashed(*call_signature(call))


def call_signature(call: Block) -> tuple[str, str, str]:
    """Return what identifies a call. Agents tidy arguments, so those count only where the id says too little."""
    return call.call_id, call.name, "" if has_random_id(call) else canonical(call.text)


def has_random_id(call: Block) -> bool:
    """Whether a call's id is its own. Some servers number calls (`call_0`, `functions.bash:3`) in every session."""
    return len(call.call_id) >= 16 and ":" not in call.call_id


def same_content(one: Block, other: Block) -> bool:
    if one.kind is Kind.CALL and one.text != other.text:
        return canonical(one.text) == canonical(other.text)
    return one.text == other.text and one.media == other.media


def canonical(arguments: str) -> str:
    """Spell a call's JSON arguments in one way, whatever their spacing and order."""
    try:
        return json.dumps(json.loads(arguments or "{}"), sort_keys=True)
    except (ValueError, RecursionError):
        return arguments


def squashed(text: str) -> str:
    return "".join(text.split())


def common_prefix_length(one: Sequence[T], other: Sequence[T], differ: Callable[[T, T], object] = is_not) -> int:
    """Count the leading items that are alike: by default, the very same objects. It runs at C speed."""
    return next(compress(count(), map(differ, one, other)), min(len(one), len(other)))
