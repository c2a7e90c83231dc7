"""A value in a TOML file. tomlkit keeps the rest of the file as it is spelled."""

from contextlib import suppress
from typing import Any

import tomlkit
from tomlkit.items import InlineTable

EMPTY: str | None = None
MARK = "  # written by `turnleaf setup`"


def get(text: str, keys: tuple[str, ...]) -> str | None:
    value = _at(tomlkit.parse(text), keys)
    if isinstance(value, dict) and not isinstance(value, InlineTable):
        raise ValueError(f"{'.'.join(keys)} should be a value on one line")
    return None if value is None else tomlkit.item(value).as_string()


def put(text: str, keys: tuple[str, ...], spelled: str | None) -> str:
    document = tomlkit.parse(text)
    table = _at(document, keys[:-1])
    if spelled is None:
        del table[keys[-1]]
    elif isinstance(table, dict) and (keys[-1] in table or table is not document):
        table[keys[-1]] = tomlkit.value(spelled)
    else:  # as the first line, it needs no line end added before it, which an undo would leave behind
        line_end = "\r\n" if "\r\n" in text else "\n"
        document = tomlkit.parse(f"{tomlkit.key(keys).as_string()} = {spelled}{MARK}{line_end}{text}")
    return document.as_string()


def meaning(spelled: str) -> object:
    with suppress(ValueError):
        return tomlkit.parse(f"value = {spelled}").unwrap()
    return spelled


def _at(value: Any, keys: tuple[str, ...]) -> Any:
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value
