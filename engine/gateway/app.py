"""`/to/NAME/REST`: a plain ASGI app, since a Django view would hold a thread for each stream."""

import asyncio
from collections.abc import Coroutine
from contextlib import suppress
from urllib.parse import unquote

from django.conf import settings
from yarl import URL

from engine.agents import without_private_parts
from engine.agents.agent import OFF_HEADER
from engine.archive.crossing import is_private
from engine.gateway import access, codex_log_repair, launch_headers, metrics, upstreams
from engine.gateway.client import Destination, headers_up
from engine.gateway.exchange import (
    EVENT_STREAM,
    Exchange,
    GatewayError,
    HungUpError,
    Receive,
    Scope,
    Send,
    unpacked,
    with_defaults,
)
from engine.gateway.listings import listing_at
from engine.gateway.relay import Relay, pass_through
from engine.gateway.threads import work
from engine.step import force_compaction
from engine.step.dispatch import Dispatched, dispatch
from engine.step.incoming import LocalReply, Passthrough, Upstream
from engine.step.step import Step
from engine.wire import Route, protocol_for_errors, route_of
from engine.wire.request import BadBodyError, Request, parse_request

_registered: dict[str, str] = {}  # the upstreams of `turnleaf run`, whose URLs never change


async def gateway(scope: Scope, receive: Receive, send: Send) -> None:
    if scope["type"] == "websocket":  # an agent that tries one first takes this status as its cue to use HTTP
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
            protocol = protocol_for_errors(scope["path"], exchange.headers)
            await exchange.respond_json(refusal.status, protocol.error(refusal.status, str(refusal)))


async def _serve(exchange: Exchange) -> None:
    access.refuse_strangers(exchange)
    user_id = await access.user_of(exchange)
    launch_headers.move_to_headers(exchange)
    name, url = await _resolve(exchange.scope)
    body, method, headers = await exchange.read(), exchange.scope["method"], exchange.scope["headers"]
    if method != "POST" or exchange.headers.get(OFF_HEADER) == "1" or (route := route_of(url.path)) is None:
        destination = Destination(name, method, url, headers_up(headers))
        await _while_connected(exchange, pass_through(exchange, destination, Passthrough(body)))
        return
    destination = Destination(name, method, url, headers_up(headers, b"content-encoding"))
    upstream = Upstream(name, is_private(url.host or ""), await listing_at(destination, route.protocol))
    request, outcome = await work(_parse_and_dispatch, exchange, user_id, upstream, url, route, body)
    codex_log_repair.watch(user_id, exchange.headers, request)
    match outcome:
        case LocalReply():
            await _reply_locally(exchange, request, outcome)
        case Passthrough():
            await _while_connected(exchange, pass_through(exchange, destination, outcome))
        case Step() if error := force_compaction.overflow_error(outcome, exchange.headers):
            await work(outcome.save)
            await exchange.respond_json(400, error)
        case Step():
            await _while_connected(exchange, Relay(exchange, destination, outcome).run())


async def _resolve(scope: Scope) -> tuple[str, URL]:
    """Return the name of a request's upstream, and the URL there."""
    name, slash, rest = scope["raw_path"].decode("latin-1").removeprefix("/to/").partition("/")
    configured = settings.OPTIONS.upstreams
    if name not in configured and name not in _registered:
        _registered.update(await work(upstreams.registered))
    if not (base := configured.get(name) or _registered.get(name)):
        advice = f"Add it with `--upstream {name}=URL`, or use {', '.join(configured)}."
        raise GatewayError(404, f"No upstream {name!r}. {advice}")
    if ".." in unquote(rest).replace("\\", "/").split("/"):
        raise GatewayError(400, "The path leads out of the upstream's base URL. Take the `..` out of it.")
    query = scope["query_string"].decode("latin-1")
    return name, URL(f"{str(URL(base)).rstrip('/')}{slash}{rest}{'?' if query else ''}{query}", encoded=True)


@metrics.intake.time()
def _parse_and_dispatch(
    exchange: Exchange, user_id: int, upstream: Upstream, url: URL, route: Route, body: bytes
) -> tuple[Request, Dispatched]:
    body = unpacked(body, exchange.headers.get("content-encoding", "").lower())
    try:
        request = parse_request(route.protocol, body, model=route.model, streams=route.streams)
    except BadBodyError as bad:
        raise GatewayError(400, str(bad)) from None
    request = without_private_parts(request, url.host)
    return request, dispatch(
        user_id, upstream, exchange.headers, request, settings.OPTIONS, counts_tokens=route.counts_tokens
    )


async def _reply_locally(exchange: Exchange, request: Request, local: LocalReply) -> None:
    protocol = request.protocol
    reply = protocol.answer(local.text, request.model, local.usage)
    if protocol.COMPACTION and request.asks_for_compaction:
        reply = protocol.COMPACTION.as_compaction_item(reply)
    if request.streams:
        stream = protocol.COMPACTION.stalling if protocol.COMPACTION and local.stalls else protocol.stream
        await exchange.respond(200, with_defaults(EVENT_STREAM, protocol.RESPONSE_HEADERS), stream(reply))
    else:
        await exchange.respond_json(200, reply)


async def _while_connected(exchange: Exchange, relaying: Coroutine[None, None, None]) -> None:
    """Run a relay until it ends or the agent hangs up. Turnleaf then hangs up too, so the provider stops generating."""
    task, watch = asyncio.create_task(relaying), asyncio.create_task(exchange.until_over())
    watch.add_done_callback(lambda _: exchange.ended or task.cancel())
    try:
        with suppress(asyncio.CancelledError):
            await task
    finally:
        watch.cancel()
