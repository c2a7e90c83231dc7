"""Sharing a digest's room: among its parts by their claims, and within a part by the weights of its quotations."""

from collections.abc import Iterator, Sequence

from msgspec import Struct

from engine.context.anchor.abridging import Ranking, by_ends
from engine.context.anchor.quoting import Quoter

QUOTED = "> "  # starts each line from a tool or a file, so that none can pass for the user's
INDENT = "  "  # starts the further lines of the model's own texts, for the same reason

_ROUNDS = 3  # each offers the parts what the one before left over
_BISECTIONS = 10
_MIN_TEXT = 24  # fewer characters of a longer text say nothing
_SPARE = 0.01  # of the room: for placeholders that are longer than what they replace


class Quotation(Struct, frozen=True, gc=False):
    """Something that a digest would like to say, and how much it is worth."""

    order: int  # its place under its heading: mostly a seq
    lead: str  # who or what is quoted. It is redacted already, and never cut
    text: str = ""  # as it was archived
    weight: float = 1
    min_chars: int = 120  # of the text: with less, the quotation is left out
    max_chars: int = 2000
    ranking: Ranking = by_ends
    margin: str = ""

    @property
    def length(self) -> int:
        """The characters that the whole text takes."""
        return len(self.text) + len(self.margin) * (self.text.count("\n", 0, self.max_chars) + 1)


class Part:
    """Quotations of one kind. Each gets room in proportion to its weight, and the lightest are left out."""

    def __init__(self, heading: str, share: float, quotations: Sequence[Quotation]) -> None:
        self.heading, self.share, self.quotations = heading, share, quotations
        self.size = 0
        self._bounds = [_bounds(quotation) for quotation in quotations]
        self._sizes = [0] * len(quotations)

    def grow(self, more: int) -> int:
        """Take up to so many more characters, and return how many were taken."""
        before, sizes = self.size, [most for _, _, most in self._bounds]
        if sum(sizes) > before + more:
            sizes = self._fill(before + more) if more >= _MIN_TEXT else self._sizes
        if sum(sizes) > before:
            self._sizes, self.size = sizes, sum(sizes)
        return self.size - before

    def admitted(self) -> Iterator[tuple[Quotation, int]]:
        """Yield the quotations that found room, each with the characters that its text may take."""
        pairs = zip(self.quotations, self._sizes, strict=True)
        return ((quotation, size - len(quotation.lead) - 1) for quotation, size in pairs if size)

    def _fill(self, room: int) -> list[int]:
        """Raise the level, in characters for each unit of weight, as far as the room allows."""
        low, high = 1.0, max(most / weight for weight, _, most in self._bounds)
        for _ in range(_BISECTIONS):
            level = (low * high) ** 0.5
            low, high = (level, high) if sum(self._at(level)) <= room else (low, level)
        sizes = self._at(low)
        room -= sum(sizes)
        for n in sorted(range(len(sizes)), key=lambda n: -self._bounds[n][0]):  # equal weights tie at any level
            if not sizes[n] and (least := self._bounds[n][1]) <= room:
                sizes[n], room = least, room - least
        return sizes if room >= 0 else self._sizes

    def _at(self, level: float) -> list[int]:
        return [
            min(size, most) if (size := int(level * weight)) >= least else 0 for weight, least, most in self._bounds
        ]


def fit(by_claim: Sequence[Part], room: int, quote: Quoter) -> dict[Part, list[tuple[int, str]]]:
    """Let each part in turn take its share of what is left, and write what found room, each with its order."""
    spare = reserve = int(room * _SPARE)
    left = room - spare
    for _ in range(_ROUNDS):
        for part in by_claim:
            left -= part.grow(int(left * part.share))
    for part in by_claim:
        left -= part.grow(left)
    written: dict[Part, list[tuple[int, str]]] = {part: [] for part in by_claim}
    for part in by_claim:
        for quotation, size in part.admitted():
            extra = spare if size >= quotation.length else max(min(spare - reserve, quotation.max_chars - size), 0)
            text = _write(quotation, size + extra, quote)  # what one leaves over, the next may use
            spare += size - len(text)
            written[part].append((quotation.order, (quotation.lead + text).rstrip()))
    return written


def _bounds(quotation: Quotation) -> tuple[float, int, int]:
    """Return a quotation's weight, and the least and the most room that it can use, with its lead and line break."""
    fixed, most = len(quotation.lead) + 1, min(quotation.length, quotation.max_chars)
    return quotation.weight, fixed + min(quotation.min_chars, most), fixed + most


def _write(quotation: Quotation, limit: int, quote: Quoter) -> str:
    if not quotation.text or limit < min(_MIN_TEXT, quotation.length):
        return ""
    return quote.lines(quotation.text, limit, quotation.ranking, quotation.margin).removeprefix(INDENT)
