"""Reads the counts, bytes and pixels that an error states about a block. Tokens are read in terms.py."""

import re

OVER = (
    r"exceed|too (?:large|big|long|many|much|wide|high)|(?:larg|great|bigg|long|small)er than"
    r"|(?:more|less) than|maximum|\bmax\b|at most|up to|limit|\bover\b|>|超过|超出|过大|过多|过长|最多|上限"
)
_NUMBER = r"(?<![\w.-])(?P<number>\d{1,3}(?:,\d{3})+|\d{1,12}(?:\.\d+)?) ?(?P<unit>[kmg](?=i?b\b))?(?![\d-])"
_FIGURE = re.compile(_NUMBER, re.IGNORECASE | re.ASCII)
_LIMIT = re.compile(rf"(?:{OVER}|allowed|below|under)[^\d\n]{{0,40}}{_NUMBER}", re.IGNORECASE | re.ASCII)
_COMPARED = re.compile(rf" > ?{_NUMBER}", re.IGNORECASE | re.ASCII)
_NO_FIGURE = re.compile(
    r"\[\d+\]|line \d+ column \d+|\(char \d+\)|(?:code|status|http|error)\W{0,3}[45]\d\d\b|<\d+>|^[45]\d\d\b"
    r"|request.?id\W+\S+|https?://\S+|image \d+\b(?= failed|:)",
    re.IGNORECASE | re.MULTILINE,
)
_UNITS = {"": 1, "k": 1 << 10, "m": 1 << 20, "g": 1 << 30}


def figures_in(text: str) -> list[int]:
    """List the numbers in a text, other than statuses, positions and ids. Megabytes and the like become bytes."""
    return [_value(match) for match in _FIGURE.finditer(_NO_FIGURE.sub(" ", text))]


def limit_in(text: str, least: int, most: int) -> int | None:
    """Find a limit in a range: the least figure that is worded as one, or else the least of all."""
    text = _NO_FIGURE.sub(" ", text)
    if compared := _COMPARED.search(text):
        return _value(compared) if least <= _value(compared) <= most else None
    for figures in (map(_value, _LIMIT.finditer(text)), figures_in(text)):
        if plausible := [figure for figure in figures if least <= figure <= most]:
            return min(plausible)
    return None


def _value(figure: re.Match[str]) -> int:
    return int(float(figure["number"].replace(",", "")) * _UNITS[(figure["unit"] or "").lower()])
