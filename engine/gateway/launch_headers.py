"""What an agent's launcher tells the gateway: the project, a budget, a session to go on from, and its logs' folder.

Each is a header. Not every agent can be made to send one, so they may also ride in the base URL, as `/to/~PACKED/NAME`.
"""

from base64 import b64decode, urlsafe_b64encode
from collections.abc import Mapping
from urllib.parse import quote

from engine.agents import BUDGET_HEADER
from engine.context.amounts import parse_budget
from engine.gateway.exchange import Exchange, GatewayError

MARK = "~"  # no upstream's name has one
HEADER_PREFIX = "x-turnleaf-"
NAMES = ("project", "budget", "from", "logs")


def path_segment(values: Mapping[str, str]) -> str:
    """Pack values into a segment of a base URL. It is base64, since proxies and URL libraries rewrite `%2F`."""
    text = "&".join(f"{name}={quote(value, errors='surrogateescape')}" for name, value in values.items())
    return MARK + urlsafe_b64encode(text.encode()).decode().rstrip("=")


def move_to_headers(exchange: Exchange) -> None:
    """Take the packed values out of a request's path, and show them as its headers. A header that it came with wins."""
    _unpack_path(exchange)
    try:
        parse_budget(exchange.headers.get(BUDGET_HEADER) or "off")
    except ValueError as bad:
        raise GatewayError(400, f"The header {BUDGET_HEADER} is wrong: {bad}") from None


def _unpack_path(exchange: Exchange) -> None:
    segment, _, rest = exchange.scope["raw_path"].decode("latin-1").removeprefix("/to/").partition("/")
    if not segment.startswith(MARK):
        return
    try:
        text = b64decode(segment[1:] + "=" * (-len(segment[1:]) % 4), b"-_", validate=True).decode("ascii")
    except ValueError:
        raise GatewayError(400, "The base URL is damaged after its `~`. `turnleaf connect` prints a new one.") from None
    exchange.scope["raw_path"] = f"/to/{rest}".encode("latin-1")
    for name, _, value in (fact.partition("=") for fact in text.split("&")):
        if name in NAMES:
            exchange.headers.setdefault(HEADER_PREFIX + name, value)
