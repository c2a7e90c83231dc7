"""Just enough of the shell to guess which programs a script runs, and which files it names."""

import posixpath
import re
from collections.abc import Iterator
from enum import Enum
from itertools import dropwhile

from msgspec import Struct

_MAX_CHARS = 3000  # characters of a script that are looked at
_HEREDOC = re.compile(r"""(<<-? ?['"]?([A-Za-z_]\w{0,40})['"]?[^\n]*).*?(?:\n\t*\2(?=\n|\Z)|\Z)""", re.S)
_TOKEN = re.compile(r"""#[^\n]*|&&|\|\|?|[;\n]|[\d&]?>>?(?:&\d)?|(?:[^\s;&|>"'\\]+|"(?:\\.|[^"\\])*"?|'[^']*'?|\\.)+""")
_PATH = re.compile(r"(?!-)[\w@~./ +-]*[\w-]\.[A-Za-z]\w{0,7}|[\w./-]*\b(?:Makefile|Dockerfile|\.[a-z]{3,})")
_LEAD = re.compile(r"\w+=.*|sudo|time|env|do|then|else|if|!|\(|\{", re.S)
_READERS = {"cat", "head", "tail", "sed", "nl", "less", "bat", "Get-Content"}
_LOOKERS = (
    _READERS
    | {"ls", "grep", "egrep", "rg", "find", "fd", "tree", "wc", "awk", "sort", "which", "file", "stat", "diff", "jq"}
    | {"cd", "echo", "printf", "for", "while", "done", "fi", "true", "sleep", "export", "set", "pwd", "[", "[[", "}"}
)
_FILE_TOOLS = {"mkdir", "rmdir", "touch", "chmod", "cat", "echo", "printf", "tee", "sed", "mv", "cp", "rm"}
_GIT_LOOKERS = {"status", "diff", "log", "show", "grep", "blame", "ls-files", "rev-parse"}


class Touch(Enum):
    READ = "read"
    CHANGED = "changed"
    REMOVED = "removed"


class Command(Struct, frozen=True, gc=False):
    """One program with its arguments, as they were spelled."""

    words: tuple[str, ...]
    folder: str  # where earlier `cd`s led
    output: str  # the file that it was redirected to

    @property
    def only_looks(self) -> bool:
        program, *rest = self.words
        if program == "git":
            return not _GIT_LOOKERS.isdisjoint(rest[:2])
        return program in _LOOKERS and not self.output and not self.edits_in_place

    @property
    def only_handles_files(self) -> bool:
        return self.words[0] in _FILE_TOOLS or self.words[:2] == ("git", "add")

    @property
    def edits_in_place(self) -> bool:
        return self.words[0] in ("sed", "perl") and any(word.startswith(("-i", "-pi")) for word in self.words)

    @property
    def goal(self) -> tuple[str, ...]:
        """The words that stay the same when it is tried again with other options or another message."""
        words = [word for word in self.words if word[0] not in "-\"'" and not word.isdigit()]
        return tuple(words[:2] if "commit" in words[:2] else words)

    def files(self) -> list[tuple[str, Touch]]:
        """List the files that it names outright, and what it is meant to do to each."""
        program, *words = self.words[1:] if self.words[:2] in (("git", "mv"), ("git", "rm")) else self.words
        pairs = [(self.output, Touch.CHANGED)] if self.output else []
        if program in ("rm", "mv"):
            pairs += [(word, Touch.REMOVED) for word in (words if program == "rm" else words[:-1])]
        if program in ("mv", "cp"):
            pairs += [(word, Touch.CHANGED) for word in words[-1:]]
        elif program in ("touch", "tee") or self.edits_in_place:
            pairs += [(word, Touch.CHANGED) for word in words]
        elif program in _READERS:
            pairs += [(word, Touch.READ) for word in words]
        paths = ((word.strip("\"'"), touch) for word, touch in pairs if len(word) < 300)
        return [(posixpath.join(self.folder, path), touch) for path, touch in paths if _PATH.fullmatch(path)]


def parse(script: str, folder: str) -> list[Command]:
    """List the commands of a script that starts in a folder, without comments, here-documents and `cd`."""
    text = script[:_MAX_CHARS].replace("\\\n", " ")
    commands = []
    for typed, output in _split(_HEREDOC.sub(r"\1", text) if "<<" in text else text):
        words = tuple(dropwhile(_LEAD.fullmatch, typed))
        if len(words) == 2 and words[0] == "cd":
            folder = posixpath.join(folder, words[1].strip("\"'"))
        elif words:
            commands.append(Command(words, folder, output))
    cut_short = len(script) > _MAX_CHARS and len(commands) > 1 and "<<" not in text
    return commands[:-1] if cut_short else commands


def here_documents(script: str) -> list[str]:
    """List the texts that a script feeds to its commands."""
    return [document[0].partition("\n")[2].removesuffix(document[2]) for document in _HEREDOC.finditer(script)]


def _split(text: str) -> Iterator[tuple[list[str], str]]:
    words: list[str] = []
    output, redirect = "", ""
    for token in [*_TOKEN.findall(text), "\n"]:
        if token in ("&&", "||", "|", ";", "\n"):
            yield words, output
            words, output, redirect = [], "", ""
        elif redirect:
            is_output = redirect[0] != "2" and not token.startswith("/dev/")
            output, redirect = token if is_output else output, ""
        elif ">" in token[:2] and token[0] not in "\"'\\":
            redirect = token if token[-1] == ">" else ""
        elif token[0] != "#":
            words.append(token)
