"""The provider's prompt cache: why a call missed it, and how it would have served a request of another size."""

from collections.abc import Iterator, Sequence
from enum import StrEnum

from msgspec import Struct
from msgspec.structs import replace

from engine.context.budget import Budget, Usage

LIFETIME_SECONDS = 300  # the shortest for which providers keep a cache
MIN_MISSED = 2048  # providers cache in blocks, and never the very end
OWN_PROMPT_TOKENS = 900  # Turnleaf's tools and briefing, at most
CHARS_PER_TOKEN = 3.5  # of an anchor


class Break(StrEnum):
    """Why the cache did not serve what the call before had sent."""

    MODEL = "model"
    TOOLS = "tools"
    SYSTEM = "system"
    WINDOW = "window"
    IDLE = "idle"
    REWIND = "rewind"
    UNKNOWN = "unknown"


class Call(Struct, frozen=True):
    """What the cache's fate depends on, of one upstream call."""

    usage: Usage
    model: str
    time: float
    window: int = 1
    system_hash: int = 0
    tools_hash: int = 0


def missed_tokens(before: Usage, now: Usage) -> int:
    """Count what a call had billed anew though the one before had cached it. 0 where a provider shows no caching."""
    if not (before.cached or before.written):
        return 0
    shared = min(before.input, now.input)
    return missed if (missed := shared - now.cached) > max(MIN_MISSED, shared // 10) else 0


def cause_of_break(before: Call, now: Call, *, continues: bool) -> Break:
    """Name the cause of a miss. `continues` is whether the later call's history runs through the earlier one's."""
    causes = (
        (before.model != now.model, Break.MODEL),
        (before.window != now.window, Break.WINDOW),
        (before.tools_hash != now.tools_hash, Break.TOOLS),
        (before.system_hash != now.system_hash, Break.SYSTEM),
        (not continues, Break.REWIND),
        (now.time - before.time > LIFETIME_SECONDS, Break.IDLE),
    )
    return next((cause for holds, cause in causes if holds), Break.UNKNOWN)


def resized(usage: Usage, size: int, cached: int) -> Usage:
    """Return a call's usage for an input of another size. What is not read from the cache is written as before."""
    cached = max(0, min(cached, size))
    written = size - cached if usage.written else 0
    long = written if usage.written_for_long else 0
    return replace(usage, input=size, cached=cached, written=written, written_for_long=long, last_round=None)


def with_whole_history(now: Call, before: Call | None, before_whole: int, size: int) -> Usage:
    """Estimate a call's usage had it sent `size` tokens, and the call before `before_whole`, with no rollover."""
    usage = now.usage
    if size <= usage.input:
        return usage
    if before is None or not (usage.cached or before.usage.cached or before.usage.written):
        return resized(usage, size, usage.cached and usage.cached + size - usage.input)
    if before.window != now.window:
        unbroken = cause_of_break(replace(before, window=now.window), now, continues=True) is Break.UNKNOWN
        return resized(usage, size, before_whole if unbroken else usage.cached)
    hit = usage.cached and not missed_tokens(before.usage, usage)
    return resized(usage, size, usage.cached + size - usage.input if hit else usage.cached)


def under_budget(calls: Sequence[Usage], budget: Budget) -> Iterator[tuple[Usage, bool]]:
    """Estimate a logged session's calls under a budget: each one's usage, and whether a window opens before it.

    The history grows as it did, and the cache misses where it did. A new window holds the session's first prompt, an
    anchor and a tail of the greatest lengths that they may have, and the cache serves no more of it than of the
    session's first call.
    """
    tail = budget.size * budget.options.rollover.retain_ratio
    fresh = round(calls[0].input + budget.anchor_chars / CHARS_PER_TOKEN + tail) if calls else 0
    left_out = 0
    for before, usage in zip([None, *calls], calls, strict=False):
        if before and usage.input < before.input:  # the agent has compacted or rewound
            left_out = max(0, min(left_out - (before.input - usage.input), usage.input - fresh))
        size = usage.input - left_out + OWN_PROMPT_TOKENS
        newest = usage.input - before.input if before else usage.input
        opened = max(fresh, fresh - round(tail) + newest) + OWN_PROMPT_TOKENS
        if size >= budget.forced and size - opened > size // 5:
            left_out += size - opened
            yield resized(usage, opened, min(usage.cached, calls[0].cached)), True
        else:
            missed = before is not None and missed_tokens(before, usage)
            hit = usage.cached and usage.cached - left_out + OWN_PROMPT_TOKENS
            yield resized(usage, size, min(usage.cached, calls[0].input) if missed and left_out else hit), False
