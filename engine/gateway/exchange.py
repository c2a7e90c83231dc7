"""The agent's side of one HTTP exchange, over ASGI."""

import io
import zlib
from collections.abc import Awaitable, Callable, Iterable, Mapping, MutableMapping
from gzip import GzipFile
from typing import Any

import zstandard

from engine.gateway import metrics
from engine.wire.codec import Json, dumps

Scope = MutableMapping[str, Any]
Receive = Callable[[], Awaitable[MutableMapping[str, Any]]]
Send = Callable[[MutableMapping[str, Any]], Awaitable[None]]
HeaderList = Iterable[tuple[bytes, bytes]]

MAX_BYTES = 256 << 20
JSON = [(b"content-type", b"application/json")]
EVENT_STREAM = [(b"content-type", b"text/event-stream"), (b"cache-control", b"no-cache")]


class GatewayError(Exception):
    """Turnleaf's own refusal, which the agent gets in its protocol's shape."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


class HungUpError(Exception):
    """The agent went away before it had sent its whole request."""


class Exchange:
    def __init__(self, scope: Scope, receive: Receive, send: Send) -> None:
        self.scope, self._receive, self._send = scope, receive, send
        self.headers: dict[str, str] = {
            name.decode("latin-1"): value.decode("latin-1") for name, value in scope["headers"]
        }
        self.started = self.ended = False

    async def read(self, limit: int = MAX_BYTES) -> bytes:
        _hold_to_limit(int(self.headers.get("content-length", 0)), limit)
        chunks, size, more = [], 0, True
        while more:
            message = await self._receive()
            if message["type"] == "http.disconnect":
                raise HungUpError
            chunks.append(message.get("body", b""))
            _hold_to_limit(size := size + len(chunks[-1]), limit)
            more = message.get("more_body", False)
        return b"".join(chunks)

    async def until_over(self) -> None:
        """Wait until the agent has gone, or has had its whole response."""
        while (await self._receive())["type"] != "http.disconnect":
            pass

    async def start(self, status: int, headers: HeaderList) -> None:
        if not self.started:
            self.started = True
            metrics.responses.labels(status).inc()
            await self._send({"type": "http.response.start", "status": status, "headers": list(headers)})

    async def write(self, data: bytes) -> None:
        await self._send({"type": "http.response.body", "body": data, "more_body": True})

    async def end(self, data: bytes = b"") -> None:
        self.ended = True
        await self._send({"type": "http.response.body", "body": data})

    async def respond(self, status: int, headers: HeaderList, body: bytes) -> None:
        await self.start(status, [*headers, (b"content-length", b"%d" % len(body))])
        await self.end(body)

    async def respond_json(self, status: int, body: Json) -> None:
        await self.respond(status, JSON, dumps(body))


def with_defaults(headers: HeaderList, defaults: Mapping[str, str]) -> list[tuple[bytes, bytes]]:
    """Add those of the default headers that are missing."""
    given = list(headers)
    names = {name.lower().decode("latin-1") for name, _ in given} if defaults else ()
    return given + [(name.encode(), value.encode()) for name, value in defaults.items() if name not in names]


def unpacked(body: bytes, encoding: str) -> bytes:
    """Decompress a request's body, up to the limit on its size."""
    try:
        if encoding == "zstd":
            body = zstandard.ZstdDecompressor().stream_reader(body, read_across_frames=True).read(MAX_BYTES + 1)
        elif encoding == "gzip":
            body = GzipFile(fileobj=io.BytesIO(body)).read(MAX_BYTES + 1)
        elif encoding not in ("", "identity"):
            raise GatewayError(400, f"The body's encoding is {encoding!r}. Send it plain, or as gzip or zstd.")
    except (OSError, EOFError, zlib.error, zstandard.ZstdError) as broken:
        raise GatewayError(400, f"The body is not valid {encoding} ({broken}). Send it again, or plain.") from None
    _hold_to_limit(len(body))
    return body


def _hold_to_limit(size: int, limit: int = MAX_BYTES) -> None:
    if size > limit:
        advice = "Compact the agent's own history" if limit == MAX_BYTES else "Send less at once"
        raise GatewayError(413, f"The request is larger than {limit >> 20} MiB. {advice}.")
