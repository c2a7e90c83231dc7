"""Finding, inside one event's text, the exact string or the stretch that matches best."""

import re
from collections import Counter
from collections.abc import Sequence

from engine.search import terms
from engine.search.query import fold
from engine.search.texts import chunk_end, escaped_offset, unescape

SNIPPET_CHARS = 400
_CORE = 240  # the matching words fall within so many characters, and the rest is what surrounds them
_SLICE = 200_000  # characters searched in one call, during which no other thread runs
_ESCAPABLE = re.compile(r"[^a-z0-9 _.,:;()-]")  # what some JSON encoder writes as an escape

Span = tuple[int, int]


def find(text: str, string: str, is_json: bool) -> Span | None:
    """Find where a folded string first stands, as written or behind JSON escapes."""
    start, may_hide = 0, is_json and _ESCAPABLE.search(string)
    while start < len(text):
        end = chunk_end(text, start + _SLICE)
        piece = text[start : end + 12 * len(string)]  # an escaped character takes up to twelve
        if (at := fold(piece).find(string)) >= 0:
            return start + at, start + at + len(string)
        if may_hide and "\\" in piece and (at := fold(unescape(piece)).find(string)) >= 0:
            return start + escaped_offset(piece, at), start + escaped_offset(piece, at + len(string))
        start = end
    return None


def find_all(text: str, strings: Sequence[str], is_json: bool) -> Span | None:
    """Find where the first of some folded strings stands, if the text holds them all."""
    spans = [find(text, string, is_json) for string in strings]
    return spans[0] if all(spans) else None


def densest(text: str, start: int, rarity: dict[int, float], is_json: bool) -> Span:
    """Find the stretch of the chunk at `start` that holds most of the query, counting each term once."""
    chunk = text[start : chunk_end(text, start)]
    found = sorted(place for place in terms.places(unescape(chunk) if is_json else chunk) if place[1] in rarity)
    held: Counter[int] = Counter()
    best, span, left = (0.0, 0), (0, 0), 0
    for at, term in found:
        held[term] += 1
        while at - found[left][0] > _CORE or held[found[left][1]] > 1:
            held[found[left][1]] -= 1
            left += 1
        score = sum(weight for key, weight in rarity.items() if held.get(key)), found[left][0] - at
        if score > best:
            best, span = score, (found[left][0], at + 1)
    if is_json:
        span = escaped_offset(chunk, span[0]), escaped_offset(chunk, span[1])
    return start + span[0], start + span[1]


def around(text: str, span: Span, chars: int = SNIPPET_CHARS) -> tuple[str, int]:
    """Cut the snippet for a match between words, with more after it than before, and return it with its offset."""
    room = max(chars - (span[1] - span[0]), 120)
    start = max(0, min(span[0] - room // 3, len(text) - chars))
    end = min(len(text), start + span[1] - span[0] + room)
    if start:
        lead = text[start - 1 : span[0]]
        start += lead.find("\n") if "\n" in lead else max(lead.find(" ", 0, 30), 0)
    if end < len(text):
        least = max(span[1], end - 30)
        end = cut if (cut := max(text.rfind(" ", least, end + 1), text.rfind("\n", least, end + 1))) > 0 else end
    return text[start:end], start
