"""The export's JSON Lines: a header, the session, its rows table by table, and an end mark."""

from collections.abc import Iterator, Mapping
from datetime import datetime
from typing import TypeVar

from django.core.exceptions import ValidationError
from django.db.models import BigIntegerField, BinaryField, Field, Model
from pydantic.alias_generators import to_camel

from engine.archive import models
from engine.archive.compression import pack, printable, unpack

M = TypeVar("M", bound=Model)
HEADER, VERSION, END = "turnleaf", 1, "end"
PINS, PROJECT_NOTE = "pins", "projectNote"  # a key of the session's line, and the type of a project's notes
TABLES: dict[str, type[Model]] = {
    "session": models.Session,
    "prompt": models.Prompt,
    "event": models.Event,
    "window": models.Window,
    "note": models.Note,
    "reading": models.UsageRecord,
    "rescue": models.Rescue,
    "refusal": models.ErrorRecord,
}
_TYPES = {table: name for name, table in TABLES.items()}
LOCAL = ("id", "user", "session", "version", "checksum", "shared", "account", "plugin")  # of no use elsewhere
RENAMED = {"body": "text"}


def to_line(row: Model) -> dict[str, object]:
    line: dict[str, object] = {"type": _TYPES[type(row)]}
    for key, field in _columns(type(row)):
        value = getattr(row, field.name)
        if isinstance(field, BinaryField):
            value = unpack(value)
        elif isinstance(field, BigIntegerField) and value is not None:
            value = str(value)  # a hash, which a JavaScript reader would round
        line[key] = value.isoformat() if isinstance(value, datetime) else value
    return line


def from_line(table: type[M], line: Mapping[str, object]) -> M:
    """An unsaved row. A key that this version does not know is ignored, and one that is missing takes its default."""
    row = table()
    for key, field in _columns(table):
        try:
            setattr(row, field.name, _value(field, line.get(key, field.get_default())))
        except (ValidationError, TypeError, ValueError, OverflowError):
            raise ValueError(f"{key} is missing or invalid") from None
    return row


def _value(field: "Field[object, object]", value: object) -> object:
    if isinstance(field, BinaryField):
        if not isinstance(value, str | bytes):
            raise TypeError
        return pack(value) if isinstance(value, str) else value
    if value is None and not field.null:
        raise TypeError
    value = field.to_python(value)
    field.run_validators(value)
    return printable(value) if isinstance(value, str) else value


def _columns(table: type[Model]) -> "Iterator[tuple[str, Field[object, object]]]":
    for field in table._meta.fields:
        if field.name not in LOCAL:
            yield RENAMED.get(field.name) or to_camel(field.name), field
