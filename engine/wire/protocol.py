"""What a protocol's module offers. List the module in `PROTOCOLS`, and nothing else needs to know of it."""

import re
import typing
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence

from msgspec import Raw, Struct

from engine.context.budget import Usage
from engine.context.events import Block
from engine.context.traits import Traits
from engine.wire.codec import Json
from engine.wire.media import Payload
from engine.wire.splice import Splice

SHORT_OUTPUT = 1000  # tokens
PATH_END = r"(?P<count>/count_tokens|/input_tokens)?\Z"  # servers offer either ending, on any protocol


class ToolSpec(Struct, frozen=True):
    """A tool as it is offered to a model. The parameters are a JSON schema."""

    name: str
    description: str
    parameters: Json


class Reply(Struct, frozen=True):
    """What one upstream call gave."""

    blocks: list[Block]
    usage: Usage | None
    stop: str  # the provider's own word for why it ended
    cleared: bool = False  # the provider says that it left old results or thoughts out of what the model read

    @property
    def ran_out(self) -> bool:
        """Whether it ended for lack of room, be that max_tokens or the window."""
        return self.stop in ("length", "max_tokens")

    def stopped_early(self, output_limit: int) -> bool:
        """Whether it is too short to have met max_tokens, or any default that a provider has for that."""
        return self.usage is not None and 0 < self.usage.output < min(
            (output_limit or 2 * SHORT_OUTPUT) // 2, SHORT_OUTPUT
        )

    @property
    def overflowed(self) -> bool:
        """Whether the provider says that the window was full."""
        return self.stop == "model_context_window_exceeded"


class Compaction(typing.Protocol):
    """A protocol's own form of compaction, in which the provider's answer stands for the history."""

    def is_asked(self, history: Sequence[Raw]) -> bool:
        """Whether a history ends in a request for it."""

    def as_compaction_item(self, answer: Json) -> Json:
        """Turn a text reply of Turnleaf's own into the answer to that request."""

    def stalling(self, answer: Json) -> bytes:
        """Stream a reply of Turnleaf's own as an empty one that reports a full window, and does not end the turn."""

    def as_full(self, closing: bytes) -> bytes:
        """Have the frames that end a reply report a full window, so that the agent asks for a compaction."""

    def expand_compaction_items(self, history: list[Raw]) -> None:
        """Turn such answers of Turnleaf's back into messages that a provider can read, in place."""


class Protocol(typing.Protocol):
    NAME: str
    PATH: re.Pattern[str]  # finds a managed request's path. It may have the groups `count`, `model` and `stream`
    OWN_HEADER: str  # a request header that only this protocol's clients send, if there is one
    RESPONSE_HEADERS: Mapping[str, str]  # added to the agent's response, unless the provider sent them
    HISTORY: str  # the field that holds the messages
    PROMPT_FIELDS: tuple[str, ...]  # with the leading system messages, these are the system prompt and the tools
    OUTPUT_LIMITS: tuple[str, ...]  # fields that limit the reply's tokens
    UPSTREAM_HISTORY: tuple[str, ...]  # fields that say that the provider keeps the history
    FORBID_TOOLS: Json  # the fields that make the model answer without a call
    COMPACTION: Compaction | None

    def __hash__(self) -> int:
        """Hash it as any module, so that a protocol can key a cache."""

    # Reading a request

    def is_manageable(self, field: Callable[[str], object]) -> bool:
        """Whether Turnleaf can take part in a request, given the way to read its fields."""

    def forces_a_call(self, field: Callable[[str], object]) -> bool:
        """Whether the model has to call a tool, and may choose which."""

    def asks_for_format(self, field: Callable[[str], object]) -> bool:
        """Whether the reply has to follow a format, and so is for a program to parse."""

    def is_prompt(self, message: Json) -> bool:
        """Whether a message at the very start belongs to the system prompt."""

    def read(self, message: Json) -> list[Block]:
        """Split a message into its blocks."""

    def tools_in(self, prompt: Json) -> list[Json]:
        """List the agent's tools, each with its `name`. A prompt is the PROMPT_FIELDS and the leading messages."""

    # Writing a request

    def write(self, blocks: Sequence[Block], original: Json, traits: Traits) -> Json:
        """Make one message of these blocks. `original` is the agent's message that some of them came from, if any."""

    def slot(self, block: Block) -> tuple[int, str]:
        """Return a block's rank among those between two replies, and the role of the message that it goes into.

        Neighbours with the same role share a message. A block with an empty role gets a message of its own.
        """

    def with_text(self, result: Block, text: str) -> Block | None:
        """Add a text at the end of a tool result. None if that kind of result takes no text."""

    def with_images(self, result: Block, images: Sequence[Payload]) -> Block | None:
        """Add images to the result of one of our tools. None if a result takes no images."""

    def setup_changes(self, blocks: Sequence[Block]) -> list[Block]:
        """Pick, from a history's system blocks, the changes of tools and settings that hold from their place on."""

    def may_restore(self, thought: Block, *, needed: bool) -> bool:
        """Whether a thought from the archive can be sent. Unless it is `needed`, a doubtful spelling stays out."""

    def inject_tools(self, prompt: Json, tools: Sequence[ToolSpec], briefing: str) -> Json:
        """Add Turnleaf's tools to a prompt, and its briefing unless that is empty."""

    # Replies

    def read_reply(self, body: Json) -> Reply:
        """Read an unstreamed reply."""

    def reply_texts(self, body: Json) -> Iterator[tuple[Json, str]]:
        """Find the model's words in an unstreamed reply or in an event: each as an object and its key."""

    def merge(self, rounds: Sequence[Json], ours: Collection[str], prompt: Json) -> Json:
        """Join the unstreamed replies of several rounds into one, less the calls to our tools."""

    def splice(self, ours: Collection[str], prompt: Json) -> Splice:
        """Start joining the streams of several rounds into one, less the calls to our tools."""

    def answer(self, text: str, model: str, usage: Usage) -> Json:
        """Make a reply of Turnleaf's own, with a fresh id."""

    def stream(self, answer: Json) -> bytes:
        """Spell such a reply as a stream."""

    # Errors

    def error(self, status: int, message: str, code: str | None = None) -> Json:
        """Make an error body."""

    def stream_error(self, error: Json, status: int) -> Json:
        """Turn an error response into an event, for a stream that has begun."""

    def overflow(self, tokens: int, window: int) -> Json:
        """Make an overflow error in the wording that agents know, so that they compact."""
