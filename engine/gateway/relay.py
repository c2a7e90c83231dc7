"""Carrying a step's upstream calls to the agent as one response."""

import asyncio
from contextlib import suppress
from typing import NamedTuple
from urllib.parse import quote

import aiohttp

from engine.archive import incidents
from engine.context.errors import ProviderError, read_error
from engine.context.events import Kind
from engine.gateway.client import FAILURES, Destination, headers_down, whole_body
from engine.gateway.exchange import EVENT_STREAM, Exchange, GatewayError, with_defaults
from engine.gateway.retry import Retries
from engine.gateway.threads import work
from engine.step import force_compaction
from engine.step.incoming import Passthrough
from engine.step.recovery.overflow import silent_overflow
from engine.step.recovery.search import Next
from engine.step.step import Step
from engine.wire.codec import KEEP_ALIVE, MAX_FRAME_BYTES, FrameSplitter, Json, TooLongError, dumps, object_in
from engine.wire.notices import NoticeWriter
from engine.wire.prompt import prompt_of
from engine.wire.protocol import Reply
from engine.wire.splice import NOT_UNDERSTOOD, is_error

NOTICE_HEADER = b"x-turnleaf-notice"
KEEP_ALIVE_SECONDS = 10
SAVE_SECONDS = 0.02  # by then the request has left, and the provider is thinking
WATCHED_BYTES = 16 << 20  # of a response that passes through. Its usage comes last


async def pass_through(exchange: Exchange, destination: Destination, passthrough: Passthrough) -> None:
    """Send a body upstream, and pass the response on untouched."""
    seen, status = bytearray(), 0
    try:
        async with destination.send(passthrough.body) as response:
            status = response.status
            await exchange.start(status, headers_down(response))
            async for chunk in response.content.iter_any():
                await exchange.write(chunk)
                if passthrough.afterwards and len(seen) < WATCHED_BYTES:
                    seen += chunk
    except BaseException as error:
        if passthrough.afterwards and status:  # a response that broke off is billed too
            work(passthrough.afterwards, status, bytes(seen)).add_done_callback(_report)
        if isinstance(error, FAILURES):
            raise destination.unreachable(error) from None
        raise
    if passthrough.afterwards:
        try:
            await work(passthrough.afterwards, status, bytes(seen))
        except Exception as error:
            incidents.fault("Reading a reply", error)
    await exchange.end()


class ErrorResponse(NamedTuple):
    """A provider's error, as it came."""

    status: int
    headers: list[tuple[bytes, bytes]]
    raw: bytes
    is_event: bool  # it came as a frame of a stream
    text: str


