"""`POST /api/plugin/CALL`: a plain ASGI app, since a step waits for it and Django's middleware would slow it."""

from collections.abc import Callable
from importlib.metadata import version
from typing import Any

from django.conf import settings
from django.db import DatabaseError
from django.utils.crypto import constant_time_compare
from pydantic import ValidationError

from engine.agents import AGENTS
from engine.archive import incidents
from engine.gateway import access, keys
from engine.gateway.exchange import JSON, Exchange, GatewayError, HungUpError, Receive, Scope, Send
from engine.gateway.threads import work
from engine.plugins import calls, messages
from engine.plugins.logs import BusyError
from engine.plugins.messages import API_VERSION, Message, Sender
from engine.step.dispatch import origin_of
from engine.wire.codec import Json, dumps, object_in

MAX_BYTES = 16 << 20
ROUTES: dict[str, tuple[type[Sender], Callable[[int, Any, str], Message]]] = {
    "/api/plugin/hello": (messages.Hello, lambda user_id, call, _origin: calls.hello(user_id, call)),
    "/api/plugin/sync": (messages.Sync, calls.sync),
    "/api/plugin/step": (messages.Step, calls.step),
    "/api/plugin/compact": (messages.Compact, calls.compact),
    "/api/plugin/tool": (messages.ToolCall, calls.tool),
    "/api/plugin/command": (messages.TypedCommand, calls.command),
}


async def plugin_api(scope: Scope, receive: Receive, send: Send) -> None:
    """Answer one of a plugin's calls. An error has the shape that the rest of the API gives it."""
    exchange = Exchange(scope, receive, send)
    try:
        status, answer = 200, await _serve(exchange)
    except HungUpError:
        return
    except GatewayError as refusal:
        status, answer = refusal.status, {"detail": str(refusal)}
    except BusyError as busy:
        status, answer = 503, {"detail": str(busy)}
    except DatabaseError as error:
        incidents.fault("A plugin's call", error)
        status, answer = 503, {"detail": "The database is locked, full or out of reach. Turnleaf's log says which."}
    except Exception as error:
        incidents.fault("A plugin's call", error)
        status, answer = 500, {"detail": "Turnleaf failed. Its Engine page says how."}
    body = dumps(answer)
    headers = [*JSON, (b"content-length", b"%d" % len(body))]
    await send({"type": "http.response.start", "status": status, "headers": headers})
    await exchange.end(body)


async def _serve(exchange: Exchange) -> Json:
    access.refuse_strangers(exchange)
    if exchange.scope["method"] != "POST":
        raise GatewayError(405, "A plugin's calls are POST requests.")
    user_id = await _user_of(exchange.headers.get("authorization", ""))
    body = await exchange.read(MAX_BYTES)
    return await work(_answer, exchange, user_id, body)


async def _user_of(authorization: str) -> int:
    scheme, _, token = authorization.partition(" ")
    if scheme.lower() == "bearer" and token:
        if constant_time_compare(token, settings.OWNER_TOKEN):
            return access.owner_id()
        if token.startswith(keys.PREFIX) and (user_id := await work(keys.holder, token)):
            return user_id
    raise GatewayError(401, "Turnleaf does not know this token or key. Run `turnleaf setup` again, with a valid one.")


def _answer(exchange: Exchange, user_id: int, body: bytes) -> Json:
    shape, handle = ROUTES[exchange.scope["path"]]
    if (fields := object_in(body)) is None:
        raise GatewayError(400, "The body is not a JSON object.")
    _check_version(fields.get("api"))
    try:
        call = shape.model_validate(fields)
    except ValidationError as invalid:
        problems = (f"{'.'.join(map(str, each['loc'][:3]))}: {each['msg']}" for each in invalid.errors()[:3])
        raise GatewayError(422, "; ".join(problems)) from None
    if call.agent not in (known := [agent.name for agent in AGENTS]):
        raise GatewayError(422, f"This server knows no agent {call.agent!r}. It has {', '.join(known)}.")
    return handle(user_id, call, origin_of(exchange.headers)).model_dump()


def _check_version(theirs: object) -> None:
    """Refuse a plugin that speaks another version, before its other fields are judged by this one."""
    if isinstance(theirs, int) and theirs != API_VERSION:
        advice = "Run `turnleaf setup` again" if theirs < API_VERSION else "Restart or upgrade the server"
        versions = f"The plugin speaks API {theirs}, and the server (Turnleaf {version('turnleaf')}) {API_VERSION}."
        raise GatewayError(409, f"{versions} {advice}.")
