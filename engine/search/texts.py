"""Reading an event for search: cutting it into chunks, undoing its JSON escapes, and classing it for the ranking."""

import json
import re
from enum import IntEnum
from functools import lru_cache
from typing import NamedTuple

from zstandard import ZstdError

from engine.archive.compression import unpack
from engine.context.events import Kind, Tag, is_our_tool

CHUNK_CHARS = 600  # a long event is judged by its best chunk, so its length does not bury a match
LAST_CHUNK_CHARS = 800  # no sliver is left over

# The last line break, plain or escaped; failing that a space, punctuation, or the start of an escape.
_BREAK = re.compile(r".*\n|.*[^\\]\\n|.*\s|.*[^\w\\]|.*[^\\](?=\\)", re.DOTALL)
_ESCAPE = re.compile(r'\\(?:u[dD][89abAB][0-9a-fA-F]{2}\\u[dD][c-fC-F][0-9a-fA-F]{2}|u[0-9a-fA-F]{4}|["\\/bfnrt])')
_JSON = re.compile(r'\s{0,8}(?:\[\s{0,8})?[{\[]\s{0,16}"')
_RECALLED = re.compile(r"^\[(?:session \S+ · .*)?seq \d+ · ", re.MULTILINE)  # as `turnleaf mcp` gave it to the agent
_NOTE_WRITE = re.compile(r'"op"\s*:\s*"(?:write|append)"')


class EventClass(IntEnum):
    """What an event is worth as a hit."""

    NOTHING = 0  # never a hit
    ECHO = 1  # retells other events
    READ = 2  # tools' results, and the agent's instructions
    WRITTEN = 3  # calls, with the commands and the code in them, and thoughts
    TALK = 4  # what the user and the model said to each other


_TAGS: dict[str, EventClass] = {
    Tag.REMINDER: EventClass.NOTHING,
    Tag.COMMAND: EventClass.NOTHING,
    Tag.SUMMARY: EventClass.ECHO,
    Tag.STANDING: EventClass.READ,
    Tag.INJECTED: EventClass.READ,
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
    parent: int
    call_id: str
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
        """Class the event. Of the rounds with Turnleaf's own tools, only a note that was written says anything new."""
        by_plugin = "turnleaf" in self.tool and is_our_tool(self.tool)  # a bare name may be any tool's
        if self.tag == Tag.HIDDEN or by_plugin:
            return EventClass.ECHO if self.kind == Kind.CALL and _NOTE_WRITE.search(text) else EventClass.NOTHING
        if self.tag in _TAGS:
            return _TAGS[self.tag]
        if self.kind == Kind.RESULT:
            return EventClass.ECHO if _RECALLED.search(text, 0, 400) else EventClass.READ
        return EventClass.TALK if self.kind == Kind.TEXT else EventClass.WRITTEN

    def passes(self, role: str, tool: str, window: int | None) -> bool:
        """Whether it passes a search's filters, of which any may be unset."""
        is_tool = tool.casefold() in ("", self.tool.casefold())
        return role in ("", self.role) and is_tool and window in (None, self.window)

    def is_json(self, text: str) -> bool:
        return self.kind != Kind.TEXT and bool(_JSON.match(text))


def chunk_end(text: str, start: int) -> int:
    """Find where the chunk that begins at `start` ends."""
    end = start + CHUNK_CHARS
    if start + LAST_CHUNK_CHARS >= len(text):
        return len(text)
    cut = _BREAK.match(text, end - CHUNK_CHARS // 4, end)
    return cut.end() if cut else end


@lru_cache(maxsize=4096)
def _character(escape: str) -> str:
    return str(json.loads(f'"{escape}"'))


def unescape(text: str) -> str:
    return _ESCAPE.sub(lambda escape: _character(escape[0]), text)


def escaped_offset(text: str, offset: int) -> int:
    """Turn an offset into `unescape(text)` into one into the text itself."""
    for escape in _ESCAPE.finditer(text):
        if escape.start() >= offset:
            break
        offset += len(escape[0]) - 1
    return offset