class Relay:
    """Sends a step's body upstream, and passes the reply on. A method's bool says whether to send again."""

    def __init__(self, exchange: Exchange, destination: Destination, step: Step) -> None:
        self.exchange, self.destination, self.step = exchange, destination, step
        self.request = step.state.incoming.request
        self.protocol, self.prompt = self.request.protocol, prompt_of(self.request).fields
        self.splice = self.protocol.splice((), self.prompt)
        self.rounds: list[Json] = []  # of an unstreamed reply
        self.headers: list[tuple[bytes, bytes]] = []
        self.notice: NoticeWriter | None = None
        self.first_error: ErrorResponse | None = None  # since the provider last took a request
        self.retries = Retries()
        self.pulse: asyncio.Task[None] | None = None

    async def run(self) -> None:
        saving = asyncio.get_running_loop().call_later(SAVE_SECONDS, self._save)
        try:
            while await self._call():
                pass
        except (*FAILURES, TooLongError) as error:
            await self._fail(self.destination.unreachable(error))
        except GatewayError as refusal:
            await self._fail(refusal)
        finally:
            if not self.step.state.tree.unsaved:
                saving.cancel()
            if self.pulse:
                self.pulse.cancel()
                self.pulse = None  # its traceback leads back here, and a cycle would keep both bodies in memory

    async def _call(self) -> bool:
        self.splice.ours = self.step.view.injected.tools
        self.splice.begin()
        async with self.destination.send(self.step.body) as response:
            self.headers = with_defaults(headers_down(response), self.protocol.RESPONSE_HEADERS)
            self._take_notice()
            labelled = response.content_type == "text/event-stream"
            if response.status == 200 and (labelled or (self.request.streams and "json" not in response.content_type)):
                return await self._streamed(response)
            body = await whole_body(response)
        return await self._unstreamed(response.status, body)

    def _take_notice(self) -> None:
        """Put the step's notice into a header, and into the reply too unless a program may be parsing that."""
        if text := self.step.notice:
            self.headers.append((NOTICE_HEADER, quote(text, safe=" ,.:").encode()))
        is_parsed = text and (self.protocol.asks_for_format(self.request.get) or self.step.state.messages[-1].is_reply)
        if not (self.notice and self.notice.done):
            self.notice = NoticeWriter(self.protocol, text) if text and not is_parsed else None

    async def _streamed(self, response: aiohttp.ClientResponse) -> bool:
        splice = self.splice
        self.pulse = self.pulse or asyncio.create_task(self._keep_alive())
        try:
            await self._pump(response)
        except BaseException as error:
            if not (splice.finished and isinstance(error, FAILURES)):
                self._break_off()
                raise
        reply = self._reply(splice.body())
        if splice.error:
            refused = await self._read(splice.error.data)
            if not splice.spoke:
                return await self._refused(refused, 200, splice.error.raw, reply)
            self._break_off()
            work(self.step.note_error, refused).add_done_callback(_report)
            return await self._last(splice.error.raw)
        if reply is None or not splice.finished:  # the agent sees for itself that it did not end
            self._break_off()
            return await self._last(splice.closing)
        if not (then := await self._recover_from_silence(reply)).passes_on:
            return await self._follow(then)
        return await self._conclude(reply) or await self._last(force_compaction.closing(self.step, splice.closing))

    async def _pump(self, response: aiohttp.ClientResponse) -> None:
        splitter, splice = FrameSplitter(), self.splice
        async for chunk in response.content.iter_any():
            await self._write(b"".join(splice.feed(each) for each in splitter.feed(chunk) if not splice.error))
            if splice.error:
                return
            if len(splice.opening) > MAX_FRAME_BYTES:
                raise TooLongError
        await self._write(b"".join(map(splice.feed, splitter.rest())))

    async def _unstreamed(self, status: int, raw: bytes) -> bool:
        body = object_in(raw) or {}
        reply = self._reply(body) if status == 200 and not is_error(body) else None
        if reply is None or self.exchange.started:
            return await self._refused(await self._read(raw, status), status, raw)
        if not (then := await self._recover_from_silence(reply)).passes_on:
            return await self._follow(then)
        self.rounds.append(body)
        if await self._conclude(reply):
            return True
        ours = self.splice.ours
        if len(self.rounds) > 1 or body.get("tools") or any(block.name in ours for block in reply.blocks):
            raw = dumps(self.protocol.merge(self.rounds, ours, self.prompt))
        if self.notice and self.notice.add_to(body := object_in(raw) or {}):
            raw = dumps(body)
        await self.exchange.respond(200, self.headers, raw)
        return False

    async def _read(self, error: bytes, status: int | None = None) -> ProviderError:
        patterns = self.step.state.incoming.options.rescue.extra_patterns
        return await work(read_error, error.decode(errors="replace"), status, patterns)

    async def _refused(self, refused: ProviderError, status: int, raw: bytes, reply: Reply | None = None) -> bool:
        """Try to remedy a refusal. Failing that, give the agent the first error, or a later one worth waiting out."""
        error = ErrorResponse(status, self.headers, raw, self.splice.error is not None, refused.body)
        self.first_error = self.first_error or error
        if not (then := await self._recover(refused, reply)).passes_on:
            return await self._follow(then)
        if self.exchange.started and await self.retries.waited(status, error.headers):
            self.first_error = None
            return True
        await self._pass_on(error if then is Next.PASS_ON_LATEST else self.first_error)
        return False

    async def _pass_on(self, error: ErrorResponse) -> None:
        self.headers = error.headers
        if error.is_event:
            await self._last(error.raw)
        elif self.exchange.started:
            await self._error(error.status, object_in(error.raw) or self.protocol.error(error.status, error.text))
        else:
            await self.exchange.respond(error.status, error.headers, error.raw)

    async def _follow(self, then: Next) -> bool:
        """Give the agent an overflow if that is the remedy. Any other is to send again."""
        if then is Next.ASK_AGENT_TO_COMPACT:
            view = self.step.view
            window = min(view.budget.window, view.used_tokens - 1)
            await self._error(400, self.protocol.overflow(view.used_tokens, window))
        return then.resends

    async def _recover_from_silence(self, reply: Reply) -> Next:
        refused = silent_overflow(self.request, self.step.view, reply)
        return Next.PASS_ON if refused is None else await self._recover(refused, reply)

    async def _recover(self, refused: ProviderError, reply: Reply | None) -> Next:
        try:
            return await work(self.step.recover, refused, reply)
        except Exception as error:
            incidents.fault("A rescue", error, self.step.state.tree.session)
            return Next.PASS_ON

    async def _conclude(self, reply: Reply) -> bool:
        self.first_error = None
        try:
            return await work(self.step.conclude, reply)
        except Exception as error:
            incidents.fault("Archiving a reply", error, self.step.state.tree.session)
            calls = {block.name for block in reply.blocks if block.kind is Kind.CALL}
            if calls and calls <= set(self.splice.ours):  # the model waits for results, so this is no answer
                raise GatewayError(500, "Turnleaf could not run its own tools. Send the request again.") from None
            return False

    def _save(self) -> None:
        if self.step.state.tree.unsaved:
            work(self.step.save).add_done_callback(_report)

    def _break_off(self) -> None:
        work(self.step.break_off, self._reply(self.splice.body()) or Reply([], None, "")).add_done_callback(_report)

    def _reply(self, body: Json) -> Reply | None:
        with suppress(*NOT_UNDERSTOOD):
            return self.protocol.read_reply(body)
        return None

    async def _keep_alive(self) -> None:
        """Send comments, so that a long think or a round with our tools does not look like a dead connection."""
        while True:
            await asyncio.sleep(KEEP_ALIVE_SECONDS)
            if not self.exchange.ended:
                await self._write(KEEP_ALIVE)

    async def _write(self, data: bytes) -> None:
        if data:
            await self.exchange.start(200, self.headers)
            await self.exchange.write(self._noticed(data))

    async def _last(self, data: bytes) -> bool:
        await self.exchange.start(200, self.headers or EVENT_STREAM)
        await self.exchange.end(self._noticed(self.splice.emit(data)))
        return False

    def _noticed(self, frames: bytes) -> bytes:
        return self.notice.add_to_frames(frames) if self.notice else frames

    async def _fail(self, refusal: GatewayError) -> None:
        with suppress(Exception):
            await work(self.step.save)
        await self._error(refusal.status, self.protocol.error(refusal.status, str(refusal)))

    async def _error(self, status: int, error: Json) -> None:
        if self.exchange.started:
            await self.exchange.end(self.splice.failure(self.protocol.stream_error(error, status)))
        else:
            await self.exchange.respond_json(status, error)


def _report(archiving: asyncio.Future[None]) -> None:
    if not archiving.cancelled() and (error := archiving.exception()):
        incidents.fault("Archiving a reply", error)
