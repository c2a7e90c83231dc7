"""The edits made to one agent's files. They are planned in memory, and recorded in the data folder for `--undo`."""

import codecs
import os
import shutil
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from importlib.metadata import version
from itertools import takewhile
from pathlib import Path

import msgspec
from django.conf import settings
from django.core.management import CommandError
from msgspec.structs import replace

from engine.agents import edits
from engine.agents.edits import Edit


class Record(msgspec.Struct):
    """What one set-up did, and how it connected the agent."""

    edits: list[Edit] = []
    folders: list[str] = []  # that had to be made
    gateway: bool = True
    server: str = ""  # a team's
    key: str = ""  # the user's Turnleaf key, which the edits hold too
    made_by: str = ""  # the installation, to whose files the edits point


@dataclass
class Changes:
    agent: str
    edits: list[Edit] = field(default_factory=list)  # those that change something
    undone: list[Edit] = field(default_factory=list)  # the recorded ones that are taken back
    texts: dict[str, str | None] = field(default_factory=dict)  # each file as it will be. None deletes it

    def read(self, path: Path) -> str | None:
        """Return a file's text as it will be, or None if there will be no such file."""
        with _naming(str(path)):
            return self._text(str(path))

    def make(self, wanted: Iterable[Edit]) -> None:
        """Plan edits. A file in which they only restore what was taken back is left alone."""
        for edit in wanted:
            with _naming(edit.path):
                for change, text in edits.made(edit, self._text(edit.path)):
                    self.edits.append(change)
                    self.texts[edit.path] = text
        for path in {edit.path for edit in self.undone}:
            if {edit for edit in self.edits if edit.path == path} == {
                edit for edit in self.undone if edit.path == path
            }:
                del self.texts[path]

    def remove(self, edit: Edit) -> None:
        """Take a setting out, whatever its value. That is not recorded."""
        with _naming(edit.path):
            if (before := self._text(edit.path)) and (text := edits.removed(edit, before)) != before:
                self.texts[edit.path] = text

    def undo(self) -> "Changes":
        """Plan to take back every recorded edit that still stands."""
        for edit in reversed(record_of(self.agent).edits):
            with _naming(edit.path):
                if (text := edits.undone(edit, before := self._text(edit.path))) != before:
                    self.undone.append(edit)
                    self.texts[edit.path] = text
        return self

    def write_made(self, new: Record | None = None) -> None:
        """Write the record first, so that `--undo` also takes back a set-up that broke off.

        With `new`, the edits take the place of the recorded ones, and are not added to them.
        """
        record = record_of(self.agent)
        missing = (takewhile(lambda folder: not folder.exists(), Path(path).parents) for path in self.texts)
        made = [*record.folders, *{str(folder) for folders in missing for folder in folders}]
        self._write_record(replace(record, edits=[*record.edits, *self.edits], folders=made))
        self._write()
        if new:
            self._write_record(replace(new, edits=self.edits, folders=made))

    def changed_since(self) -> list[str]:
        """List the files in which a recorded setting no longer stands. Call this after `undo`."""
        settings_ = [edit for edit in record_of(self.agent).edits if edit.new not in ("", "{}")]  # not what holds them
        return sorted({edit.path for edit in settings_ if edit not in self.undone})

    def write_undone(self) -> None:
        self._write()
        for folder in sorted(record_of(self.agent).folders, reverse=True):
            with suppress(OSError):  # the agent has put something of its own there
                Path(folder).rmdir()
        _record_path(self.agent).unlink(missing_ok=True)

    def _write_record(self, record: Record) -> None:
        write(_record_path(self.agent), msgspec.json.encode(record).decode())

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


def installation() -> str:
    return f"{version('turnleaf')} {sys.executable}"


def set_up_at(agent: str) -> float:
    return _record_path(agent).stat().st_mtime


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


def record_of(agent: str) -> Record:
    path = _record_path(agent)
    with _naming(str(path)):
        return msgspec.json.decode(path.read_bytes(), type=Record) if path.exists() else Record()


@contextmanager
def _naming(path: str, outcome: str = "Nothing was changed") -> Iterator[None]:
    try:
        yield
    except (OSError, ValueError) as problem:
        raise CommandError(f"Cannot edit {path}: {problem}. Repair that, and try again. {outcome}.") from None
