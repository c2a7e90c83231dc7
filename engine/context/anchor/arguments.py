"""Reading a tool's name and arguments, whatever the agent calls them."""

import json
import re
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
_FOLDER_KEYS = ("workdir", "cwd")
_GUTTER = re.compile(r"^ *\d{1,6}(?:→|\t| ?\| )|^0\d{4}: ", re.M)
_PREAMBLE = re.compile(r"\A(?:[^\n]{1,60}\n){1,6}?Output:\n")  # how long it took, and its exit code
_SCRIPTED = re.compile(r"""\b(?:cmd|command)"?: ?(["'`])((?:\\.|(?!\1)[^\\])*)""", re.S)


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


def script_in(fields: Fields) -> str:
    """Find the shell script in a call: a string, a list of words, or the commands that a piece of JavaScript runs."""
    parts = [text for key, text in fields if key in _COMMAND_KEYS]
    if len(parts) > 2 and parts[1] in ("-c", "-lc", "-Command"):
        parts = parts[2:]
    script = ("\n" if any(key == "commands" for key, _ in fields) else " ").join(parts)
    if not parts and len(fields) == 1 and fields[0][0] in ("", "input", "code"):
        script = unescaped("\n".join(match[2] for match in _SCRIPTED.finditer(fields[0][1][:20_000])))
    folder = first_of(fields, *_FOLDER_KEYS)
    return f'cd "{folder}" && {script}' if script and folder else script


def unescaped(literal: str) -> str:
    """Undo the escapes of a string in a script."""
    return literal.replace("\\n", "\n").replace('\\"', '"')


def readable(output: str) -> str:
    """Return an output less its preamble and line numbers. Of JSON with prose in it, each string is a line."""
    output = _PREAMBLE.sub("", output[:400], count=1) + output[400:]
    if _GUTTER.search(output[:300]):
        return _GUTTER.sub("", output[:_MAX_CHARS])
    if output[:1] not in ("{", "[") or len(output) > _MAX_CHARS or "\\n" not in output:
        return output
    return "\n".join(f"{key}: {text}" if key else text for key, text in fields_of(output) if text)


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
