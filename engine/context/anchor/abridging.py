"""Shortening a text by leaving out its least telling lines. What stays is verbatim, and in its order."""

import re
from collections.abc import Callable, Iterator, Sequence
from itertools import accumulate, pairwise

from engine.context.anchor import phrases
from engine.context.anchor.definitions import is_definition

Ranking = Callable[[Sequence[str]], Sequence[float]]  # gives each piece of a text a rank: the lowest stays longest

CHECKBOX = re.compile(r"\s*(?:[-*+]|\d+[.)]) \[([ ~xX✓])\] ")
HEADING = re.compile(r"(?:#{1,6} \S|h[1-6]\. |[A-Z][A-Za-z ]{3,40}:\s*$|[A-Z][A-Z ]{3,40}\s*$)")

_OPEN = (" ", "~")  # in a checkbox
_GAP = "…"
_LONG_LINE = 240  # a longer one is taken sentence by sentence
_MIN_CLIPPED = 60
# A document's ranks are in characters from a section's start. Its last line counts as this much deeper than its first,
_LAST_PLACE = 100
_DETAIL = 1000  # and a repeat or a line of code as this much deeper than prose.
_SECTION_START = 200.0  # the depth of a heading, so that a finished section's comes late too
_KEY_HEADING = re.compile(r"(?i)\W*(?:goals?|description|summary|status|next|remaining|children)\b")
_QUOTATION = re.compile(r"\[\d+\] (?P<user>User)?")
_FENCE = re.compile(r"\s*(?:```|~~~)(\w?)")
_ALNUM = re.compile(r"[^\W_]")
_SPECIFIC = re.compile(r"`[^`\n]+`|\b\w+[_./]\w[\w./]*|\b[a-zA-Z][a-z]+[A-Z]\w+|\b[A-Z]+-?\d+|\b\d{2,}")
_TROUBLE = re.compile(
    r"(?<!\b0 )(?<!no )(?:[Ee]rror|ERROR|[Ff]ail(?:ed|ure)|FAIL|fatal|panic|Exception)\b|not (?:found|available)"
    r"|No such|denied|[Tt]imed out|invalid|Abort|Segmentation|^[\w./-]+\.\w+:\d+:\d+|错误|失败"
)
_TALLY = re.compile(r"(?i)\b\d+ (?:\w+ )?(?:tests?|passed|passing|failed|failures?|errors?|warnings?|issues?)\b")
_MIN_REPEAT = 30  # a shorter line may well stand in two texts
_LAYOUT = re.compile("[├└│→]|->|/\\s*(?:#|$)")


def abridge(text: str, limit: int, ranking: Ranking) -> str:
    """Keep the best-ranked lines that fit, and mark where others are left out, blank ones aside."""
    if len(text) <= limit:
        return text
    pieces = list(_pieces(text))
    ranks = ranking(pieces)
    kept: dict[int, str] = {}
    room = limit - len(_GAP)
    for n in sorted(range(len(pieces)), key=ranks.__getitem__):
        marks = (1 - (n - 1 in kept) - (n + 1 in kept)) * (len(_GAP) + 1)
        if len(pieces[n]) + marks > room:
            if room >= _MIN_CLIPPED or not kept:
                kept[n] = clip(pieces[n].rstrip(), room - marks - 1) + "\n"
            break
        kept[n] = pieces[n]
        room -= len(pieces[n]) + marks
    return "".join(_with_gaps(kept, pieces)).rstrip()[: max(limit, 0)]


def without_repeats(text: str, told: set[str]) -> str:
    """Leave out the lines that were told already, and add the others to those. Nothing, if little is new."""
    lines = text.split("\n")
    if sum(len(line) for line in lines if line.strip() in told) > 0.9 * sum(map(len, lines)):
        return ""
    kept = [_GAP if len(line) > _MIN_REPEAT and line.strip() in told else line for line in lines]
    told.update(map(str.strip, lines))
    return "\n".join(line for line, before in zip(kept, ["", *kept], strict=False) if not line == before == _GAP)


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


def as_code(pieces: Sequence[str]) -> list[float]:
    """Rank a file's definitions first."""
    return [not is_definition(piece) for piece in pieces]


