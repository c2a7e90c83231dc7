"""Responses' own form of compaction.

A request that ends in a trigger is answered with one opaque item, which then stands for the history. Turnleaf's item
holds the anchor, and becomes a user's message again before a provider sees it.
"""

import uuid
from collections.abc import Sequence

from msgspec import Raw

from engine.context.anchor import HEADER
from engine.wire.codec import Json, dumps, object_in

TRIGGER = "compaction_trigger"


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
        item = (object_in(raw) or {}) if HEADER.encode() in raw else {}
        if item.get("type") == "compaction":
            content = [{"type": "input_text", "text": item.get("encrypted_content")}]
            history[i] = Raw(dumps({"type": "message", "role": "user", "content": content}))
