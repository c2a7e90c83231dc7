"""`/to/NAME/REST`: a plain ASGI app, since a Django view would hold a thread for each stream."""

import asyncio
from collections.abc import Coroutine
from contextlib import suppress
from urllib.parse import unquote

from django.conf import settings
from yarl import URL

from engine.agents.dsh import fields
from engine.archive import metrics
from engine.gateway import access, upstreams
from engine.gateway.client import Destination, headers_up
from engine.gateway.exchange import EVENT_STREAM, Exchange, GatewayError, HungUpError, Receive, Scope, Send, unpacked
from engine.gateway.relay import REASONING_INCLUDED, Relay, pass_through
from engine.gateway.threads import work
from engine.step import dispatch
from engine.step.incoming import LocalReply, Passthrough
from engine.step.step import Step
from engine.wire import chat, checkpoints, messages, protocol_at
from engine.wire.protocol import Protocol
from engine.wire.request import BadBodyError, Request

COUNTING = ("/count_tokens", "/input_tokens")

_bases: dict[str, str] = {}  # an upstream's URL never changes while a server runs


async def gateway(scope: Scope, receive: Receive, send: Send) -> None:
    if scope["type"] == "websocket":  # Codex tries one first, and this status makes it use HTTP at once
        await send({"type": "websocket.http.response.start", "status": 426, "headers": []})
        await send({"type": "websocket.http.response.body", "body": b""})
        return
    exchange = Exchange(scope, receive, send)
    try:
        await _serve(exchange)
    except HungUpError:
        pass
    except GatewayError as refusal:
        if not exchange.started:  # or else the server breaks the connection, which is the truth
            protocol = protocol_at(scope["path"]) or (messages if "anthropic-version" in exchange.headers else chat)
            await exchange.respond_json(refusal.status, protocol.error(refusal.status, str(refusal)))


async def _serve(exchange: Exchange) -> None:
    access.refuse_strangers(exchange)
    user_id = await access.user_of(exchange)
    name, url = await _resolve(exchange.scope)
    body, method, headers = await exchange.read(), exchange.scope["method"], exchange.scope["headers"]
    counting = url.path.endswith(COUNTING)
    protocol = protocol_at(url.path.rpartition("/")[0] if counting else url.path) if method == "POST" else None
    if protocol is None:
        destination = Destination(name, method, url, headers_up(headers))
        await _while_connected(exchange, pass_through(exchange, destination, Passthrough(body)))
        return
    request, outcome = await work(_take, exchange, user_id, name, url, protocol, body, counting=counting)
    destination = Destination(name, method, url, headers_up(headers, b"content-encoding"))
    match outcome:
        case LocalReply():
            await _answer(exchange, request, outcome)
        case Passthrough():
            await _while_connected(exchange, pass_through(exchange, destination, outcome))
        case Step():
            await _while_connected(exchange, Relay(exchange, destination, outcome).run())


async def _resolve(scope: Scope) -> tuple[str, URL]:
    name, slash, rest = scope["raw_path"].decode("latin-1").removeprefix("/to/").partition("/")
    if name not in _bases:
        known = await work(upstreams.known)
        _bases.update({upstream: str(URL(url)).rstrip("/") for upstream, url in known.items()})
    if name not in _bases:
        advice = f"Add it with `--upstream {name}=URL`, or use {', '.join(settings.OPTIONS.upstreams)}."
        raise GatewayError(404, f"No upstream {name!r}. {advice}")
    if ".." in unquote(rest).replace("\\", "/").split("/"):
        raise GatewayError(400, "The path leads out of the upstream's base URL. Take the `..` out of it.")
    query = scope["query_string"].decode("latin-1")
    return name, URL(f"{_bases[name]}{slash}{rest}{'?' if query else ''}{query}", encoded=True)


@metrics.intake.time()
def _take(
    exchange: Exchange, user_id: int, upstream: str, url: URL, protocol: Protocol, body: bytes, *, counting: bool
) -> tuple[Request, Step | LocalReply | Passthrough]:
    try:
        request = Request(protocol, unpacked(body, exchange.headers.get("content-encoding", "").lower()))
    except BadBodyError as bad:
        raise GatewayError(400, str(bad)) from None
    request.withheld = fields.not_for(url.host, request)
    checkpoints.unseal(request)
    return request, dispatch.take(user_id, upstream, exchange.headers, request, counting=counting)


async def _answer(exchange: Exchange, request: Request, answer: LocalReply) -> None:
    reply = request.protocol.answer(answer.text, request.model, answer.usage)
    if checkpoints.is_asked(request):
        reply = checkpoints.sealed(reply)
    if request.streams:
        await exchange.respond(200, [*EVENT_STREAM, REASONING_INCLUDED], request.protocol.stream(reply))
    else:
        await exchange.respond_json(200, reply)


async def _while_connected(exchange: Exchange, relaying: Coroutine[None, None, None]) -> None:
    """When the agent hangs up, so does Turnleaf, and the provider stops generating."""
    task, watch = asyncio.create_task(relaying), asyncio.create_task(exchange.until_over())
    watch.add_done_callback(lambda _: exchange.ended or task.cancel())
    try:
        with suppress(asyncio.CancelledError):
            await task
    finally:
        watch.cancel()
