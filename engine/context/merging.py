"""A three-way merge by lines, for a note that changed while a person was editing it."""

from difflib import SequenceMatcher
from itertools import pairwise
from typing import NamedTuple


class Change(NamedTuple):
    """Lines that take the place of a range of the base's."""

    start: int
    end: int
    lines: tuple[str, ...]


def merged(base: str, one: str, other: str) -> str | None:
    """Apply the changes of two texts to the one that both started from. None if they change a line in two ways."""
    if one == other or base in (one, other):
        return other if base == one else one
    lines = _lines(base)
    both = dict.fromkeys([*_changes(lines, _lines(one)), *_changes(lines, _lines(other))])
    changes = sorted(both, key=lambda change: (change.start, change.end))
    if any(later.start < earlier.end for earlier, later in pairwise(changes)):
        return None
    for change in reversed(changes):
        lines[change.start : change.end] = change.lines
    return "\n".join(lines)


def _lines(text: str) -> list[str]:
    return text.removesuffix("\n").split("\n") if text else []


def _changes(base: list[str], edited: list[str]) -> list[Change]:
    edits = SequenceMatcher(None, base, edited).get_opcodes()
    return [Change(start, end, tuple(edited[i:j])) for kind, start, end, i, j in edits if kind != "equal"]
