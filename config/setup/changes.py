"""The edits made to one agent's files. They are planned in memory, and recorded in the data folder for `--undo`."""

import codecs
import os
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from itertools import takewhile
from pathlib import Path

import msgspec
from django.conf import settings
from django.core.management import CommandError

from engine.agents import edits
from engine.agents.edits import Edit


class Record(msgspec.Struct):
    edits: list[Edit] = []
    folders: list[str] = []  # that had to be made


@dataclass
class Changes:
    agent: str
    edits: list[Edit] = field(default_factory=list)  # those that change something
    texts: dict[str, str | None] = field(default_factory=dict)  # each file as it will be. None deletes it

    def make(self, wanted: Iterable[Edit]) -> None:
        for edit in wanted:
            with _naming(edit.path):
                for change, text in edits.made(edit, self._text(edit.path)):
                    self.edits.append(change)
                    self.texts[edit.path] = text

    def remove(self, edit: Edit) -> None:
        """Take a setting out, whatever its value. That is not recorded."""
        with _naming(edit.path):
            if (before := self._text(edit.path)) and (text := edits.removed(edit, before)) != before:
                self.texts[edit.path] = text

    def undo(self) -> None:
        for edit in reversed(_record(self.agent).edits):
            with _naming(edit.path):
                if (text := edits.undone(edit, before := self._text(edit.path))) != before:
                    self.edits.append(edit)
                    self.texts[edit.path] = text

    def write_made(self) -> None:
        """Write the record first, so that `--undo` also takes back a set-up that broke off."""
        record = _record(self.agent)
        missing = (takewhile(lambda folder: not folder.exists(), Path(path).parents) for path in self.texts)
        record.edits += self.edits
        record.folders += {str(folder) for folders in missing for folder in folders}
        write(_record_path(self.agent), msgspec.json.encode(record).decode())
        self._write()

    def write_undone(self) -> None:
        self._write()
        for folder in sorted(_record(self.agent).folders, reverse=True):
            with suppress(OSError):  # the agent has put something of its own there
                Path(folder).rmdir()
        _record_path(self.agent).unlink(missing_ok=True)

    def _text(self, path: str) -> str | None:
        if path in self.texts:
            return self.texts[path]
        return Path(path).read_bytes().decode("utf-8-sig") if Path(path).exists() else None

    def _write(self) -> None:
        for name, text in self.texts.items():
            with _naming(name, outcome="`--undo` takes back what was changed"):
                path = Path(name)
                if text is None:
                    path.unlink(missing_ok=True)
                else:
                    had_bom = path.exists() and path.read_bytes().startswith(codecs.BOM_UTF8)
                    write(path, text, "utf-8-sig" if had_bom else "utf-8")


def agents_set_up() -> list[str]:
    return sorted(path.stem for path in (settings.HOME / "setup").glob("*.json"))


def write(path: Path, text: str, encoding: str = "utf-8") -> None:
    """Replace a file in one move. It keeps its mode, a link to it stays a link, and a new one is private."""
    path = path.resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.{os.getpid()}")
    try:
        draft.touch(mode=0o600)
        draft.write_bytes(text.encode(encoding, "surrogateescape"))
        if path.exists():
            shutil.copymode(path, draft)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def _record_path(agent: str) -> Path:
    return settings.HOME / "setup" / f"{agent}.json"


def _record(agent: str) -> Record:
    path = _record_path(agent)
    with _naming(str(path)):
        return msgspec.json.decode(path.read_bytes(), type=Record) if path.exists() else Record()


@contextmanager
def _naming(path: str, outcome: str = "Nothing was changed") -> Iterator[None]:
    try:
        yield
    except (OSError, ValueError) as problem:
        raise CommandError(f"Cannot edit {path}: {problem}. Repair that, and try again. {outcome}.") from None
