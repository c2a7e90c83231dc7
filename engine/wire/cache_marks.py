"""Keeping a prompt cache in reach through rounds that the agent never sees, and so never marks.

A provider that caches by marks looks for a known prefix only so many blocks before each: Anthropic, 20.
"""

import json

from msgspec import Raw

from engine.wire import parts
from engine.wire.codec import Json, dumps
from engine.wire.request import Request

MARK = b'"cache_control"'
MAX_MARKS = 4


def with_mark_at_end(request: Request, messages: list[Raw]) -> list[Raw]:
    """Move the agent's last cache mark to the end of the messages, which are a round longer than those sent before.

    Where a mark is to spare, another goes where that request ended, since one round may be longer than the reach.
    """
    messages = list(messages)
    if not (mark := _take_last_mark(messages)):
        return messages
    ends = [len(messages) - 1]
    used = sum(bytes(message).count(MARK) for message in messages) + request.prompt_bytes.count(MARK)
    if used + ("cache_control" in request.fields) + 2 <= MAX_MARKS:
        reply = next((i for i in reversed(range(len(messages))) if _read(messages[i]).get("role") == "assistant"), 0)
        ends += [reply - 1] if reply else []
    for end in ends:
        if (message := _read(messages[end])).get("content"):
            messages[end] = Raw(dumps(message | {"content": parts.marked(message["content"], mark)}))
    return messages


def _take_last_mark(messages: list[Raw]) -> Json | None:
    """Remove the last mark from the messages, and return it."""
    for i in (i for i in reversed(range(len(messages))) if MARK in bytes(messages[i])):
        message = _read(messages[i])
        content = message.get("content")
        for part in reversed(content) if isinstance(content, list) else ():
            holders = [part, *reversed(part["content"])] if isinstance(part.get("content"), list) else [part]
            if mark := next((each.pop("cache_control") for each in holders if each.get("cache_control")), None):
                messages[i] = Raw(dumps(message))
                return dict(mark)
    return None


def _read(message: Raw) -> Json:
    return dict(json.loads(bytes(message)))
