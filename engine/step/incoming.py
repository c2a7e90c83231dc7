"""A managed request, and the two things that it can come to besides a step."""

from collections.abc import Callable

from msgspec import Struct

from engine.agents.agent import Agent, Caller
from engine.archive.sessions import stored_model
from engine.archive.traits import ModelKey
from engine.context.budget import Usage
from engine.context.options import Options
from engine.wire.listings import Listing
from engine.wire.request import Request


class Incoming(Struct, frozen=True):
    """A request, who sent it, and the settings that hold until it is answered."""

    user_id: int
    upstream: str
    request: Request
    agent: Agent
    caller: Caller
    options: Options
    counts_tokens: bool = False  # it asks for the request's size, and gets no reply
    origin: str = ""  # the scheme and host at which the agent reached Turnleaf
    continues: str = ""  # the session that a new one is to go on from
    account: str = ""  # as `Session.account`
    is_nearby: bool = False  # the upstream is on this machine or a private network
    is_launched: bool = False  # by `turnleaf run` or `setup`, which can take Turnleaf's items out of its log again
    listing: Listing | None = None  # what it has just said of its models

    @property
    def model_key(self) -> ModelKey:
        return ModelKey(self.user_id, self.account, self.upstream, stored_model(self.request.model))

    @property
    def route(self) -> tuple[int, str, str]:
        """Whose agent it is, which one, and the upstream that it goes to."""
        return self.user_id, self.agent.name, self.upstream


class Upstream(Struct, frozen=True):
    """Where a request is going."""

    name: str
    is_nearby: bool
    listing: Listing | None


class LocalReply(Struct, frozen=True):
    """Turnleaf replies by itself."""

    text: str
    usage: Usage
    stalls: bool = False  # it only has the agent compact, and ask again


class Passthrough(Struct, frozen=True):
    """The body goes upstream, and the response comes back untouched."""

    body: bytes
    afterwards: Callable[[int, bytes], None] | None = None  # is given the response's status and first bytes
