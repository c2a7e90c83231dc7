"""Reading a tool's name and arguments, whatever the agent calls them."""

import json
import re
import shlex
from enum import Enum
from functools import lru_cache

import msgspec

Fields = list[tuple[str, str]]  # the strings of an argument tree, each with its key

_MAX_CHARS = 100_000
_MAX_DEPTH = 6
_MAX_ITEMS = 200
_CONTENT_KEY = re.compile("content|file_text|new|old")  # JSON here is a file's text
_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
_PATH_KEY = re.compile(r"(?i)(?:path|file|file_?name|destination)s?$")
_COMMAND_KEYS = frozenset(("command", "commands", "cmd", "script"))
_GUTTER = re.compile(r"^ *\d{1,6}(?:→|\t| ?\| )|^0\d{4}: ", re.M)
_SCRIPTED = re.compile(r"""\b(?:cmd|command)"?: ?(["'`])((?:\\.|(?!\1)[^\\])*)""", re.S)


class Verb(Enum):
    """What a tool is for."""

    PLAN = "plan"
    DELEGATE = "delegate"
    CHANGE = "change"
    SEARCH = "search"
    READ = "read"
    RUN = "run"
    OTHER = "other"


# The first row that holds a word of a tool's name gives its verb.
_VERBS = {
    Verb.PLAN: {"todo", "todos", "todowrite", "todoread", "plan"},
    Verb.CHANGE: {"edit", "editor", "multiedit", "write", "create", "patch", "replace", "insert", "append", "save"}
    | {"update", "delete", "remove", "move", "rename", "diff"},
    Verb.SEARCH: {"grep", "glob", "find", "search", "ls", "list"},
    Verb.READ: {"read", "view", "cat", "open", "get", "fetch", "webfetch"},
    Verb.DELEGATE: {"task", "agent", "agents", "subagent", "spawn", "delegate"},
}


@lru_cache(maxsize=256)
def verb_of(tool: str) -> Verb:
    return next((verb for verb, names in _VERBS.items() if name_words(tool) & names), Verb.OTHER)


def is_briefing(tool: str) -> bool:
    """Whether a tool takes a plan or an assignment, which matter for longer than other calls."""
    return verb_of(tool) in (Verb.PLAN, Verb.DELEGATE)


@lru_cache(maxsize=256)
def name_words(tool: str) -> frozenset[str]:
    """Split a tool's name into its words, in lower case."""
    return frozenset(word.lower() for word in _WORD.findall(tool[:200]))


def fields_of(arguments: str) -> Fields:
    """List the strings of an argument tree, looking into JSON text too."""
    fields = []
    waiting: list[tuple[str, object, int]] = [("", arguments.strip(), 0)]
    for key, value, depth in waiting:
        if isinstance(value, str) and value.endswith(("}", "]")) and value[0] in "{[" and not _CONTENT_KEY.match(key):
            value = _decoded(value)
        if isinstance(value, str):
            fields.append((key, value))
        elif isinstance(value, dict) and depth < _MAX_DEPTH:
            waiting += [(name, item, depth + 1) for name, item in value.items()]
        elif isinstance(value, list) and depth < _MAX_DEPTH:
            waiting += [(key, item, depth + 1) for item in value[:_MAX_ITEMS]]
    return fields


def first_of(fields: Fields, *keys: str) -> str:
    """Return the value of the first of these keys that has one."""
    return next((text for wanted in keys for key, text in fields if key == wanted and text), "")


def paths_in(fields: Fields) -> list[str]:
    return [text for key, text in fields if _is_path_key(key) and 0 < len(text) < 300 and "\n" not in text]


def command_in(fields: Fields) -> str:
    """Find the shell script in a call, as it was typed: a string, several of them, or a list of words."""
    parts = [text for key, text in fields if key in _COMMAND_KEYS]
    if len(parts) == 3 and parts[1] in ("-c", "-lc", "-Command"):
        return parts[2]
    return "\n".join(parts) if len(parts) < 2 or first_of(fields, "commands") else shlex.join(parts)


def commands_in_code(fields: Fields) -> str:
    """Find the commands that a call's only argument runs, where that is a piece of JavaScript."""
    if len(fields) != 1 or fields[0][0] not in ("", "input", "code"):
        return ""
    return unescaped("\n".join(match[2] for match in _SCRIPTED.finditer(fields[0][1][:20_000])))


def unescaped(literal: str) -> str:
    """Undo the escapes of a string in a script."""
    return literal.replace("\\n", "\n").replace('\\"', '"')


def readable(output: str) -> str:
    """Return an output less its line numbers and escaped line breaks. Of JSON, each string is a line."""
    if _GUTTER.search(output[:300]):
        return _GUTTER.sub("", output[:_MAX_CHARS])
    if len(output) > _MAX_CHARS or "\\n" not in output:
        return output
    if output[0] in "{[" and output.rstrip()[-1] in "}]":
        return "\n".join(f"{key}: {text}" if key else text for key, text in fields_of(output) if text)
    return output if "\n" in output.strip() else output.replace("\\n", "\n")


@lru_cache(maxsize=256)
def _is_path_key(key: str) -> bool:
    return bool(_PATH_KEY.search(key[-40:])) and "profile" not in key.lower()


def _decoded(text: str) -> object:
    # msgspec is several times faster, but refuses the lone surrogates that JavaScript agents send.
    for decode in (msgspec.json.decode, json.loads):
        try:
            return decode(text)
        except (ValueError, RecursionError):
            continue
    return text
