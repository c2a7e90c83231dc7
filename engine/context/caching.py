"""The provider's prompt cache: when it expires, why a call missed it, and how it would have served another size."""

import math
import re
from collections.abc import Iterator, Sequence
from enum import StrEnum

from msgspec import Struct
from msgspec.structs import replace

from engine.context.budget import Budget, Usage

LIFETIME_SECONDS = 300  # the shortest for which providers keep a cache
MIN_MISSED = 2048  # providers cache in blocks, and never the very end
OWN_PROMPT_TOKENS = 900  # Turnleaf's tools and briefing, at most
CHARS_PER_TOKEN = 3.5  # of an anchor
MIN_MARGIN_SECONDS = 600  # a cache counts as expired after twice its lifetime, and at least so long after it
WORTH_ROLLING = 2  # on a cold cache, a window is rolled over if it is more than so many times a fresh one

# The longest that each maker's documentation says it keeps a cache. Other makers promise no end.
_LONGEST_LIFETIMES = ((re.compile("claude"), 3600), (re.compile(r"(?:^|/)(?:gpt-(?!oss)|o\d)"), 86_400))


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


def lifetime(usage: Usage, model: str, before: int) -> int:
    """Return for how many seconds a call's input stays cached, given the same for the call before. 0 if unknown."""
    longest = next((seconds for pattern, seconds in _LONGEST_LIFETIMES if pattern.search(model)), 0)
    if usage.cache_seconds:
        return max(usage.cache_seconds, before if usage.cached else 0)  # what it read keeps its own lifetime
    return longest if usage.written or (usage.cached and not before) else before if longest else 0


def cold_after(seconds: int) -> float:
    """Return the pause after which a cache of this lifetime has surely expired."""
    return seconds + max(seconds, MIN_MARGIN_SECONDS) if seconds else math.inf


def missed_tokens(before: Usage, now: Usage, *, before_missed: bool = False) -> int:
    """Count what a call had billed anew though the one before had cached it. 0 where a provider shows no caching.

    Most providers show no writes, so a call that missed looks like one without a cache. `before_missed` tells which.
    """
    if not (before.cached or before.written or before_missed):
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


def with_rollovers(calls: Sequence[Call], budget: Budget, *, when_cold: bool = False) -> Iterator[tuple[Usage, bool]]:
    """Estimate a logged session's calls with rollovers: each one's usage, and whether a window opens before it.

    Windows open at the budget's forced band, or with `when_cold` only where the cache had surely expired. The history
    grows as it did, and the cache misses where it did. A new window holds the session's first prompt, an anchor and a
    tail of the greatest lengths that they may have, and the cache serves no more of it than of the first call.
    """
    if not calls:
        return
    first, left_out, seconds = calls[0].usage, 0, 0
    tail = 0 if when_cold else round(budget.size * budget.options.rollover.retain_ratio)
    fresh = round(first.input + budget.anchor_chars / CHARS_PER_TOKEN) + tail
    for earlier, call in zip([calls[0], *calls], calls, strict=False):
        before, usage = earlier.usage, call.usage
        if usage.input < before.input:  # the agent has compacted or rewound
            left_out = max(0, min(left_out - (before.input - usage.input), usage.input - fresh))
        size = usage.input - left_out + OWN_PROMPT_TOKENS
        opened = max(fresh, fresh - tail + usage.input - before.input) + OWN_PROMPT_TOKENS
        if when_cold:
            opens = call.time - earlier.time > cold_after(seconds) and size > WORTH_ROLLING * opened
        else:
            opens = size >= budget.forced and size - opened > size // 5
        seconds = lifetime(usage, call.model, seconds)
        if opens:
            left_out += size - opened
            yield resized(usage, opened, min(usage.cached, first.cached)), True
        elif left_out and missed_tokens(before, usage):
            yield resized(usage, size, min(usage.cached, first.input)), False
        else:
            yield resized(usage, size, usage.cached and usage.cached - left_out + OWN_PROMPT_TOKENS), False
