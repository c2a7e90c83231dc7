"""The nouns that every layer shares: blocks, events, windows and notes."""

import re
from enum import StrEnum

from msgspec import Raw, Struct
from msgspec.structs import replace

ANCHOR_HEADER = "[smart-compact rollover] Context window #"
COMPACTION = "compaction"  # the name of a block that holds a provider's own summary


class Role(StrEnum):
    SYSTEM = "system"
    USER = "user"
    ASSISTANT = "assistant"
    TOOL = "tool"


class Kind(StrEnum):
    TEXT = "text"
    THOUGHT = "thought"
    IMAGE = "image"
    CALL = "tool_call"
    RESULT = "tool_result"
    OTHER = "other"


class Tag(StrEnum):
    """What an event is to the conversation."""

    PLAIN = ""  # said by the user, the model or one of the agent's tools
    STANDING = "standing"  # instructions that every window keeps, the newest of each topic
    INJECTED = "injected"  # written by the agent in the user's voice, and never the user's request
    SUMMARY = "summary"  # stands for what the agent compacted
    COMMAND = "command"  # a typed command or its receipt, which the model never sees
    HIDDEN = "hidden"  # a round with Turnleaf's tools, which the agent never resends
    REMINDER = "reminder"  # Turnleaf's word on the budget, which the agent never sees
    ASIDE = "aside"  # on no path: another version of an event, or a reply that broke off


_OURS = (Tag.HIDDEN, Tag.REMINDER)
_OUR_TOOL = re.compile(
    r"(?:^|turnleaf[_.:/-]+)(?:ctx_notes|ctx_history|get_context_remaining|new_context|context_rescue(?:_estimate|_fold)?)$"
)


class Directive(StrEnum):
    """The topics of injected texts that the model acts on as it does on a request."""

    REPORT = "report"  # from a sub-agent or a background job
    SLASH_COMMAND = "slash command"
    NOTICE = "notice"


BARE_REPORT = "bare report"  # the topic of a report that does not say whose it is, and so must not stand alone


class Trigger(StrEnum):
    """Why a window was opened."""

    MANUAL = "manual"
    PRESSURE = "pressure"
    COLD_CACHE = "cold-cache"
    NEW_CONTEXT = "new_context"
    OVERFLOW = "context-overflow"
    COMPACTION = "compaction"  # the agent's own; its history then carries the anchor
    UNDO = "undo"


class Keep(StrEnum):
    """Where a plugin begins a window's tail, in terms that hold in its agent's own history."""

    CALL = "call"  # at the reply that holds a certain tool call
    TURN = "turn"  # after the newest reply
    NOTHING = "nothing"


class Tail(Struct, frozen=True):
    """What a plugin was told to keep of the agent's history."""

    keep: Keep
    call_id: str = ""
    mark: str = ""  # the plugin's own note of where the history ended


def is_our_tool(name: str) -> bool:
    """Whether a tool has the name of one of Turnleaf's: bare, or after a prefix that names Turnleaf."""
    return bool(_OUR_TOOL.search(name))


class Block(Struct, frozen=True, gc=False):
    """One piece of a message, in no protocol's spelling."""

    role: Role
    kind: Kind
    text: str  # for a call, its arguments; for an image, a description
    call_id: str = ""
    name: str = ""  # the tool of a call or result; the model that had a thought
    failed: bool = False  # a result that the agent marked as an error
    extra: bytes = b""  # the wire fields that the above leave out, as JSON
    media: bytes = b""  # the wire content where `text` is not all of it, as JSON
    media_tokens: int = 0

    # How the block arrived in the present request. These are not archived.
    cache_mark: bytes = b""
    raw: Raw | None = None  # the message that it was part of
    siblings: int = 0  # blocks in that message, so that an untouched one can go upstream byte for byte

    @property
    def is_our_tool(self) -> bool:
        """Whether this is a call to one of Turnleaf's tools, or its result. Through a plugin the agent runs those."""
        return self.kind in (Kind.CALL, Kind.RESULT) and is_our_tool(self.name)

    @property
    def is_compaction(self) -> bool:
        """Whether this is a provider's own summary, which takes the place of all that stands before it."""
        return self.name == COMPACTION and self.kind is Kind.OTHER

    def detached(self) -> "Block":
        """Return it as the archive keeps it: without the request that brought it."""
        return replace(self, cache_mark=b"", raw=None, siblings=0)


class Event(Struct, frozen=True, gc=False):
    """A block at its place in a session's tree."""

    seq: int
    parent: int  # 0 at a root
    block: Block
    tokens: int
    time: float  # seconds since the epoch
    tag: Tag = Tag.PLAIN
    topic: str = ""  # which standing instruction, cue or reminder this is
    window: int = 1  # the window that was live when it was archived
    key: int = 0  # its identity as the agent resends it. Of a reply's events only the last has one
    prefix_hash: int = 0  # of a thought: the hash of the prompt that the model had before it

    @property
    def is_user_message(self) -> bool:
        """Whether a person wrote this."""
        return self.block.role is Role.USER and self.tag is Tag.PLAIN

    @property
    def is_reply(self) -> bool:
        """Whether this is part of a reply that the model gave the agent."""
        return self.block.role is Role.ASSISTANT and self.tag is Tag.PLAIN

    @property
    def is_agents_call(self) -> bool:
        """Whether this calls one of the agent's own tools."""
        return self.block.kind is Kind.CALL and self.tag is Tag.PLAIN

    @property
    def is_ours(self) -> bool:
        """Whether Turnleaf added this, so that the agent never sees it."""
        return self.tag in _OURS


class Label(Struct, frozen=True):
    """The tag and the topic that a block is archived with."""

    tag: Tag = Tag.PLAIN
    topic: str = ""


class Memory(Struct, frozen=True):
    """The pins and notes that a window opens with, as the model reads them."""

    text: str
    revision: int  # how many changes of a person's to the session's notes and pins it holds


class Window(Struct, frozen=True):
    """What the model sees from a place in the tree onwards. The defaults are a session's first window."""

    number: int = 1
    at: int = 0  # the event after which it opened
    cut: int = 0  # the first event of its tail
    first: tuple[int, ...] = ()  # the first user request, where it is kept from before the cut
    newest: tuple[int, ...] = ()  # the newest one, likewise
    anchor: str = ""
    pointers: tuple[int, ...] = ()  # events replaced by a pointer to their seq
    excerpts: tuple[tuple[int, int], ...] = ()  # events cut to head and tail: seq, and characters kept of each
    trigger: Trigger | None = None
    previous: int = 0  # the window that undo goes back to
    held: bool = False  # the agent has put it in place of its history, for good
    tail: Tail | None = None  # of a window that a plugin applies, whose anchor is then its whole opening
    memory: Memory | None = None  # of a window that Turnleaf planned

    @property
    def by_plugin(self) -> bool:
        return self.tail is not None

    @property
    def is_final(self) -> bool:
        """Whether the agent has given up the history before it."""
        return self.held or self.trigger is Trigger.COMPACTION

    @property
    def is_carried(self) -> bool:
        """Whether its anchor comes back from the agent, as a message of the history."""
        return self.is_final or self.by_plugin


class Note(Struct, frozen=True):
    name: str
    text: str
    at: int  # the event after which it was written
    time: float
    user_lines: tuple[str, ...] = ()  # the passages of it that a person wrote


class Task(Struct, frozen=True):
    """An item of the agent's own task list."""

    text: str
    status: str  # pending, in_progress, completed or cancelled
    seq: int
