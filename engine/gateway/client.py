"""The provider's side: one pool of connections, and which headers cross in each direction."""

import asyncio
import ipaddress
import logging
import os
import ssl
from collections.abc import Callable
from contextlib import AbstractAsyncContextManager
from functools import lru_cache, partial
from urllib.request import getproxies, proxy_bypass

import aiohttp
from django.conf import settings
from msgspec import Struct
from yarl import URL

from engine.gateway.exchange import GatewayError, HeaderList
from engine.wire.codec import MAX_FRAME_BYTES, TooLongError

CONNECT_SECONDS = 15
MAX_HEADER_BYTES, MAX_HEADERS = 256 << 10, 1000  # of a response. aiohttp's own are 8 kB and 128
FAILURES = (aiohttp.ClientError, TimeoutError)

_HOP_BY_HOP = {b"connection", b"keep-alive", b"te", b"trailer", b"transfer-encoding", b"upgrade", b"content-length"}
_NOT_UP = _HOP_BY_HOP | {b"host", b"cookie", b"accept-encoding", b"expect", b"proxy-authorization", b"proxy-connection"}
_NOT_UP |= {b"origin", b"referer"}  # they name Turnleaf's own page, and make some providers refuse
_NOT_DOWN = _HOP_BY_HOP | {b"content-encoding", b"set-cookie", b"date", b"server", b"alt-svc"}
_NOT_DOWN |= {b"strict-transport-security", b"content-security-policy", b"access-control-allow-origin"}
_OURS = b"x-turnleaf-"  # a project's path is none of the provider's business
_SANDBOX = (b"content-security-policy", b"sandbox")  # a provider's page must not run as one of the dashboard's

_clients: dict[tuple[asyncio.AbstractEventLoop, URL | None], aiohttp.ClientSession] = {}  # by loop and SOCKS proxy

log = logging.getLogger(__name__)
VARIABLES = ("NODE_EXTRA_CA_CERTS", "CODEX_CA_CERTIFICATE")  # OpenSSL reads SSL_CERT_FILE and SSL_CERT_DIR by itself


class Destination(Struct, frozen=True):
    """Where one request of the agent's goes, however many times it is sent."""

    name: str
    method: str
    url: URL
    headers: list[tuple[str, str]]

    def send(self, body: bytes) -> AbstractAsyncContextManager[aiohttp.ClientResponse]:
        idle = settings.OPTIONS.server.upstream_idle_seconds
        proxy = _proxy(self.url.origin())
        socks = proxy if proxy and _is_socks(proxy) else None
        return _client(socks).request(
            self.method,
            self.url,
            headers=self.headers,
            data=body or None,
            proxy=None if socks else proxy,
            allow_redirects=False,
            timeout=aiohttp.ClientTimeout(total=None, sock_connect=CONNECT_SECONDS, sock_read=idle),
        )

    def unreachable(self, error: BaseException) -> GatewayError:
        """Word a failed call. The text names only the host, since a query or a proxy's address may hold a key."""
        if isinstance(error, aiohttp.SocketTimeoutError):
            cause = f"it sent nothing for {settings.OPTIONS.server.upstream_idle_seconds:g} s"
        elif isinstance(error, aiohttp.ClientConnectorCertificateError):
            cause = "its certificate is not trusted (for a company's own authority, set SSL_CERT_FILE)"
        else:
            cause = getattr(error, "strerror", None) or type(error).__name__
        advice = "Check its URL, the network and the proxy variables."
        return GatewayError(502, f"The upstream {self.name!r} at {self.url.origin()} failed: {cause}. {advice}")


def headers_up(headers: HeaderList, *dropped: bytes) -> list[tuple[str, str]]:
    kept = ((name, value) for name, value in headers if name not in _NOT_UP and name not in dropped)
    return [(name.decode(), value.decode(errors="replace")) for name, value in kept if not name.startswith(_OURS)]


def headers_down(response: aiohttp.ClientResponse) -> list[tuple[bytes, bytes]]:
    return [*((name, value) for name, value in response.raw_headers if name.lower() not in _NOT_DOWN), _SANDBOX]


async def whole_body(response: aiohttp.ClientResponse) -> bytes:
    body = bytearray()
    async for chunk in response.content.iter_any():
        body += chunk
        if len(body) > MAX_FRAME_BYTES:
            raise TooLongError
    return bytes(body)


async def close() -> None:
    for key in [key for key in _clients if key[0] is asyncio.get_running_loop()]:
        await _clients.pop(key).close()


def _client(socks: URL | None) -> aiohttp.ClientSession:
    key = asyncio.get_running_loop(), socks
    if key not in _clients:
        _clients[key] = aiohttp.ClientSession(
            connector=_connector(socks),
            max_line_size=MAX_HEADER_BYTES,
            max_field_size=MAX_HEADER_BYTES,
            max_headers=MAX_HEADERS,
            cookie_jar=aiohttp.DummyCookieJar(),
            skip_auto_headers=("Accept", "Accept-Encoding", "Content-Type", "User-Agent"),
        )
    return _clients[key]


def _connector(socks: URL | None) -> aiohttp.TCPConnector:
    connector: Callable[..., aiohttp.TCPConnector] = aiohttp.TCPConnector
    if socks:
        from engine.gateway.socks import SocksConnector

        connector = partial(SocksConnector, socks)
    # Many servers close an idle connection at 5 s.
    return connector(limit=0, keepalive_timeout=4, ssl=tls_context() or True)


@lru_cache(maxsize=256)
def _proxy(origin: URL) -> URL | None:
    """Find the environment's proxy for an origin. aiohttp's `trust_env` would also send what is in ~/.netrc."""
    proxies = getproxies()
    address = proxies.get(origin.scheme) or proxies.get("all")
    if not address or proxy_bypass(origin.host_port_subcomponent or ""):
        return None
    proxy = URL(address if "://" in address else f"http://{address}")
    return None if _is_socks(proxy) and _is_loopback(origin) else proxy  # a tunnel would lead to its far end's loopback


def _is_socks(proxy: URL) -> bool:
    return proxy.scheme.startswith("socks")


def _is_loopback(origin: URL) -> bool:
    try:
        return ipaddress.ip_address(origin.host or "").is_loopback
    except ValueError:
        return origin.host == "localhost"


def tls_context() -> ssl.SSLContext | None:
    """Return the system's authorities with those of `VARIABLES` added. None if none of them is set."""
    if not (files := {name: os.environ[name] for name in VARIABLES if os.environ.get(name)}):
        return None
    context = ssl.create_default_context()
    context.verify_flags &= ~ssl.VERIFY_X509_STRICT  # the agents accept a company's authority that is not strict
    for name, file in files.items():
        try:
            context.load_verify_locations(file)
        except OSError as problem:
            log.warning("%s is ignored (%s). Point it at a file of certificates in PEM form.", name, problem)
    return context
