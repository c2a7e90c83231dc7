"""Take personal details and secrets out of an anchor, and leave what the work needs: paths, hashes, times, code."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator

from engine.context.redaction.companies import companies
from engine.context.redaction.credentials import keys
from engine.context.redaction.personal import emails, id_numbers, phones

# Where two finds start together, the earlier kind names the placeholder.
FINDERS = {"key": keys, "email": emails, "id": id_numbers, "phone": phones, "company": companies}

_Find = tuple[int, int, str]  # its start, its end and its kind

_MASK = "[key]"
_SPACE_ESCAPE = re.compile(r"\\[nrt]")
_UNICODE_ESCAPE = re.compile(r"\\u[0-9a-fA-F]{4}")
_ESCAPED_CHINESE = re.compile(r"\\u(?i:[4-9][0-9a-f]{3}(?:\\u(?:[4-9][0-9a-f]{3}|ff0[89]))++)")
_WIDE = re.compile("[！-～\u3000\u00a0\u202f\u2010-\u2013]")
_NARROW = {code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F)} | str.maketrans(
    "\u3000\u00a0\u202f\u2010\u2011\u2012\u2013", "   ----"
)


class Placeholders:
    """Gives each value a placeholder of its own, and the same one each time: `[email]`, `[email-2]` and so on."""

    def __init__(self, secrets: Collection[str] = ()) -> None:
        self.secrets = secrets  # values that are keys wherever they stand
        self._given: defaultdict[str, dict[str, str]] = defaultdict(dict)

    def of(self, kind: str, value: str) -> str:
        given = self._given[kind]
        return given.setdefault(value, f"[{kind}-{len(given) + 1}]" if given else f"[{kind}]")

    def count_in(self, text: str) -> Counter[str]:
        """Count, by kind, those that a text holds."""
        return +Counter({kind: sum(map(text.count, given.values())) for kind, given in self._given.items()})


def redact(text: str, placeholders: Placeholders | None = None) -> tuple[str, Counter[str]]:
    """Return the text with placeholders such as `[phone]`, and how many of each kind it took."""
    placeholders = placeholders or Placeholders()
    return _replaced(text, [*_known(text, placeholders.secrets), *_finds(text)], placeholders)


def mask_credentials(text: str, secrets: Iterable[str] = ()) -> str:
    """Mask each password, token and key, and these known secrets. Lines, offsets and personal details stay."""
    pieces, done = [], 0
    for start, end in sorted([*keys(_plain(text)), *(find[:2] for find in _known(text, secrets))]):
        if end > (start := max(start, done)):
            lines = (_MASK.ljust(len(line), "*")[: len(line)] for line in text[start:end].split("\n"))
            pieces += [text[done:start], "\n".join(lines)]
            done = end
    return "".join([*pieces, text[done:]])


def _replaced(text: str, finds: Iterable[_Find], placeholders: Placeholders) -> tuple[str, Counter[str]]:
    counts: Counter[str] = Counter()
    pieces, done = [], 0
    for start, end, kind in sorted(finds, key=lambda find: find[0]):
        if start >= done:
            pieces += [text[done:start], placeholders.of(kind, text[start:end])]
            counts[kind] += 1
        done = max(done, end)
    return "".join([*pieces, text[done:]]), counts


def _known(text: str, secrets: Iterable[str]) -> Iterator[_Find]:
    for secret in filter(text.__contains__, secrets):
        yield from ((*found.span(), "key") for found in re.finditer(re.escape(secret), text))


def _finds(text: str) -> Iterator[_Find]:
    plain = _plain(text)
    for kind, finder in FINDERS.items():
        for start, end in finder(plain):
            yield start, end, kind
    # JSON text often spells Chinese in escapes, six characters to one.
    for run in _ESCAPED_CHINESE.finditer(text):
        for start, end in companies(_plain(run[0].encode().decode("unicode_escape"))):
            yield run.start() + 6 * start, run.start() + 6 * end, "company"


def _plain(text: str) -> str:
    """The text at the same length, with full-width forms narrowed and JSON escapes turned into line breaks."""
    text = _UNICODE_ESCAPE.sub("\n" * 6, _SPACE_ESCAPE.sub("\n" * 2, text))
    if "@@ -" in text:  # in a diff, a line's first character is no part of what it says
        text = text.replace("\n+", "\n ")
    return text if text.isascii() else _WIDE.sub(lambda wide: wide[0].translate(_NARROW), text)