def as_output(pieces: Sequence[str]) -> list[float]:
    """Rank an output's last line first, then the lines that tell of trouble or count something, and then its end."""
    telling = [n for n, piece in enumerate(pieces) if _TROUBLE.search(piece, 0, 200)]
    ranks = [100 + len(pieces) - n + 1000 * (not _ALNUM.search(piece)) for n, piece in enumerate(pieces)]
    for n in [n for n, piece in enumerate(pieces[-40:], max(len(pieces) - 40, 0)) if _TALLY.search(piece)][-2:]:
        ranks[n] = 1
    for rank, n in enumerate(telling[:20]):
        ranks[n] = min(ranks[n], 2 + rank)
        for after in range(n + 1, min(n + 3, len(pieces))):  # these often say where and how
            if len(pieces[after]) < _LONG_LINE:
                ranks[after] = min(ranks[after], 4 + 3 * rank + after - n)
    return [*ranks[:-1], 0]


def has_trouble(output: str) -> bool:
    """Whether the ends of an output look like an error. That makes it worth more room, and is never stated."""
    return bool(_TROUBLE.search(output, 0, 300) or _TROUBLE.search(output, max(len(output) - 500, 0)))


def as_document(pieces: Sequence[str]) -> list[float]:
    """Rank the start of every section before the depths of any, what is open first, and prose before listings."""
    ranks: list[float] = []
    seen: set[str] = set()
    for section in _sections(pieces):
        boxes = [box[1] if (box := CHECKBOX.match(piece)) else "" for piece, _ in section]
        following = next((n for n, box in enumerate(boxes) if box in _OPEN), None)  # the first open item
        is_key = following is not None or not ranks or (section and _KEY_HEADING.match(section[0][0]))
        pace, depth, start = 0.3 if is_key else 10 if any(boxes) else 1, _SECTION_START, len(ranks)
        for n, (piece, fenced) in enumerate(section):
            is_outline = boxes[n] in _OPEN or (fenced and bool(_LAYOUT.search(piece) or is_definition(piece)))
            is_detail = not is_outline and (fenced or (n > 0 and (piece in seen or bool(boxes[n]) or _is_scrap(piece))))
            place = _LAST_PLACE * len(ranks) / len(pieces)
            ranks.append(place + pace * (_SECTION_START if n == following else depth + _DETAIL * is_detail))
            depth += 0 if is_detail else len(piece) / (3 if is_outline else 1)
            seen.add(piece)
        if len(section) > 1 and _is_scrap(section[0][0]):  # a bare heading says nothing without a line under it
            ranks[start] = min(ranks[start + 1 :]) - 0.01
    return ranks


def _is_scrap(piece: str) -> bool:
    return len(piece) < 80 and piece.isascii() and piece.strip(" #*-\n").count(" ") < 2


def as_reply(pieces: Sequence[str]) -> list[float]:
    """Rank lines that add names, figures or reasons first, and both ends: a reply closes with what is left."""
    seen: set[str] = set()
    ranks = []
    for piece, place, depth in zip(pieces, by_ends(pieces), as_document(pieces), strict=True):
        new = set(_SPECIFIC.findall(piece, 0, 400) if depth < _DETAIL else ()) - seen
        seen |= new
        is_frame = HEADING.match(piece) or piece.endswith((":\n", ":**\n"))
        worth = (0.3 if is_frame else 1) * (1 + min(len(new), 3) + 2 * phrases.gives_a_reason(piece))
        ranks.append((150 + min(depth, 3 * place + _DETAIL * (depth >= _DETAIL))) / worth if place else 0)
    return ranks


def as_briefing(pieces: Sequence[str]) -> list[float]:
    """Rank an anchor's own lines: the user's words and the frame, and then the start of every other quotation."""
    ranks, depth, pace = [], 0, 0.0
    for n, piece in enumerate(pieces):
        if quoted := _QUOTATION.match(piece):
            depth, pace = 0, 0.01 if quoted["user"] else 1
        elif piece.startswith(("The present", "Recall: ")):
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
