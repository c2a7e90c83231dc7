"""Responses' own form of compaction.

A request that ends in a trigger is answered with one opaque item, which then stands for the history. Turnleaf's item
holds the anchor, and becomes a user's message again before a provider sees it.
"""

import re
import uuid
from collections.abc import Sequence

from msgspec import Raw

from engine.context.events import ANCHOR_HEADER
from engine.wire.codec import Json, dumps, frame, object_in

TRIGGER = "compaction_trigger"
FULL_TOKENS = 2_000_000

_TOTAL = re.compile(rb'"total_tokens":\s*\d+')


def is_asked(history: Sequence[Raw]) -> bool:
    last = bytes(history[-1]) if history else b""
    return TRIGGER.encode() in last and (object_in(last) or {}).get("type") == TRIGGER


def as_compaction_item(answer: Json) -> Json:
    text = answer["output"][0]["content"][0]["text"]
    return answer | {"output": [{"type": "compaction", "id": f"cmp_{uuid.uuid4().hex}", "encrypted_content": text}]}


def expand_compaction_items(history: list[Raw]) -> None:
    for i, raw in enumerate(map(bytes, history)):
        if b'"call_id"' in raw:  # the item stands before the first call
            return
        item = (object_in(raw) or {}) if ANCHOR_HEADER.encode() in raw else {}
        if message := as_message(item):
            history[i] = Raw(message)


def as_message(item: Json) -> bytes | None:
    """Spell an item of Turnleaf's as a message that any provider reads. A provider's own item gives None."""
    text = item.get("encrypted_content")
    if item.get("type") != "compaction" or not isinstance(text, str) or ANCHOR_HEADER not in text:
        return None
    return dumps({"type": "message", "role": "user", "content": [{"type": "input_text", "text": text}]})


def stalling(answer: Json) -> bytes:
    response = answer | {"output": [], "end_turn": False, "usage": answer["usage"] | {"total_tokens": FULL_TOKENS}}
    events = (
        ("response.created", response | {"status": "in_progress", "usage": None}),
        ("response.completed", response),
    )
    return b"".join(
        frame({"type": kind, "response": body, "sequence_number": n}) for n, (kind, body) in enumerate(events)
    )


def as_full(closing: bytes) -> bytes:
    # Only the total, which the agent takes for the window's fill. Its input and output stay true.
    return _TOTAL.sub(b'"total_tokens":%d' % FULL_TOKENS, closing)
