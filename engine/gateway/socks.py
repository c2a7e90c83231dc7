"""Connections through a SOCKS proxy, which aiohttp does not speak by itself."""

from asyncio import IncompleteReadError
from typing import Any

import aiohttp
from aiohttp.connector import Connection
from aiohttp_socks import ProxyConnectionError, ProxyConnector, ProxyError, ProxyTimeoutError, ProxyType
from yarl import URL

USUAL_PORT = 1080


class SocksConnector(ProxyConnector):
    """A connector that fails with aiohttp's own errors, and lets the proxy resolve names where it can."""

    def __init__(self, proxy: URL, **options: Any) -> None:
        version = ProxyType.SOCKS4 if proxy.scheme.startswith("socks4") else ProxyType.SOCKS5
        address = proxy.host or "", proxy.port or USUAL_PORT
        super().__init__(*address, version, proxy.user, proxy.password, rdns=proxy.scheme != "socks4", **options)

    async def connect(self, *arguments: Any, **options: Any) -> Connection:
        try:
            return await super().connect(*arguments, **options)
        except (ProxyError, ProxyConnectionError, ProxyTimeoutError, IncompleteReadError):
            raise aiohttp.ClientOSError(0, "the SOCKS proxy did not connect to it") from None
