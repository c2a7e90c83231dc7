"""What is known of one model at one upstream: its limits, and the rules that it enforces."""

import re
from functools import lru_cache

from msgspec import Struct


class Traits(Struct, frozen=True):
    """A model's traits. A new field needs no migration, so long as it is hashable and JSON can hold it."""

    window_tokens: int = 0  # as one of the provider's errors stated it
    counts_output: bool = False  # max_tokens counts against the window
    bound_tokens: int = 0  # the window, as bounded by an overflow that gave no number
    bound_refused: int = 0  # the size of the request that was refused then
    bound_until: int = 0  # when the bound lapses, in seconds since the epoch
    ceiling_tokens: int = 0  # the largest request that the account may send
    ceiling_counts_output: bool = False
    ceiling_until: int = 0
    refuses_tools: bool = False  # in a conversation that has none of its own
    refuses_added_tools: bool = False  # beside the agent's own
    refuses_briefing: bool = False
    refuses_reminders: bool = False
    max_images: int | None = None  # in one request
    max_image_size: int = 0  # in characters of base64
    max_image_side: int = 0  # in pixels
    binds_thinking: bool = False  # it takes a thought back only after the very bytes that led to it
    needs_reasoning_field: bool = False  # on every turn with tool calls, even when there was no reasoning
    refuses_thoughts: bool = False  # it takes none back that the agent did not send itself
    thinking_leads: bool = False  # with a thinking budget, a turn has to start with a thought


# A first guess, by a pattern in the model's name. Nothing else in Turnleaf is decided by a name.
BY_NAME: dict[str, dict[str, bool]] = {
    "claude": {"binds_thinking": True},
    r"claude-(?:[a-z]+-)?(?:[1-4]|5(?![-.][1-9]\b))\b": {"binds_thinking": False},  # before 5.1
    "deepseek": {"needs_reasoning_field": True},
}


@lru_cache(maxsize=256)
def guess_traits(model: str) -> Traits:
    """Return what a model's name suggests, before any of its errors is known."""
    rows = (row for pattern, row in BY_NAME.items() if re.search(pattern, model.lower()))
    return Traits(**{name: value for row in rows for name, value in row.items()})
