"""An event as search reads it: in chunks, through its JSON escapes, and for what it is worth."""

import json
import re
from enum import IntEnum
from functools import lru_cache
from typing import NamedTuple

from zstandard import ZstdError

from engine.archive.compression import unpack
from engine.context.events import Kind, Tag

CHUNK_CHARS = 4000  # a long event is judged by its best chunk, so its length does not bury a match

# The last line break; failing that a space, punctuation, or the start of an escape.
_BREAK = re.compile(r".*\n|.*\s|.*[^\w\\]|.*[^\\](?=\\)", re.DOTALL)
_ESCAPE = re.compile(r'\\(?:u[dD][89abAB][0-9a-fA-F]{2}\\u[dD][c-fC-F][0-9a-fA-F]{2}|u[0-9a-fA-F]{4}|["\\/bfnrt])')
_JSON = re.compile(r'\s{0,8}(?:\[\s{0,8})?[{\[]\s{0,16}"')
_RECALLS = ("ctx_history", "get_context_remaining", "new_context")
_NOTE_WRITE = re.compile(r'"op"\s*:\s*"(?:write|append)"')


class EventClass(IntEnum):
    NOTHING = 0  # never a hit
    ECHO = 1  # retells other events
    WORK = 2  # calls, results and instructions
    TALK = 3  # what the user and the model said to each other


_TAGS: dict[str, EventClass] = {
    Tag.REMINDER: EventClass.NOTHING,
    Tag.COMMAND: EventClass.NOTHING,
    Tag.HIDDEN: EventClass.ECHO,
    Tag.SUMMARY: EventClass.ECHO,
    Tag.STANDING: EventClass.WORK,
    Tag.INJECTED: EventClass.WORK,
}


class EventRow(NamedTuple):
    """The columns of an event that search reads."""

    session_id: int
    seq: int
    role: str
    kind: str
    name: str
    window: int
    time: float
    tokens: int
    tag: str
    body: bytes

    @property
    def tool(self) -> str:
        return self.name if self.kind in (Kind.CALL, Kind.RESULT) else ""  # a thought's name is its model's

    def text(self) -> str:
        try:
            return unpack(self.body)
        except (ZstdError, UnicodeDecodeError):
            return ""  # `turnleaf verify` reports a damaged body, which must not stop the search of the others

    def worth(self, text: str) -> EventClass:
        if self.tool.endswith(_RECALLS):
            return EventClass.NOTHING
        if self.tool.endswith("ctx_notes"):
            return EventClass.ECHO if self.kind == Kind.CALL and _NOTE_WRITE.search(text) else EventClass.NOTHING
        return _TAGS.get(self.tag, EventClass.TALK if self.kind == Kind.TEXT else EventClass.WORK)

    def is_json(self, text: str) -> bool:
        return self.kind != Kind.TEXT and bool(_JSON.match(text))


def chunk_end(text: str, start: int) -> int:
    end = start + CHUNK_CHARS
    if end >= len(text):
        return len(text)
    cut = _BREAK.match(text, end - CHUNK_CHARS // 4, end)
    return cut.end() if cut else end


@lru_cache(maxsize=4096)
def _character(escape: str) -> str:
    return str(json.loads(f'"{escape}"'))


def unescape(text: str) -> str:
    return _ESCAPE.sub(lambda escape: _character(escape[0]), text)


def escaped_offset(text: str, offset: int) -> int:
    """Where the character at an offset of `unescape(text)` stands in the text itself."""
    for escape in _ESCAPE.finditer(text):
        if escape.start() >= offset:
            break
        offset += len(escape[0]) - 1
    return offset
