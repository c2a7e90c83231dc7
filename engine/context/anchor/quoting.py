"""The one way by which a session's words enter an anchor: redacted first, cut to length after."""

import re
from collections import Counter
from collections.abc import Collection

from engine.context.anchor.abridging import Ranking, abridge, by_ends, clip
from engine.context.redaction import Placeholders, redact

# Only slices of a long text are redacted. Their far ends may hold half a detail, so this much of them is never shown.
_MARGIN = 200
_MIN_SAMPLE, _SAMPLE_RATIO = 4000, 16  # an abridgement chooses from this much, or so many times its own length
LINE_BREAK = "↵"
_OTHER_BREAK = re.compile("\r\n?|[\x0b\x0c\x85\u2028\u2029]")
_UNPRINTABLE = re.compile(r"\x1b\[[\d;]{0,20}m|[\x00-\x08\x0e-\x1f\x7f\ud800-\udfff]")
_BLANK_LINES = re.compile(r"\n(?:[ \t]*+\n)++")
_NEW_SENTENCE = re.compile(r"[.!?] |[。！？]")


class Quoter:
    """Quotes for one anchor, in which a redacted value has the same placeholder throughout."""

    def __init__(self, secrets: Collection[str] = ()) -> None:
        self._placeholders = Placeholders(secrets)

    def line(self, text: str, limit: int) -> str:
        """Quote the start of a text on one line."""
        size = 2 * limit + 2 * _MARGIN
        flat = " ".join(text[: 4 * size].split())
        if len(flat) <= size and len(text) <= 4 * size:
            return clip(self._redact(flat), limit)
        return clip(self._redact(flat[:size])[:-_MARGIN] + "…", limit)

    def command(self, script: str, limit: int) -> str:
        """Quote the start of a script on one line, as it was typed."""
        size = limit + 2 * _MARGIN
        start = self._redact(script.strip()) if len(script) <= size else self._redact(script[:size])[:-_MARGIN] + "…"
        return clip(start.replace("\n", LINE_BREAK), limit)

    def lines(self, text: str, limit: int, ranking: Ranking = by_ends, margin: str = "") -> str:
        """Quote a text with its line breaks: whole if it fits, or else its best lines. Each starts with `margin`."""
        size = max(_MIN_SAMPLE, _SAMPLE_RATIO * limit)
        if len(text) > size:
            head, tail = text[: size * 3 // 4], text[-size // 4 :]
            sample = f"{self._redact(head)[:-_MARGIN]}…\n…{self._redact(tail)[_MARGIN:]}"
        else:
            sample = self._redact(text)
        sample = _BLANK_LINES.sub("\n", sample).strip() if margin else sample.strip()
        margins = len(margin) * (sample.count("\n") + 1)
        room = limit if len(sample) + margins <= limit else limit * len(sample) // (len(sample) + margins or 1)
        for _ in range(3):  # more lines than foreseen may stay, and their margins take room too
            lines = margin + abridge(sample, room, ranking).replace("\n", f"\n{margin}")
            if len(lines) <= limit:
                break
            room -= len(lines) - limit
        return clip(lines, limit)

    def ending(self, text: str, limit: int) -> str:
        """Quote the last sentences of a text on one line."""
        size = limit + 10 * _MARGIN
        margin = _MARGIN if len(text) > size else 0
        flat = " ".join(self._redact(text[-size:])[margin:].split())
        if len(flat) <= limit:
            return flat
        end = flat[1 - limit :]
        sentence = _NEW_SENTENCE.search(end, 0, limit * 2 // 3)
        return "…" + end[sentence.end() if sentence else end.find(" ", 0, 15) + 1 :]

    def redactions_in(self, text: str) -> Counter[str]:
        """Count the redactions that were not cut off or left out again."""
        return self._placeholders.count_in(text)

    def _redact(self, text: str) -> str:
        return redact(_OTHER_BREAK.sub("\n", _UNPRINTABLE.sub("", text)), self._placeholders)[0]
