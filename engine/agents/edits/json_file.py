"""A member of a JSON object, edited in the text, since `json` would spell the whole file anew."""

import json
import re
from typing import NamedTuple

EMPTY: str | None = "{}"

_SPACE = re.compile(r"\s*")
_decode = json.JSONDecoder().raw_decode


class Member(NamedTuple):
    key: str
    start: int  # just after the `{` or `,` before it
    value: int
    end: int


def get(text: str, keys: tuple[str, ...]) -> str | None:
    member = _named(_parent(text, keys)[1], keys[-1])
    return text[member.value : member.end] if member else None


def put(text: str, keys: tuple[str, ...], spelled: str | None) -> str:
    opening, members = _parent(text, keys)
    member = _named(members, keys[-1])
    if member and spelled is not None:
        return text[: member.value] + spelled + text[member.end :]
    if member and (place := members.index(member)):
        return text[: members[place - 1].end] + text[member.end :]
    if member:
        return text[: member.start] + text[members[1].start if members[1:] else member.end :]
    entry = f"{json.dumps(keys[-1])}: {spelled}"
    if members:
        last = members[-1]
        return f"{text[: last.end]},{text[last.start : _skip(text, last.start)]}{entry}{text[last.end :]}"
    indent = ("\r\n" if "\r\n" in text else "\n") + "  " * (len(keys) - 1)
    return f"{text[: opening + 1]}{indent}  {entry}{indent}{text[_skip(text, opening + 1) :]}"


def meaning(spelled: str) -> object:
    return json.loads(spelled)


def _parent(text: str, keys: tuple[str, ...]) -> tuple[int, list[Member]]:
    """Find where the object opens that holds the last key, and its members. A missing one has none."""
    json.loads(text)
    opening = _skip(text, 0)
    for key in keys[:-1]:
        if not (member := _named(_members(text, opening), key)):
            return opening, []
        opening = member.value
    return opening, _members(text, opening)


def _members(text: str, opening: int) -> list[Member]:
    if text[opening] != "{":
        raise ValueError(f"line {text.count(chr(10), 0, opening) + 1} should have a JSON object")
    members, at = [], opening
    while text[at] != "}" and text[quote := _skip(text, at + 1)] == '"':
        key, after = _decode(text, quote)
        value = _skip(text, _skip(text, after) + 1)
        members.append(Member(key, at + 1, value, _decode(text, value)[1]))
        at = _skip(text, members[-1].end)
    return members


def _named(members: list[Member], key: str) -> Member | None:
    return next((member for member in reversed(members) if member.key == key), None)


def _skip(text: str, at: int) -> int:
    return next(_SPACE.finditer(text, at)).end()
