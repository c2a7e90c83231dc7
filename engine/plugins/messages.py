"""What a plugin sends, and what it is answered. Keys are camelCase on the wire."""

from enum import StrEnum
from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field, JsonValue
from pydantic.alias_generators import to_camel

from engine.archive.plugin_state import Duty
from engine.context.amounts import MAX_BUDGET
from engine.context.events import Keep, Trigger

API_VERSION = 1

Count = Annotated[int, Field(ge=0, le=MAX_BUDGET)]
Position = Annotated[int, Field(ge=0)]
Short = Annotated[str, Field(max_length=200)]


class Message(BaseModel):
    model_config = ConfigDict(
        alias_generator=to_camel, validate_by_name=True, serialize_by_alias=True, from_attributes=True
    )


class Sender(Message):
    api: int = Field(description=f"The version of this API that the plugin speaks: {API_VERSION}.")
    agent: Annotated[str, Field(min_length=1, max_length=40)]
    tool_prefix: Annotated[str, Field(max_length=64)] | None = Field(
        "", description="What the agent puts before the names of Turnleaf's tools. Null if the model has none of them."
    )
    owns: list[Duty] = Field(list(Duty), description="What the plugin does. The gateway does only the rest.")
    gateway: bool = Field(default=False, description="The requests go through the gateway, so no log is needed.")

    def tool_name(self, name: str) -> str:
        """Return the name by which the model calls one of our tools. Empty if it cannot."""
        return "" if self.tool_prefix is None else self.tool_prefix + name


class Hello(Sender):
    agent_version: Short = ""
    plugin_version: Short = ""


class LogSlice(Message):
    """The next part of the agent's log. Positions are the plugin's own, and are only compared."""

    start: Position = Field(alias="from")
    end: Position = Field(alias="to")
    text: str = Field(description="JSON lines. The last may go on in the next slice.")
    more: bool = Field(default=False, description="Another slice follows at once, so this one need only be read.")
    id: Short = Field(default="", description="Another value says that the log was rewritten, and starts again at 0.")


class Envelope(Sender):
    """What every call about a session holds."""

    session: Annotated[str, Field(min_length=1)]
    parent: str | None = Field(default=None, description="Of a sub-agent: the session that started it.")
    folder: str | None = Field(default=None, description="Where the agent works.")
    project: str | None = Field(default=None, description="A folder of the project that `turnleaf run` has named.")
    splices: bool = Field(
        default=False, description="The plugin applies a window to each request, and the agent saves none."
    )
    model: str | None = None
    provider: str | None = Field(default=None, description="Its base URL, or else its name.")
    window_tokens: Count | None = None
    compacts_at: Count | None = None
    budget: Count | None = None
    continues: str | None = Field(default=None, description="The session that a new one is to go on from.")
    log: LogSlice | None = None
    whole: bool = Field(default=False, description="The log's newest reply has all of its rows.")
    seen: list[Short] = Field(
        default=[], max_length=1000, description="The reminders and notices that have been delivered."
    )


class Sync(Envelope):
    button: bool = Field(default=False, description="Also say whether a rollover would be refused, which takes a plan.")


class Step(Envelope):
    used_tokens: Count | None = Field(default=None, description="The input and output of the last reply.")
    new_chars: Position | None = Field(
        default=None, le=2**40, description="Of the results and messages since that reply."
    )


class Cause(StrEnum):
    """Why the agent compacts."""

    DUE = "due"  # an answer asked for it
    MANUAL = "manual"
    AUTO = "auto"  # the agent's own threshold
    OVERFLOW = "overflow"
    REFUSED = "refused"  # the provider refused a request, maybe for one of its blocks
    SUMMARISED = "summarised"  # the agent's own summary has run, and the anchor is to be added to it


class Compact(Envelope):
    trigger: Cause
    text: str | None = Field(default=None, description="The words after `/compact`, or the provider's error.")
    tail: Literal["ours", "verbatim", "agent", "none"] = Field(
        default="ours",
        description="What the agent can keep: the steps that it is told, less their thinking and reminders; the same "
        "as they are; steps of its own choice; or nothing.",
    )
    last_reply: str | None = Field(default=None, description="Of the history: its last call's id, or its text's end.")
    mark: Short | None = Field(default=None, description="Comes back with the window.")
    facts: dict[str, JsonValue] | None = Field(
        default=None, description="What only the plugin knows of the agent's state."
    )


class ToolCall(Envelope):
    name: str
    arguments: dict[str, JsonValue] | None = None


class TypedCommand(Envelope):
    text: str


class Tool(Message):
    name: str
    description: str
    input_schema: dict[str, object]
    read_only: bool


class CommandSpec(Message):
    name: str
    description: str
    arguments: str = ""


class Welcome(Message):
    version: str
    briefing: str
    tools: list[Tool]
    commands: list[CommandSpec]


class Text(Message):
    """A reminder for the model, or a notice for the person. It is offered until its id comes back in `seen`."""

    id: str
    text: str


class Opening(Message):
    """A window, as a plugin applies it: one message in place of the history, and then the tail."""

    number: int
    text: str
    keep: Keep
    call_id: str
    mark: str


class Button(Message):
    enabled: bool
    label: str
    reason: str


class Answer(Message):
    """What every call about a session is answered. The keys after `window` belong to one kind of call each."""

    cursor: int = Field(description="The position in the log from which to go on.")
    behind: bool = Field(default=False, description="The slice starts past the cursor, so the call did nothing.")
    line: str = ""
    band: str = "quiet"
    window_no: int = 1
    url: str = ""
    notices: list[Text] = []
    rollover: Trigger | None = Field(default=None, description="Why the plugin should have the agent compact now.")
    window: Opening | None = None

    button: Button | None = None
    reminders: list[Text] = []
    action: Literal["open", "skip", "own"] | None = None
    ok: bool | None = None
    receipt: str = ""
    text: str = ""
