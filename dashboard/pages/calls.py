"""A tool call's arguments as a person reads them: edits as diffs, and the rest by name."""

import json
from collections.abc import Iterator, Mapping
from difflib import unified_diff
from itertools import groupby, islice

from msgspec import Struct

from dashboard.pages.markup import plain
from engine.wire.codec import object_in

COMPARED_LINES = 400  # comparing takes quadratic time, so a longer edit shows as all removed and all added
CONTEXT_LINES = 3
MAX_ARGUMENTS = 50
PATCH_STARTS = ("*** Begin Patch", "diff --git ", "--- ")
CHANGES = {"+": "added", "-": "removed", "@": "hunk", "*": "hunk"}


class Argument(Struct, frozen=True):
    name: str
    text: str = ""
    diff: list[tuple[str, str]] = []  # runs of lines, each after its kind of change


def arguments_of(call: str, *, whole: bool = False) -> list[Argument]:
    """Read a call's JSON. Any other text is one argument without a name. `whole` keeps an edit's unchanged lines."""
    fields = object_in(call)
    context = COMPARED_LINES if whole else CONTEXT_LINES
    return list(islice(_arguments({"": call} if fields is None else fields, context), MAX_ARGUMENTS))


def _arguments(fields: Mapping[str, object], context: int) -> Iterator[Argument]:
    """Yield a call's arguments, with each edit as a diff.

    Tools differ in their names, but an edit is always a pair such as `old_string` and `new_string`.
    """
    texts = {name: value for name, value in fields.items() if isinstance(value, str)}
    edits = {name: f"new{name[3:]}" for name in texts if name.startswith("old") and f"new{name[3:]}" in texts}
    for name, value in fields.items():
        if name in edits:
            yield Argument("", diff=_runs(_compared(texts[name], texts[edits[name]], context)))
        elif name in edits.values():
            continue
        elif isinstance(value, str) and value.startswith(PATCH_STARTS):
            yield Argument(plain(name), diff=_runs(plain(value).splitlines()))
        elif name == "edits" and isinstance(value, list) and all(isinstance(edit, dict) for edit in value):
            for edit in value:
                yield from _arguments(edit, context)
        else:
            text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, indent=2)
            yield Argument(plain(name), plain(text))


def _compared(old: str, new: str, context: int) -> list[str]:
    before, after = old.splitlines(), new.splitlines()
    if before == after or len(before) + len(after) > COMPARED_LINES:
        return [*(f"-{line}" for line in before), *(f"+{line}" for line in after)]
    lines = islice(unified_diff(before, after, n=context, lineterm=""), 3, None)  # less the headers at its start
    return ["@@" if line.startswith("@@") else line for line in lines]  # their numbers would not be the file's


def _runs(lines: list[str]) -> list[tuple[str, str]]:
    runs = groupby(lines, key=lambda line: CHANGES.get(line[:1], "same"))
    return [(change, plain("\n".join(run)) or " ") for change, run in runs]
