"""Recognising a rate limit that no waiting lifts: one request is above the account's whole allowance."""

import re
from collections.abc import Iterable

from engine.context.errors.error import Ceiling

MIN_CEILING = 2_000  # a smaller allowance counts requests, or leaves no room for a window

# OpenAI, Groq: "Request too large for gpt-4o … on tokens per min (TPM): Limit 30000, Requested 45000"
_RATE = re.compile(
    r"\btokens?(?: per |[_-]per[_-]| ?/ ?)(?:min|hour|day)|\bi?tp[mhd]\b|每分钟.{0,12}token", re.IGNORECASE
)
_OF_OUTPUT = re.compile(r"\botpm\b|\boutput[ _]tokens[ _]per", re.IGNORECASE)
_AMOUNT = r"(\d{1,3}(?:,\d{3}){1,2}|\d{4,9})(?!\d)"
_LIMIT = re.compile(
    rf"(?:\blimit|\bquota|\ballowance|限制|上限)(?:[ :=(为]|\b(?:of|is|[ri]?tp[mhd])\b){{0,6}}{_AMOUNT}"
    rf"|{_AMOUNT} (?:input )?(?:tokens?(?: per | ?/ ?)[mhd]|i?tp[mhd]\b)",
    re.IGNORECASE,
)
_REQUESTED = re.compile(
    rf"(?:\brequested|\brequest(?: size| has| of| needs| requires| is)|\brequired|本次请求)"
    rf"(?:[ :=(~为]|\b(?:tokens|about)\b){{0,6}}{_AMOUNT}",
    re.IGNORECASE,
)


def ceiling_in(statements: Iterable[str]) -> Ceiling | None:
    """Find a ceiling. The error has to give both numbers, since any other rate limit passes by itself."""
    for statement in statements:
        if _RATE.search(statement) and not _OF_OUTPUT.search(statement):
            limit, requested = _amount(_LIMIT, statement), _amount(_REQUESTED, statement)
            if MIN_CEILING <= limit < requested:
                return Ceiling(limit, requested)
    return None


def _amount(pattern: re.Pattern[str], statement: str) -> int:
    found = pattern.search(statement)
    return int(next(filter(None, found.groups())).replace(",", "")) if found else 0
