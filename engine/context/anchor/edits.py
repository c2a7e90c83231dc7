"""The text that a call put into a file, and the text that it replaced: by an edit tool, a patch or a here-document."""

import re
from collections.abc import Iterable, Iterator
from itertools import zip_longest
from operator import ne

from msgspec import Struct

from engine.context.anchor import shell
from engine.context.anchor.actions import Action
from engine.context.anchor.arguments import Verb, name_words, unescaped
from engine.context.identity import common_prefix_length

_MIN_DISTINCT = 10  # characters: a shorter line may stand anywhere in a file
_MAX_CHARS = 100_000  # of one text
_OLD_KEY = re.compile(r"(?i)old|original|search$|find$")
_NEW_KEY = re.compile(
    r"(?i)new(?!_?(?:path|name))|replace(?:ment)?$|(?:file_|insert_)?text$|contents?$|code(?:_?edit)?$"
)
_BLOCK = re.compile(r"^[<-]{5,9} SEARCH\n(.*?)^={5,9}\n(.*?)(?:^[>+]{5,9} REPLACE|\Z)", re.M | re.S)
_FILE = re.compile(r"\*\*\* (Add|Update|Delete) File: (.+)|\+\+\+ b/(\S+)")


class Edit(Struct, frozen=True, gc=False):
    path: str
    old: str
    new: str
    whole: bool = False  # whether `new` is all of the file

    @property
    def added(self) -> str:
        """Its new text, less the lines at either end that stay as they were."""
        old, new = self.old.split("\n"), self.new.split("\n")
        new = new[common_prefix_length(old, new, ne) :]
        return "\n".join(new[: len(new) - common_prefix_length(old[::-1], new[::-1], ne)]).strip("\n")


def replayed(text: str, edits: Iterable[Edit]) -> str:
    """Apply edits to as much of a file as is known. One whose place is not known is added at the end, after a gap."""
    for edit in edits:
        if edit.whole:
            text = edit.new
        elif edit.old and edit.old in text:
            text = text.replace(edit.old, edit.new, 1)
        else:
            gone = set(edit.old.split("\n")).difference(edit.new.split("\n"))
            kept = (line for line in text.split("\n") if line not in gone or len(line.strip()) < _MIN_DISTINCT)
            text = "\n".join((*kept, "…", edit.new))
    return text


def edits_of(action: Action) -> list[Edit]:
    """List a call's edits, in the order in which they apply."""
    fields = [(key, text[:_MAX_CHARS]) for key, text in action.fields]
    if patches := [text for _, text in fields if "*** Begin Patch" in text or "\n+++ b/" in text]:
        escaped = patches[0].count("\\n") > patches[0].count("\n")  # as a string in a script
        if found := list(_hunks(unescaped(patches[0]) if escaped else patches[0])):
            return found
    if action.verb is Verb.RUN:
        return _redirected(action)
    path = action.subject
    if blocks := [block for key, text in fields if key == "diff" for block in _BLOCK.findall(text)]:
        return [Edit(path, old, new) for old, new in blocks]
    olds, news = ([text for key, text in fields if pattern.match(key)] for pattern in (_OLD_KEY, _NEW_KEY))
    words = name_words(action.tool) | {text for key, text in fields if key == "command"}
    whole = not olds and not words.isdisjoint(("write", "create", "save"))
    return [Edit(path, old, new, whole) for old, new in zip_longest(olds, news, fillvalue="")]


def _hunks(patch: str) -> Iterator[Edit]:
    path, whole = "", False
    old: list[str] = []
    new: list[str] = []
    for line in [*patch.split("\n"), "@@"]:
        if (file := _FILE.match(line)) or line.startswith(("@@", "*** ", "--- a/")):
            if path and old != new:
                yield Edit(path, "\n".join(old), "\n".join(new), whole)
            old, new = [], []
            if file:
                path, whole = (file[2] or file[3]).strip(), file[1] == "Add"
        else:
            old += [line[1:]] if line[:1] in ("-", " ") else []
            new += [line[1:]] if line[:1] in ("+", " ") else []


def _redirected(action: Action) -> list[Edit]:
    script = action.script[:_MAX_CHARS]
    fed = [command for command in action.commands if any(word.startswith("<<") for word in command.words)]
    return [
        Edit(path, "", text, whole=f">> {command.output}" not in script and "-a" not in command.words)
        for command, text in zip(fed, shell.here_documents(script), strict=False)
        if command.words[0] in ("cat", "tee")
        for path, touch in command.files()
        if touch is shell.Touch.CHANGED
    ]
