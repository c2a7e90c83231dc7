"""What a note says on a path, given its versions, and what a person's edit or restoring makes of it.

The model's versions follow the tree, so a rewind takes them back. What a person wrote is on every path, and stays until
a person removes it (law 11). Pins are the passages of a note that only a person writes.
"""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import count

from msgspec import Struct

from engine.context.authorship import (
    Line,
    attributed,
    edited,
    merged,
    models_lines,
    passages_in,
    text_of,
    with_passages,
    without_passages,
)
from engine.context.events import Note

PINS = ""  # the name of the note that holds them, which the model cannot give
MIN_SHARED = 256  # characters. A version that shares fewer with the one before is stored whole
RECENT_VERSIONS = 20  # an edit that does not name its base is taken to have begun from one of these


class Version(Struct, frozen=True):
    """One write to a note, as it is stored."""

    name: str
    shared: int  # how many characters it starts with of the version stored before it
    added: str  # the rest of its text
    at: int  # the event after which it was written
    place: int  # it holds on the paths through this event. A person's takes the place of the version that they edited
    time: float
    by_model: bool = True
    user_lines: tuple[str, ...] = ()  # in a person's version, all the passages that are theirs
    origin: str = ""  # the session that it came from, if that is not the note's own
    providers: tuple[str, ...] = ()  # those of that session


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

    def texts(self) -> Iterator[tuple[Version, str]]:
        """Yield each version with its whole text."""
        text = ""
        for version in self.versions:
            yield version, (text := text[: version.shared] + version.added)

    def user_lines(self, index: int | None = None) -> tuple[str, ...]:
        """List the passages that are a person's now, or were at a version."""
        versions = self.versions[: None if index is None else index + 1]
        return next((version.user_lines for version in reversed(versions) if not version.by_model), ())

    def live_index(self, places: Collection[int]) -> int:
        """Find the version that holds on the path through these events, or -1."""
        holding = ((version.place, i) for i, version in enumerate(self.versions) if version.place in places)
        return max(holding, default=(0, -1))[1]

    def read(self, index: int, passages: Sequence[str]) -> str:
        """Return a version's text with these passages of a person's, in place of those of its own time."""
        withdrawn = Counter(self.user_lines(index)) - Counter(passages)
        return with_passages(without_passages(self.text(index), withdrawn.elements()), passages)

    def on_path(self, places: Collection[int]) -> Note:
        """Return the note as the model reads it there: the version that holds, with all that is a person's."""
        index, passages = self.live_index(places), self.user_lines()
        version = self.versions[index]
        return Note(version.name, self.read(index, passages), version.at, version.time, passages)

    def lines_on(self, places: Collection[int]) -> list[Line]:
        return attributed(self.read(self.live_index(places), self.user_lines()), self.user_lines())

    def first_writers(self) -> dict[str, Version]:
        """Find, for each line that a model has written, the version in which it first did."""
        writers: dict[str, Version] = {}
        for version, text in self.texts():
            if version.by_model:
                for line in text[text.rfind("\n", 0, version.shared) + 1 :].split("\n"):
                    writers.setdefault(line, version)
        return writers

    def after_edit(self, places: Collection[int], text: str, base: str | None, seen: str | None) -> list[Line] | None:
        """Merge a person's text into the note as it is now. None if both change the same lines.

        `base` is the text that the person began from. After a conflict, `seen` is the one that they were then shown,
        and have chosen their own over. What a person wrote in that one stays all the same.
        """
        now = self.lines_on(places)
        if base is None:
            return edited(now, text, self._recently_by_model())
        began = self._as_of(base, now)
        if seen is None:
            return _with_removals(merged(began, now, mine := edited(began, text, Counter())), began, now, mine)
        shown, known = self._as_of(seen, now), {line for line in began if line.is_users}
        mine = edited(began, text, models_lines(shown))
        others = passages_in([Line(line.text, line.is_users and line not in known) for line in shown])
        text = with_passages(text, others)
        return merged(shown, now, attributed(text, _without_parts([*passages_in(mine), *others])))

    def after_restoring(self, places: Collection[int], index: int, base: str | None) -> list[Line] | None:
        """Bring a version back as it was read. What is a person's now stays, and so does what came since `base`."""
        now, passages = self.lines_on(places), _without_parts([*self.user_lines(index), *self.user_lines()])
        began = now if base is None else self._as_of(base, now)
        return merged(began, now, attributed(self.read(index, passages), passages))

    def _as_of(self, text: str, now: list[Line]) -> list[Line]:
        """Attribute the lines of a text that the note once had."""
        if text == text_of(now):
            return now
        ever = Counter[str]()
        for version in self.versions:
            ever |= Counter(version.user_lines)
        return attributed(text, ever.elements())

    def _recently_by_model(self) -> Counter[str]:
        lines = Counter[str]()
        for index in range(len(self.versions))[-RECENT_VERSIONS:]:
            lines |= models_lines(attributed(self.text(index), self.user_lines(index)))
        return lines


def _with_removals(result: list[Line] | None, base: list[Line], now: list[Line], mine: list[Line]) -> list[Line] | None:
    """Take out the lines that a person removed of their own, which a merge keeps if the model has moved them."""
    gone = {line for line in set(base) - set(mine) if line.is_users and now.count(line) <= base.count(line)}
    return result and [line for line in result if line not in gone]


def _without_parts(passages: Iterable[str]) -> list[str]:
    """Leave out the passages that are the same as another, or part of one."""
    distinct = list(dict.fromkeys(passages))
    return [one for one in distinct if not any(one != other and f"\n{one}\n" in f"\n{other}\n" for other in distinct)]


def shared_start(last: str, text: str) -> int:
    """Count the characters at the start of a new version that need not be stored again."""
    differing = (i for i, one, other in zip(count(), last, text, strict=False) if one != other)
    shared = len(last) if text.startswith(last) else next(differing, len(text))
    return shared if shared >= MIN_SHARED else 0


def histories(versions: Iterable[Version]) -> dict[str, NoteHistory]:
    """Group the versions of notes by their names. The pins are left out."""
    by_name = defaultdict(list)
    for version in versions:
        by_name[version.name].append(version)
    return {name: NoteHistory(own) for name, own in by_name.items() if name != PINS}


def history_of(name: str, versions: Iterable[Version]) -> NoteHistory:
    return NoteHistory([version for version in versions if version.name == name])


def notes_on(places: Collection[int], versions: Iterable[Version]) -> list[Note]:
    """List the notes that say something on the path through these events."""
    notes = (history.on_path(places) for history in histories(versions).values())
    return [note for note in notes if note.text]


def pins_in(versions: Iterable[Version]) -> tuple[str, ...]:
    return history_of(PINS, versions).user_lines()


def by_the_model(notes: Iterable[Note]) -> list[Note]:
    """Leave out of notes what a person wrote."""
    models = (Note(n.name, without_passages(n.text, n.user_lines), n.at, n.time) for n in notes)
    return [note for note in models if note.text.strip()]
