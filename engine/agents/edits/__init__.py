"""Changing one setting in a file of the user's, with every other byte left as it is, so that it can be taken back.

An edit remembers only the setting's earlier spelling, never the file, which may hold a provider's key.
"""

import typing
from collections.abc import Iterator

from msgspec import Struct

from engine.agents.edits import json_file, toml_file, whole_file, yaml_list


class Format(typing.Protocol):
    """A kind of file. Its functions raise `ValueError` for a text that they cannot edit safely."""

    EMPTY: str | None  # how a table is spelled that has to be made before a setting can go into it

    def get(self, text: str, keys: tuple[str, ...]) -> str | None:
        """Return a setting as it is spelled there."""

    def put(self, text: str, keys: tuple[str, ...], spelled: str | None) -> str:
        """Set a setting, or with None remove it."""

    def meaning(self, spelled: str) -> object:
        """Return what stays the same when the agent formats its file anew."""


FORMATS: dict[str, Format] = {"json": json_file, "toml": toml_file, "yaml": yaml_list, "file": whole_file}


class Edit(Struct, frozen=True):
    path: str
    format: str
    keys: tuple[str, ...]  # none for the whole file
    new: str
    old: str | None = None


def made(edit: Edit, text: str | None) -> Iterator[tuple[Edit, str | None]]:
    """Make an edit in a file's text, which is None if there is no file. Yield each change with the text after it."""
    form = FORMATS[edit.format]
    for depth in range(len(edit.keys) + 1) if form.EMPTY else sorted({0, len(edit.keys)}):
        keys = edit.keys[:depth]
        old = _get(form, text, keys)
        if keys == edit.keys:
            new, is_needed = edit.new, not _same(form, old, edit.new)
        else:  # what will hold it. An empty one is noted too, so that it is spelled the same again after an undo
            new = form.EMPTY or ""
            is_needed = not (old or "").strip() or _same(form, old, new)
        if is_needed:
            text = _put(form, text, keys, new)
            yield Edit(edit.path, edit.format, keys, new, old), text


def undone(edit: Edit, text: str | None) -> str | None:
    """Take a change back, unless the setting has been given another value since."""
    form = FORMATS[edit.format]
    now = _get(form, text, edit.keys)
    return _put(form, text, edit.keys, edit.old) if _same(form, now, edit.new) else text


def removed(edit: Edit, text: str) -> str:
    """Take an edit's setting out of a text."""
    form = FORMATS[edit.format]
    return text if form.get(text, edit.keys) is None else form.put(text, edit.keys, None)


def _get(form: Format, text: str | None, keys: tuple[str, ...]) -> str | None:
    return form.get(text, keys) if keys and text is not None else text


def _put(form: Format, text: str | None, keys: tuple[str, ...], spelled: str | None) -> str | None:
    return form.put(text or "", keys, spelled) if keys else spelled


def _same(form: Format, spelled: str | None, other: str) -> bool:
    return spelled is not None and (spelled == other or form.meaning(spelled) == form.meaning(other))
