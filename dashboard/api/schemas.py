"""What the API takes and gives. Keys are camelCase on the wire."""

from datetime import datetime
from typing import Generic, TypeVar

from pydantic import BaseModel, ConfigDict, Field, JsonValue, field_validator
from pydantic.alias_generators import to_camel

from engine.context.budget import Band
from engine.context.errors import ErrorKind
from engine.context.mends import Defect
from engine.operations.diagnosis import Action

Item = TypeVar("Item")
MAX_SEQ = 2**31 - 1
FULL_TOKENS = "The size that the bands go by: the window, or a smaller budget or limit."


class Body(BaseModel):
    model_config = ConfigDict(
        alias_generator=to_camel, validate_by_name=True, serialize_by_alias=True, from_attributes=True
    )


class Items(Body, Generic[Item]):
    items: list[Item]


class Session(Body):
    id: str = Field(validation_alias="name")
    parent_id: str = Field(validation_alias="parent_name", description="Of a sub-agent: the session that started it.")
    title: str
    project: str = Field(description="The repository or folder that it works in, or empty.")
    agent: str
    door: str = Field(description="`plugin`, `gateway` or `both`. Empty for a session that was only imported.")
    upstream: str
    model: str
    window_no: int
    band: Band
    used_tokens: int
    window_tokens: int
    window_source: str
    full_tokens: int = Field(description=FULL_TOKENS)
    budget_tokens: int | None = Field(description="Its own budget: 0 for none, and null for that of config.toml.")
    cost_usd: float | None = Field(description="Of its calls that have a known price. Null if none has.")
    whole_cost_usd: float | None = Field(description="An estimate for the same steps with the whole history.")
    unpriced_calls: int
    last_seq: int
    created: datetime
    updated: datetime


class Sessions(Items[Session]):
    count: int = Field(description="How many there are on all pages.")


class Event(Body):
    seq: int
    parent: int = Field(description="The event before this one in the session's tree, or 0.")
    window: int
    role: str
    kind: str
    name: str = Field(description="The tool of a call or a result.")
    tokens: int
    time: datetime
    text: str


class Hit(Body):
    seq: int
    role: str
    kind: str
    snippet: str
    offset: int = Field(description="Where the snippet starts in the event's text, in characters.")


class Hits(Items[Hit]):
    notice: str | None = Field(None, description="Present while a part of the session is not yet indexed.")


class Window(Body):
    number: int
    at: int = Field(description="The event after which it opened.")
    trigger: str
    created: datetime
    archived_events: int
    archived_tokens: int
    receipt: str
    anchor: str


class NoteEdit(Body):
    name: str = Field("notes", min_length=1, max_length=100)
    text: str


class Note(Body):
    name: str
    text: str
    time: datetime


class Notes(Items[Note]):
    stale: bool = Field(description="Whether work has followed the newest note.")


class Outcome(Body):
    """The result of an operation.

    It leaves out the anchor, which is content, since a widget token can ask for a rollover.
    """

    ok: bool
    receipt: str
    window_no: int


class State(Body):
    """All that a button is told. It never holds any of a session's content."""

    ok: bool = True
    engine_mounted: bool
    window_no: int
    archivable: bool
    reason: str = Field(description="Why a rollover would be refused, or empty.")
    band: Band
    used_tokens: int
    window_tokens: int
    full_tokens: int = Field(description=FULL_TOKENS)
    cold_cache: str = Field(description="Once the provider's cache has expired: the next message's cost either way.")
    cold_at: float | None = Field(description="The Unix time from which that is said, if it will be.")


class Typed(Body):
    text: str


class Budget(Body):
    size: int | str = Field(description="Tokens, as 120000 or `120k`. Or `off`, or `default` for that of config.toml.")


class NoState(Body):
    ok: bool = False
    reason: str = "no-live-agent"


class Probe(Body):
    version: str
    engine_mounted: bool
    auto: bool
    rollover_count: int
    last_rollover_at: datetime | None
    last_rollover_trigger: str | None
    last_rollover_refused_at: datetime | None
    last_rollover_refused_reason: str | None
    budget_degraded: bool
    reminder_observed: dict[str, int]
    tokenizer: str
    last_fault_at: datetime | None
    last_fault: str | None


class ProviderError(Body):
    text: str
    status: int | None = None


class Verdict(Body):
    kind: ErrorKind
    request_tokens: int | None
    window_tokens: int | None
    ceiling_tokens: int | None = Field(description="Of a rate limit that no waiting lifts: the whole allowance.")
    mend: Defect | None = Field(description="What is wrong with one block, where the error is about that.")
    action: Action = Field(description="What Turnleaf would do about it, under the settings in force.")


class Limit(Body):
    id: int
    upstream: str
    model: str
    window_tokens: int
    traits: dict[str, JsonValue] = Field(validation_alias="facts", description="All that has been learned.")

    @field_validator("traits")
    @classmethod
    def _in_camel_case(cls, traits: dict[str, JsonValue]) -> dict[str, JsonValue]:
        return {to_camel(name): value for name, value in traits.items()}


class Embed(Body):
    widget_token: str
    snippet: str
