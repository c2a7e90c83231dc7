"""A string in a TOML file. Each edit is made in the text, and then proved by parsing the result."""

import json
import re
import tomllib
from contextlib import suppress
from typing import Any

EMPTY: str | None = None
MARK = "  # written by `turnleaf setup`"

_STRING = re.compile(r"""=[ \t]*("(?:[^"\\\n]|\\.)*"|'[^'\n]*')""")


def get(text: str, keys: tuple[str, ...]) -> str | None:
    found = _literal(text, keys)
    return found[1] if found else None


def put(text: str, keys: tuple[str, ...], spelled: str | None) -> str:
    if not (found := _literal(text, keys)):
        name = ".".join(key if re.fullmatch(r"[\w-]+", key, re.ASCII) else json.dumps(key) for key in keys)
        line_end = "\r\n" if "\r\n" in text else "\n"
        edited = f"{name} = {spelled}{MARK}{line_end}{text}"
    elif spelled is None:
        start, end = text.rfind("\n", 0, found.start()) + 1, text.find("\n", found.end()) + 1 or len(text)
        edited = text[:start] + text[end:]
    else:
        edited = text[: found.start(1)] + spelled + text[found.end(1) :]
    tomllib.loads(edited)
    return edited


def meaning(spelled: str) -> object:
    with suppress(tomllib.TOMLDecodeError):
        return tomllib.loads(f"value = {spelled}")
    return spelled


def _literal(text: str, keys: tuple[str, ...]) -> re.Match[str] | None:
    """Find the string that a key has: it is the one whose replacement changes that key."""
    if (value := _value(text, keys)) is None:
        return None
    for found in _STRING.finditer(text):
        with suppress(tomllib.TOMLDecodeError):
            if meaning(found[1]) == {"value": value} and _value(_with_zero(text, found), keys) == 0:
                return found
    raise ValueError(f"{'.'.join(keys)} should be a string on one line")


def _with_zero(text: str, found: re.Match[str]) -> str:
    return f"{text[: found.start(1)]}0{text[found.end(1) :]}"


def _value(text: str, keys: tuple[str, ...]) -> object:
    value: Any = tomllib.loads(text)
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value
