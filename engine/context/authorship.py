"""Which lines of a note are a person's, and how that carries through edits and merges.

A person's words are kept as passages: runs of lines that stay together, so that a list or a code block keeps its shape.
"""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from difflib import SequenceMatcher
from itertools import pairwise
from typing import NamedTuple

_FOUND = "\0"  # which no stored text holds
_FENCES = ("```", "~~~")


class Line(NamedTuple):
    text: str
    is_users: bool = False  # never of a blank line


def text_of(lines: Iterable[Line]) -> str:
    return "\n".join(line.text for line in lines)


def appended(text: str, more: str) -> str:
    return text + ("\n" if text and not text.endswith("\n") else "") + more


def attributed(text: str, passages: Iterable[str]) -> list[Line]:
    """Split a text into lines, and mark those of the passages that it holds whole."""
    marks = _with_found_marked(text, passages)[0]
    return [
        Line(line, mark == _FOUND and bool(line.strip())) for line, mark in zip(text.split("\n"), marks, strict=True)
    ]


def with_passages(text: str, passages: Sequence[str]) -> str:
    """Append those of the passages that a text does not hold whole."""
    missing = _with_found_marked(text, passages)[1]
    for passage in passages:
        if missing[passage]:
            missing[passage] -= 1
            text = appended(text, passage)
    return text


def without_passages(text: str, passages: Iterable[str]) -> str:
    marks = _with_found_marked(text, passages)[0]
    return "\n".join(line for line in marks if line != _FOUND)


def _with_found_marked(text: str, passages: Iterable[str]) -> tuple[list[str], Counter[str]]:
    """Return a text's lines, with a mark in place of each that is part of a passage, and the passages that it lacks."""
    rest, missing = f"\n{text}\n", Counter[str]()
    for passage in sorted(passages, key=len, reverse=True):
        before, found, after = rest.partition(f"\n{passage}\n")
        if found:
            rest = before + "\n" + f"{_FOUND}\n" * (passage.count("\n") + 1) + after
        else:
            missing[passage] += 1
    return rest[1:-1].split("\n"), missing


def passages_in(lines: Sequence[Line]) -> tuple[str, ...]:
    """Join the marked lines into passages. The fences around a block go with it, if all of it is marked."""
    marks = ["x" if line.is_users else "-" if line.text.strip() else " " for line in lines]
    fences = [i for i, line in enumerate(lines) if line.text.lstrip().startswith(_FENCES)]
    for start, end in zip(fences[::2], fences[1::2], strict=False):
        if set(marks[start + 1 : end]) - {" "} == {"x"}:
            marks[start] = marks[end] = "x"
    return tuple(text_of(lines[run.start() : run.end()]) for run in re.finditer("x(?: *x)*", "".join(marks)))


def edited(base: Sequence[Line], text: str, by_model: Counter[str]) -> list[Line]:
    """Attribute the lines of a person's edit. A new line is theirs, unless they moved it or `by_model` has it."""
    new = text.split("\n")
    blocks = SequenceMatcher(None, [line.text for line in base], new).get_matching_blocks()
    kept = {j + n: base[i + n] for i, j, size in blocks for n in range(size)}
    spare, lines = (by_model | models_lines(base)) - models_lines(kept.values()), []
    for j, line in enumerate(new):
        lines.append(kept.get(j) or Line(line, bool(line.strip()) and spare[line] < 1))
        spare[line] -= j not in kept
    return lines


def models_lines(lines: Iterable[Line]) -> Counter[str]:
    return Counter(line.text for line in lines if not line.is_users)


class _Change(NamedTuple):
    """Lines that take the place of a range of the base's."""

    start: int
    end: int
    lines: tuple[Line, ...]

    def is_part_of(self, other: "_Change") -> bool:
        """Whether the other change makes this one too, as when a form is sent twice."""
        size, is_inside = len(self.lines), other.start <= self.start and self.end <= other.end
        return is_inside and size > 0 and any(other.lines[i : i + size] == self.lines for i in range(len(other.lines)))


def merged(base: Sequence[Line], one: Sequence[Line], other: Sequence[Line]) -> list[Line] | None:
    """Apply the changes of two texts to the one that both started from. None if they change a line in two ways."""
    if one == other or base in (one, other):
        return list(other if base == one else one)
    lines = _trimmed(base)
    ours, theirs = _changes(lines, _trimmed(one)), _changes(lines, _trimmed(other))
    theirs = [change for change in theirs if change not in ours and not any(map(change.is_part_of, ours))]
    ours = [change for change in ours if not any(map(change.is_part_of, theirs))]
    changes = sorted([*ours, *theirs], key=lambda change: (change.start, change.end))
    if any(later.start < earlier.end for earlier, later in pairwise(changes)):
        return None
    for change in reversed(changes):
        lines[change.start : change.end] = change.lines
    return lines


def _trimmed(lines: Sequence[Line]) -> list[Line]:
    """Drop the empty line that a text's last line break leaves."""
    return list(lines[:-1] if lines and not lines[-1].text else lines)


def _changes(base: list[Line], changed: list[Line]) -> list[_Change]:
    edits = SequenceMatcher(None, base, changed).get_opcodes()
    return [_Change(start, end, tuple(changed[i:j])) for kind, start, end, i, j in edits if kind != "equal"]
