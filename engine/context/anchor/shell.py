"""Just enough of the shell to tell what a command line ran, and which files it read or changed."""

import posixpath
import re
from collections.abc import Iterator
from enum import Enum
from itertools import pairwise, takewhile

from msgspec import Struct

_MAX_CHARS = 3000  # characters of a script that are looked at
_MESSAGE = re.compile(r"""\$\(cat <<-?['"]?(\w{1,40})['"]?\n(.*?)(?:\n\1\s*\)|\Z)""", re.S)
_HEREDOC = re.compile(r"""(<<-? ?['"]?([A-Za-z_]\w{0,40})['"]?[^\n]*).*?(?:\n\t*\2(?=\n|\Z)|\Z)""", re.S)
_TOKEN = re.compile(r"""#[^\n]*|&&|\|\|?|[;\n]|[\d&]?>>?(?:&\d)?|(?:[^\s;&|>"'\\]+|"(?:\\.|[^"\\])*"?|'[^']*'?|\\.)+""")
_PATH = re.compile(r"(?!-)[\w@~./ +-]*[\w-]\.[A-Za-z]\w{0,7}|[\w./-]*\b(?:Makefile|Dockerfile|\.[a-z]{3,})")
_MESSAGE_FLAG = re.compile(r"-[a-z]*m|--message")
_LEAD = re.compile(r"\w+=.*|sudo|time|env|do|then|else|if|!|\(|\{", re.S)
_CHECK = re.compile(
    r"(?<![\w/.-])(?:\w*(?:test|lint|check|spec|unit)s?|build|compile|verify|validate|vet|clippy|credo|dialyzer|ruff|mypy"
    r"|pyright|flake8|rubocop|phpstan|tsc|tsgo|jest|mocha|tox|nox|make|ninja|mvnw?|gradlew?|bazel|g?cc|g\+\+|clang)(?![\w/])"
    r"|^\./(?:gradlew|mvnw|\S*(?:test|check|build))"
)

_READERS = {"cat", "head", "tail", "sed", "nl", "less", "bat", "Get-Content"}
_LOOKERS = (
    _READERS
    | {"ls", "grep", "egrep", "rg", "find", "fd", "tree", "wc", "awk", "sort", "which", "file", "stat", "diff", "jq"}
    | {"cd", "echo", "printf", "for", "while", "done", "fi", "true", "sleep", "export", "set", "pwd", "[", "[[", "}"}
)
_CHORES = {"mkdir", "rmdir", "touch", "chmod", "cat", "echo", "printf", "tee"}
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
    piped: bool  # whether it is fed by the one before
    lead: tuple[str, ...] = ()  # the variables that it is run with, and `sudo`

    @property
    def typed(self) -> str:
        return " ".join(self.lead + self.words)

    @property
    def is_check(self) -> bool:
        """Whether it tests, lints or builds."""
        return not self.is_throwaway and self.words[0] != "git" and bool(_CHECK.search(" ".join(self.words[:4])))

    @property
    def only_looks(self) -> bool:
        """Whether it prints what is there, so that an error in its output is probably not its own."""
        program, *rest = self.words
        if program == "git":
            return not _GIT_LOOKERS.isdisjoint(rest[:2])
        return program in _LOOKERS and not self.output and not self.edits_in_place

    @property
    def gist(self) -> tuple[str, ...]:
        """The words that stay the same when it is tried again with other options or another message."""
        words = [word for word in self.words if word[0] != "-" and not word.isdigit()]
        return tuple(words[:2] if self.words[0] == "git" else words)

    @property
    def is_chore(self) -> bool:
        return self.words[0] in _CHORES or self.words[:2] == ("git", "add") or self.edits_in_place

    @property
    def is_throwaway(self) -> bool:
        """Whether it runs code that was typed for the occasion, and so will never be run again as it was."""
        return any(flag in ("-c", "-e") and code[0] in "\"'" for flag, code in pairwise(self.words))

    @property
    def commits(self) -> bool:
        return self.words[0] in ("git", "hg", "jj", "svn") and "commit" in self.words[:4]

    @property
    def message(self) -> str:
        """What follows its `-m` options."""
        messages = (word for flag, word in pairwise(self.words) if _MESSAGE_FLAG.fullmatch(flag))
        return "\n".join(message.strip("\"'\n") for message in messages)

    @property
    def edits_in_place(self) -> bool:
        return self.words[0] in ("sed", "perl") and any(word.startswith(("-i", "-pi")) for word in self.words)


def parse(script: str) -> list[Command]:
    """The commands of a script, without comments, here-documents and `cd`."""
    text = script[:_MAX_CHARS].replace("\\\n", " ")
    if "<<" in text:
        text = _HEREDOC.sub(r"\1", _MESSAGE.sub(lambda message: message[2].replace('"', "'"), text))
    commands, folder = [], ""
    for words, output, piped in _split(text):
        lead = list(takewhile(_LEAD.fullmatch, words))
        del words[: len(lead)]
        if len(words) == 2 and words[0] == "cd":
            folder = posixpath.join(folder, words[1].strip("\"'"))
        elif words:
            settings = tuple(word for word in lead if "=" in word or word == "sudo")
            commands.append(Command(tuple(words), folder, output, piped, settings))
    cut_short = len(script) > _MAX_CHARS and len(commands) > 1 and "<<" not in script[:_MAX_CHARS]
    return commands[:-1] if cut_short else commands


def here_documents(script: str) -> list[str]:
    """List the texts that a script feeds to its commands."""
    return [document[0].partition("\n")[2].removesuffix(document[2]) for document in _HEREDOC.finditer(script)]


def touched(command: Command) -> list[tuple[str, Touch]]:
    """The files that a command names outright, and what it does to each."""
    program, *words = command.words[1:] if command.words[:2] in (("git", "mv"), ("git", "rm")) else command.words
    pairs = [(command.output, Touch.CHANGED)] if command.output else []
    if program in ("mv", "cp") and len(words) > 1:
        *sources, target = (word.strip("\"'") for word in words)
        for source in filter(_is_path, sources):
            copy = target if _is_path(target) else posixpath.join(target, posixpath.basename(source))
            pairs.append((copy, Touch.CHANGED))
            if program == "mv":
                pairs.append((source, Touch.REMOVED))
    elif program == "rm":
        pairs += [(word, Touch.REMOVED) for word in words]
    elif program in ("touch", "tee") or command.edits_in_place:
        pairs += [(word, Touch.CHANGED) for word in words]
    elif program in _READERS:
        pairs += [(word, Touch.READ) for word in words]
    if not pairs:
        return pairs
    paths = ((word.strip("\"'"), touch) for word, touch in pairs)
    return [(posixpath.join(command.folder, path), touch) for path, touch in paths if _is_path(path)]


def _is_path(word: str) -> bool:
    return len(word) < 300 and bool(_PATH.fullmatch(word))


def _split(text: str) -> Iterator[tuple[list[str], str, bool]]:
    words: list[str] = []
    output, piped, redirect = "", False, ""
    for token in [*_TOKEN.findall(text), "\n"]:
        if token in ("&&", "||", "|", ";", "\n"):
            yield words, output, piped
            words, output, piped, redirect = [], "", token == "|", ""
        elif redirect:
            is_output = redirect[0] != "2" and not token.startswith("/dev/")
            output, redirect = token if is_output else output, ""
        elif ">" in token[:2] and token[0] not in "\"'\\":
            redirect = token if token[-1] == ">" else ""
        elif token[0] != "#":
            words.append(token)
