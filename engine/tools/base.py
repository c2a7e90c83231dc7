"""What Turnleaf's tools share: a call's context, its arguments, and results that fit the window."""

from collections.abc import Callable
from typing import TypeVar

from msgspec import Struct, ValidationError, convert

from engine.archive.tree import Tree
from engine.context.budget import Budget
from engine.context.snapshot import Snapshot
from engine.context.tokens import fitting
from engine.wire.codec import object_in

S = TypeVar("S", bound=Struct)


class BadCallError(Exception):
    """The model called a tool wrongly. The text is its result, and says how to call again."""


def parsed(text: str, shape: type[S]) -> S:
    """Parse a call's arguments leniently: models spell numbers as strings, and send nulls for what they omit."""
    if (given := object_in(text.strip() or "{}")) is None:
        raise BadCallError("The arguments must be one JSON object.")
    try:
        return convert({name: value for name, value in given.items() if value not in (None, "")}, shape, strict=False)
    except ValidationError as invalid:
        raise BadCallError(f"{invalid}. The arguments are: {', '.join(shape.__struct_fields__)}.") from None


def page(text: str, offset: int, tokens: int, call: str) -> str:
    """Return a text from an offset on, as far as it fits. `call` names the arguments that read on."""
    if offset and offset >= len(text):
        raise BadCallError(f"The offset {offset} is past the end: there are {len(text)} characters.")
    part = fitting(text[offset : offset + tokens * 6], tokens)
    end = offset + len(part)
    return (
        part if end == len(text) else f"{part}\n[{len(text) - end} more characters. Read on with {call} offset={end}]"
    )


class ToolContext(Struct, frozen=True):
    tree: Tree  # inside its `transact`
    at: int  # the seq of the newest event on the caller's path
    window_no: int
    budget: Budget
    used_tokens: int
    snapshot: Callable[[], Snapshot]  # takes one at that place
    save: Callable[[], None]  # writes what the tree has queued, as far as the database allows
