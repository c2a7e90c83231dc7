"""What a note says on a path, given its versions.

The model's versions follow the tree, so a rewind takes them back. The lines that a person wrote are on every path, and
stay until a person removes them (law 11).
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from difflib import SequenceMatcher
from itertools import count, pairwise
from typing import NamedTuple

from msgspec import Struct

from engine.context.events import Note

MIN_SHARED = 256  # characters. A version that shares fewer with the one before is stored whole


class Version(Struct, frozen=True):
    """One write to a note, as it is stored."""

    name: str
    shared: int  # how many characters it starts with of the version stored before it
    added: str  # the rest of its text
    at: int  # the event after which it was written
    place: int  # it holds on the paths through this event. A person's takes the place of the version that they edited
    time: float
    by_model: bool = True
    user_lines: tuple[str, ...] = ()  # in a person's version, all that are theirs


class NoteHistory(Struct, frozen=True):
    """The versions of one note, oldest first."""

    versions: Sequence[Version]

    def text(self, index: int) -> str:
        """Put together the whole text of a version. Before the first there is none."""
        pieces, wanted = [], None
        for version in reversed(self.versions[: index + 1]):
            if wanted is None or wanted > version.shared:
                pieces.append(version.added if wanted is None else version.added[: wanted - version.shared])
                wanted = version.shared
            if not wanted:
                break
        return "".join(reversed(pieces))

    def shared_with(self, text: str) -> int:
        """Count the characters at the start of a new version that need not be stored again."""
        last = self.text(len(self.versions) - 1)
        differing = (i for i, one, other in zip(count(), last, text, strict=False) if one != other)
        shared = len(last) if text.startswith(last) else next(differing, len(text))
        return shared if shared >= MIN_SHARED else 0

    def user_lines(self, index: int | None = None) -> tuple[str, ...]:
        """List the lines that are a person's now, or were at a version."""
        versions = self.versions[: None if index is None else index + 1]
        return next((version.user_lines for version in reversed(versions) if not version.by_model), ())

    def live_index(self, places: Collection[int]) -> int:
        """Find the version that holds on the path through these events, or -1."""
        holding = ((version.place, i) for i, version in enumerate(self.versions) if version.place in places)
        return max(holding, default=(0, -1))[1]

    def on_path(self, places: Collection[int]) -> Note:
        """Return the note as the model reads it there: the version that holds, with all of a person's lines."""
        index, lines = self.live_index(places), self.user_lines()
        version, text = self.versions[index], self.text(index)
        if withdrawn := _keys(self.user_lines(index)) - _keys(lines):
            text = without_lines(text, withdrawn)
        return Note(version.name, with_lines(text, lines), version.at, version.time, lines)


def histories(versions: Iterable[Version]) -> dict[str, NoteHistory]:
    by_name = defaultdict(list)
    for version in versions:
        by_name[version.name].append(version)
    return {name: NoteHistory(own) for name, own in by_name.items()}


def history_of(name: str, versions: Iterable[Version]) -> NoteHistory:
    return NoteHistory([version for version in versions if version.name == name])


def notes_on(places: Collection[int], versions: Iterable[Version]) -> list[Note]:
    """List the notes that say something on the path through these events."""
    notes = (history.on_path(places) for history in histories(versions).values())
    return [note for note in notes if note.text]


def by_author(notes: Sequence[Note]) -> tuple[list[Note], list[Note]]:
    """Split notes into what the model wrote of them, and what a person did."""
    models = (Note(n.name, without_lines(n.text, n.user_lines), n.at, n.time) for n in notes)
    users = (Note(n.name, "\n".join(n.user_lines), n.at, n.time) for n in notes if n.user_lines)
    return [note for note in models if note.text.strip()], list(users)


def written_by_user(text: str, before: str, theirs: Iterable[str]) -> tuple[str, ...]:
    """List a person's lines in the text that they saved: those that are new, and those that were theirs before."""
    others = _keys(before.split("\n")) - _keys(theirs)
    return tuple(line for line in text.split("\n") if line.strip() and line.strip() not in others)


def with_lines(text: str, lines: Iterable[str]) -> str:
    """Append those of the lines that a text lacks."""
    present = _keys(text.split("\n"))
    missing = "\n".join(line for line in lines if line.strip() not in present)
    return appended(text, missing) if missing else text


def without_lines(text: str, lines: Iterable[str]) -> str:
    unwanted = _keys(lines)
    return "\n".join(line for line in text.split("\n") if line.strip() not in unwanted)


def appended(text: str, more: str) -> str:
    return text + ("\n" if text and not text.endswith("\n") else "") + more


def _keys(lines: Iterable[str]) -> set[str]:
    """Return lines as they are compared: their indentation makes no difference."""
    return {line.strip() for line in lines}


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
