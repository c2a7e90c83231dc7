"""Reading what a call used. A count that is missing or absurd is 0, so that it never costs the reply."""

from engine.context.budget import Usage
from engine.wire.codec import Json

MAX_TOKENS = 1 << 28  # a larger count is damage
MAX_DOLLARS = 100_000  # and so is a larger cost
ANTHROPIC_INPUTS = ("input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens")
_ROUNDS = ("message", "fallback_message")  # the iterations that the top-level counts include
_RETENTIONS = {"in_memory": 3600, "24h": 86_400}


def tokens_in(counts: object, *names: str) -> int:
    """Add up some counts, of which any may be missing."""
    values = [counts.get(name) for name in names] if isinstance(counts, dict) else []
    return sum(int(n) for n in values if isinstance(n, int | float) and 0 < n < MAX_TOKENS)


def dollars_in(figures: object, name: str) -> float | None:
    value = figures.get(name) if isinstance(figures, dict) else None
    return float(value) if isinstance(value, int | float) and 0 <= value < MAX_DOLLARS else None


def of_messages(counts: object) -> Usage | None:
    """Read Anthropic's usage. A compaction or an advisor is an iteration that the top-level counts leave out."""
    if not isinstance(counts, dict):
        return None
    iterations = [each for each in counts.get("iterations") or [] if isinstance(each, dict)]
    rounds = [each for each in iterations if each.get("type", "message") in _ROUNDS]
    extras = tuple(filter(None, (of_messages(each) for each in iterations if each not in rounds)))
    if not (total := tokens_in(counts, *ANTHROPIC_INPUTS)) and not extras:
        return None
    short, long = (tokens_in(counts.get("cache_creation"), f"ephemeral_{ttl}_input_tokens") for ttl in ("5m", "1h"))
    return Usage(
        input=total,
        output=tokens_in(counts, "output_tokens"),
        cached=tokens_in(counts, "cache_read_input_tokens"),
        written=tokens_in(counts, "cache_creation_input_tokens"),
        written_for_long=long,
        searches=tokens_in(counts.get("server_tool_use"), "web_search_requests"),
        last_round=of_messages(rounds[-1]) if rounds else None,
        tier=_name(counts, "speed"),
        cost=_stated_cost(counts),
        model=_name(rounds[-1] if rounds else counts, "model"),
        extras=extras,
        cache_seconds=3600 if long else 300 if short else 0,
    )


def of_chat(body: Json) -> Usage | None:
    counts = body.get("usage") or {}
    if not (sent := tokens_in(counts, "prompt_tokens")):
        return None
    details = counts.get("prompt_tokens_details")
    cached = tokens_in(counts, "prompt_cache_hit_tokens") or tokens_in(counts, "cached_tokens")
    return Usage(
        input=sent,
        # Some providers count unseen reasoning in the total alone.
        output=max(tokens_in(counts, "completion_tokens"), tokens_in(counts, "total_tokens") - sent),
        cached=tokens_in(details, "cached_tokens") or cached,
        written=tokens_in(details, "cache_write_tokens") or tokens_in(counts, "cache_creation_input_tokens"),
        tier=_name(body, "service_tier"),
        cost=_stated_cost(counts),
    )


def of_responses(body: Json) -> Usage | None:
    counts = body.get("usage") or {}
    if not (sent := tokens_in(counts, "input_tokens")):
        return None
    return Usage(
        input=sent,
        output=tokens_in(counts, "output_tokens"),
        cached=tokens_in(counts.get("input_tokens_details"), "cached_tokens"),
        written=tokens_in(counts.get("input_tokens_details"), "cache_write_tokens"),
        searches=sum(item.get("type") == "web_search_call" for item in body["output"]),
        tier=_name(body, "service_tier"),
        cost=_stated_cost(counts),
        cache_seconds=_RETENTIONS.get(_name(body, "prompt_cache_retention"), 0),
    )


def _stated_cost(counts: Json) -> float | None:
    """Read what a router charged. With the user's own key that is only its fee, and the provider's share is apart."""
    cost = dollars_in(counts, "cost")
    if cost is None or not counts.get("is_byok"):
        return cost
    share = dollars_in(counts.get("cost_details"), "upstream_inference_cost")
    return None if share is None else cost + share


def _name(holder: Json, key: str) -> str:
    return value[:200] if isinstance(value := holder.get(key), str) and value.isprintable() else ""
