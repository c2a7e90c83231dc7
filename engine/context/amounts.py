"""Amounts of tokens as people type and read them."""

import re
from decimal import Decimal

MIN_BUDGET, MAX_BUDGET = 2_000, 100_000_000
_SIZE = re.compile(r"([0-9]{1,3}(?:[,_][0-9]{3}){1,3}|[0-9]{1,12}(?:\.[0-9]{1,6})?) ?([km]?)(?: tokens)?")
_UNITS = {"": 1, "k": 1_000, "m": 1_000_000}


def parse_budget(text: str) -> int:
    """Read a size as people type it: `120k`, `1.5m` or `120,000`. `off` is 0."""
    typed = text.strip().lower()
    if typed in ("off", "none", "0"):
        return 0
    found = _SIZE.fullmatch(typed)
    tokens = int(Decimal(found[1].replace(",", "")) * _UNITS[found[2]]) if found else 0
    if not MIN_BUDGET <= tokens <= MAX_BUDGET:
        raise ValueError(
            f"{text[:40]!r} is no budget. Give {MIN_BUDGET:,} to {MAX_BUDGET:,} tokens, such as 120k, or off."
        )
    return tokens


def about(tokens: int) -> str:
    """Round a count of tokens for a person to read."""
    if tokens < 1000:
        return f"~{tokens}"
    return f"~{tokens / 1000:.1f}k" if tokens < 10_000 else f"~{tokens / 1000:.0f}k"
