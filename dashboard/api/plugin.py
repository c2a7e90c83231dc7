"""Routes for Turnleaf's plugins, which are the same for every agent."""

from collections.abc import Callable
from datetime import datetime
from importlib.metadata import version
from typing import TypeVar

from ninja import Router
from ninja.errors import HttpError

from dashboard.api.auth import Asked, Token
from dashboard.api.schemas import Body, Items
from engine.agents import AGENTS
from engine.plugins import calls, messages, presence
from engine.plugins.messages import API_VERSION, Answer

Call = TypeVar("Call", bound=messages.Envelope)
router = Router(tags=["plugin"], by_alias=True, auth=Token())


class Contact(Body):
    agent: str
    agent_version: str
    plugin_version: str
    heard: datetime


@router.post("/hello", response=messages.Welcome)
def hello(request: Asked, call: messages.Hello) -> object:
    """Say that a plugin has loaded, and get the tools, commands and briefing that it offers."""
    _check(call)
    return calls.hello(request.auth.pk, call)


@router.post("/sync", response=Answer)
def sync(request: Asked, call: messages.Sync) -> object:
    """Deliver what is new in the agent's log, and get the meter's line, notices and any rollover that was asked for."""
    return _answer(calls.sync, request, call)


@router.post("/step", response=Answer)
def step(request: Asked, call: messages.Step) -> object:
    """The same before a model request, with the `reminders` and the `rollover` that are due."""
    return _answer(calls.step, request, call)


@router.post("/compact", response=Answer)
def compact(request: Asked, call: messages.Compact) -> object:
    """Get the `window` that answers the agent's compaction, with an `action` and a `receipt`."""
    return _answer(calls.compact, request, call)


@router.post("/tool", response=Answer)
def tool(request: Asked, call: messages.ToolCall) -> object:
    """Run one of the model's tools, and get its result as `text`."""
    return _answer(calls.tool, request, call)


@router.post("/command", response=Answer)
def command(request: Asked, call: messages.TypedCommand) -> object:
    """Run a typed command, and get its `receipt`. `ok` is null if the text is no command of Turnleaf's."""
    return _answer(calls.command, request, call)


@router.get("/heard", response=Items[Contact])
def heard(request: Asked) -> object:
    """When each of your agents' plugins last called."""
    return {"items": presence.last_heard(request.auth.pk)}


def _answer(handle: Callable[[int, Call, str], Answer], request: Asked, call: Call) -> Answer:
    _check(call)
    return handle(request.auth.pk, call, request.build_absolute_uri("/").removesuffix("/"))


def _check(call: messages.Sender) -> None:
    if call.api != API_VERSION:
        advice = "Run `turnleaf setup` again" if call.api < API_VERSION else "Restart or upgrade the server"
        versions = f"The plugin speaks API {call.api}, and the server (Turnleaf {version('turnleaf')}) {API_VERSION}."
        raise HttpError(409, f"{versions} {advice}.")
    if call.agent not in (known := [agent.name for agent in AGENTS]):
        raise HttpError(400, f"This server knows no agent {call.agent!r}. It has {', '.join(known)}.")
