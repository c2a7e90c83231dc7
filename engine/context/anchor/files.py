"""The files that a session changed or read, each under one spelling of its path."""

import posixpath
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator

from msgspec import Struct

from engine.context.anchor.actions import Action
from engine.context.anchor.edits import Edit, edits_of
from engine.context.anchor.shell import Touch
from engine.context.events import Event

_DOCUMENTS = (".md", ".mdx", ".markdown", ".rst", ".txt", ".adoc", ".org")


class File(Struct, frozen=True, gc=False):
    path: str
    touches: list[tuple[Action, Touch]]  # newest first

    @property
    def name(self) -> str:
        return posixpath.basename(self.path)

    @property
    def is_document(self) -> bool:
        return self.path.lower().endswith(_DOCUMENTS)

    @property
    def touch(self) -> Touch:
        return self._last[1]

    @property
    def event(self) -> Event:
        """The newest call that changed or removed it, or else that read it."""
        return self._last[0].call

    @property
    def _last(self) -> tuple[Action, Touch]:
        return next((pair for pair in self.touches if pair[1] is not Touch.READ), self.touches[0])

    def edits(self) -> Iterator[tuple[Event, Edit]]:
        """Yield its edits, newest first, back to the one that wrote it whole."""
        for action, touch in self.touches:
            if touch is Touch.REMOVED:
                return
            for edit in reversed(edits_of(action) if touch is Touch.CHANGED else ()):
                if f"/{self.path}".endswith(f"/{_normal(edit.path).lstrip('/')}"):
                    yield action.call, edit
                    if edit.whole:
                        return


def touched_files(actions: Iterable[Action]) -> list[File]:
    """List each file once, the most recently changed or read first. The actions come newest first too."""
    spelled: defaultdict[str, list[tuple[Action, Touch]]] = defaultdict(list)
    for action in actions:
        for path, touch in dict(action.files).items() if action.files and not action.is_doubtful else ():
            spelled[_normal(path)].append((action, touch))
    whole: defaultdict[str, list[str]] = defaultdict(list)
    for path in filter(posixpath.isabs, spelled):
        whole[posixpath.basename(path)].append(path)
    merged: defaultdict[str, list[tuple[Action, Touch]]] = defaultdict(list)
    for path, touches in spelled.items():
        merged[next((other for other in whole[posixpath.basename(path)] if other.endswith(f"/{path}")), path)] += (
            touches
        )
    files = [File(path, sorted(touches, key=lambda pair: -pair[0].seq)) for path, touches in merged.items()]
    return sorted(files, key=lambda file: -file.event.seq)


def common_root(files: Iterable[File]) -> str:
    """Find the folder whose omission saves the most characters, if any is worth explaining."""
    savings: Counter[str] = Counter()
    for folder, count in Counter(posixpath.dirname(file.path) for file in files if posixpath.isabs(file.path)).items():
        while len(folder) > 12:
            savings[folder] += len(folder) * count
            folder = posixpath.dirname(folder)
    worthwhile = (folder for folder in sorted(savings) if savings[folder] > 2 * len(folder) + 20)
    return max(worthwhile, key=savings.__getitem__, default="")


def _normal(path: str) -> str:
    return posixpath.normpath(path.replace("\\", "/"))
