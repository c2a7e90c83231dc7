"""Shortening a text by leaving out its least telling lines. What stays is verbatim, and in its order."""

import re
from collections.abc import Callable, Collection, Iterator, Sequence
from itertools import accumulate, pairwise

from engine.context.anchor import phrases
from engine.context.anchor.definitions import OUTLINE, is_definition, line_rank

Ranking = Callable[[Sequence[str]], Sequence[float]]  # gives each piece of a text a rank: the lowest stays longest

OPEN_ITEM = re.compile(r"\s*(?:[-*+]|\d+[.)]) \[[ ~]\] ")
DONE_ITEM = re.compile(r"\s*(?:[-*+]|\d+[.)]) \[[xX✓]\] ")
HEADING = re.compile(r"(?:#{1,6} \S|h[1-6]\. |[A-Z][A-Za-z ]{3,40}:\s*$|[A-Z][A-Z ]{3,40}\s*$)")

_GAP = "…"
_LONG_LINE = 240  # a longer one is taken sentence by sentence
_MIN_CLIPPED = 60
# A document's ranks are in characters from a section's start. Its last line counts as this much deeper than its first,
_LAST_PLACE = 200
_DETAIL = 1000  # and a repeat or a line of code as this much deeper than prose.
_QUOTATION = re.compile(r"\[\d+\] (?P<user>User)?")
_FENCE = re.compile(r"\s*(?:```|~~~)(\w?)")
_LAYOUT = re.compile("[├└│→]|->|/\\s*(?:#|$)")


def abridge(text: str, limit: int, ranking: Ranking, *, marked: bool = True) -> str:
    """Keep the best-ranked lines that fit, and mark where others are left out, blank ones aside."""
    if len(text) <= limit:
        return text
    pieces = list(_pieces(text))
    ranks = ranking(pieces)
    kept: dict[int, str] = {}
    room = limit - len(_GAP)
    for n in sorted(range(len(pieces)), key=ranks.__getitem__):
        marks = (1 - (n - 1 in kept) - (n + 1 in kept)) * (len(_GAP) + 1) * marked
        if len(pieces[n]) + marks > room:
            if room >= _MIN_CLIPPED or not kept:
                kept[n] = clip(pieces[n].rstrip(), room - marks - 1) + "\n"
            break
        kept[n] = pieces[n]
        room -= len(pieces[n]) + marks
    lines = _with_gaps(kept, pieces) if marked else (piece for _, piece in sorted(kept.items()))
    return "".join(lines).rstrip()[: max(limit, 0)]


def clip(text: str, limit: int) -> str:
    """Cut text that is already redacted, between words if one ends nearby."""
    if len(text) <= limit:
        return text
    if limit <= 0:
        return ""
    head = text[: limit - 1]
    space = head.rfind(" ", max(len(head) - 15, 1))
    return (head[:space] if space > 0 else head) + _GAP


def from_the_start(pieces: Sequence[str]) -> list[float]:
    return list(range(len(pieces)))


def by_ends(pieces: Sequence[str]) -> list[float]:
    """Rank by the distance from either end, where a text says what it is and what comes of it."""
    offsets = [0, *accumulate(map(len, pieces))]
    return [min(start, 1 + 1.5 * (offsets[-1] - end)) for start, end in pairwise(offsets)]


def as_request(pieces: Sequence[str]) -> list[float]:
    """Rank a person's rules first, and then both ends: pasted text lies in the middle."""
    ranks = zip(pieces, by_ends(pieces), strict=True)
    return [rank / 1e6 - 1 if phrases.is_constraint(piece) else rank for piece, rank in ranks]


def as_code(pieces: Sequence[str], newest: Collection[str] = ()) -> list[float]:
    """Rank a file's outline first, and then the lines that were written last."""
    ranks = ((line_rank(piece), piece.strip() in newest) for piece in pieces)
    return [rank - 0.5 * is_new if rank <= OUTLINE or not is_new else OUTLINE + rank / 10 for rank, is_new in ranks]


def as_document(pieces: Sequence[str]) -> list[float]:
    """Rank the start of every section before the depths of any, open items first, and prose before listings."""
    ranks: list[float] = []
    seen: set[str] = set()
    for section in _sections(pieces):
        is_open = any(OPEN_ITEM.match(piece) for piece, _ in section)
        is_done = not is_open and any(DONE_ITEM.match(piece) for piece, _ in section)
        pace, depth = 0.3 if is_open else 10 if is_done else 1, 0.0
        for piece, fenced in section:
            is_outline = fenced and (is_definition(piece) or bool(_LAYOUT.search(piece)))
            is_detail = piece in seen or (fenced and not is_outline)
            place = _LAST_PLACE * len(ranks) / len(pieces)
            ranks.append(place if OPEN_ITEM.match(piece) else place + pace * (depth + _DETAIL * is_detail))
            depth += len(piece) / (10 if is_detail else 2 if is_outline else 1)
            seen.add(piece)
    return ranks


def as_reply(pieces: Sequence[str]) -> list[float]:
    """Rank as a document, but keep the end too: a reply closes with what is left, or with a question."""
    return [min(pair) for pair in zip(as_document(pieces), (3 * rank for rank in by_ends(pieces)), strict=True)]


def as_briefing(pieces: Sequence[str]) -> list[float]:
    """Rank an anchor's own lines: the user's words and the frame, and then the start of every other quotation."""
    ranks, depth, pace = [], 0, 0.0
    for n, piece in enumerate(pieces):
        if quoted := _QUOTATION.match(piece):
            depth, pace = 0, 0.01 if quoted["user"] else 1
        elif piece.startswith(("What remains", "Recall: ")):
            depth, pace = 0, 0.01
        depth += len(piece)
        ranks.append(pace * (depth + _LAST_PLACE * (1 - n / len(pieces))))
    return ranks


def _pieces(text: str) -> Iterator[str]:
    for line in text.split("\n"):
        if len(line) > _LONG_LINE:
            yield from phrases.sentences(f"{line}\n")
        elif line.strip():
            yield f"{line}\n"


def _sections(pieces: Sequence[str]) -> list[list[tuple[str, bool]]]:
    """Group pieces by heading, each with whether it is inside a code block."""
    sections: list[list[tuple[str, bool]]] = [[]]
    fenced = False
    for piece in pieces:
        if not fenced and HEADING.match(piece):
            sections.append([])
        fence = _FENCE.match(piece)
        sections[-1].append((piece, fenced or bool(fence)))
        if fence:
            fenced = bool(fence[1]) or not fenced  # only one that opens names a language
    return sections


def _with_gaps(kept: dict[int, str], pieces: Sequence[str]) -> Iterator[str]:
    if 0 not in kept:
        yield f"{_GAP} "
    for n, piece in sorted(kept.items()):
        if n + 1 in kept or n + 1 == len(pieces) or piece.endswith(f"{_GAP}\n"):
            yield piece
        else:
            yield f"{piece.rstrip()} {_GAP}\n"
