"""Small changes to a request that leave its history as it is."""

import json

from msgspec import Raw

from engine.context.events import Kind
from engine.context.traits import Traits
from engine.wire.codec import Json, dumps
from engine.wire.request import Request, raw_fields

MIN_THINKING_BUDGET = 1024


def output_limited(request: Request, tokens: int) -> Json:
    """Return the fields that hold a reply to so many tokens. A thinking budget has to stay below that."""
    changes: Json = {name: tokens for name in request.protocol.OUTPUT_LIMITS if request.get(name)}
    thinking = request.get("thinking")
    if isinstance(thinking, dict) and isinstance(budget := thinking.get("budget_tokens"), int) and budget >= tokens:
        changes["thinking"] = thinking | {"budget_tokens": max(MIN_THINKING_BUDGET, tokens // 2)}
    return raw_fields(changes)


def has_thinking_budget(request: Request) -> bool:
    return isinstance(thinking := request.get("thinking"), dict) and "budget_tokens" in thinking


def thinking_paused(request: Request) -> Json:
    """Return the fields that switch budgeted thinking off, for a turn that has lost the thought it began with."""
    return raw_fields({"thinking": {"type": "disabled"}}) if has_thinking_budget(request) else {}


def without_bound_thinking(request: Request, traits: Traits) -> Json:
    """Return the history less the thoughts that were bound to a window, which the whole history would not match."""
    if not traits.binds_thinking:
        return {}
    messages = (_without_thoughts(request, message, traits) for message in request.messages)
    return {request.protocol.HISTORY: [*request.lead, *filter(None, messages)]}


def _without_thoughts(request: Request, raw: Raw, traits: Traits) -> Raw | None:
    message = json.loads(bytes(raw))
    blocks = request.protocol.read(message)
    rest = [block for block in blocks if block.kind is not Kind.THOUGHT]
    if len(rest) == len(blocks):
        return raw
    return Raw(dumps(request.protocol.write(rest, message, traits))) if rest else None
