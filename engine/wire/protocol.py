"""What a protocol's module offers."""

import typing
from collections.abc import Collection, Sequence

from msgspec import Struct

from engine.context.budget import Usage
from engine.context.events import Block
from engine.wire.codec import Json
from engine.wire.splice import Splice


class ToolSpec(Struct, frozen=True):
    name: str
    description: str
    parameters: Json


class Reply(Struct, frozen=True):
    """What one upstream call gave."""

    blocks: list[Block]
    usage: Usage | None
    stop: str  # the provider's own word for why it ended


class Protocol(typing.Protocol):
    NAME: str
    PATH: str  # how the path of a managed request ends
    HISTORY: str  # the field that holds the messages
    PROMPT_FIELDS: tuple[str, ...]  # with the leading system messages, these are the system prompt and the tools
    OUTPUT_LIMITS: tuple[str, ...]
    UPSTREAM_HISTORY: tuple[str, ...]  # fields that say that the provider keeps the history
    NO_TOOL_CHOICE: object

    def __hash__(self) -> int:
        """As of any module, so that a protocol can key a cache."""

    def is_prompt(self, message: Json) -> bool:
        """Whether a message at the very start belongs to the system prompt."""

    def read(self, message: Json) -> list[Block]: ...

    def write(self, blocks: Sequence[Block], original: Json, model: str) -> Json:
        """One message of these blocks. `original` is the agent's message that some of them came from, if any."""

    def slot(self, block: Block) -> tuple[int, str]:
        """Where a block goes between two replies, and the kind of message that it may share. No kind: none."""

    def may_restore(self, thought: Block) -> bool:
        """Whether the provider takes back this thought where the agent did not resend it."""

    def tools_in(self, prompt: Json) -> list[Json]:
        """The agent's tools, each with its `name`. A prompt is the PROMPT_FIELDS and the leading messages."""

    def inject_tools(self, prompt: Json, tools: Sequence[ToolSpec], briefing: str) -> Json: ...

    def read_reply(self, body: Json) -> Reply: ...

    def merge(self, rounds: Sequence[Json], ours: Collection[str], prompt: Json) -> Json:
        """The unstreamed replies of several rounds as one, less the calls to our tools."""

    def splice(self, ours: Collection[str], prompt: Json) -> Splice:
        """The same for streams."""

    def answer(self, text: str, model: str, usage: Usage) -> Json:
        """A reply of Turnleaf's own, with a fresh id."""

    def stream(self, answer: Json) -> bytes: ...

    def error(self, status: int, message: str, code: str | None = None) -> Json: ...

    def stream_error(self, error: Json) -> Json:
        """An error body as an event, for a stream that has begun."""

    def overflow(self, tokens: int, window: int) -> Json:
        """An overflow in the wording that agents know, so that they compact."""
