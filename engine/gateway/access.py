"""Who may use the gateway, and as which user."""

from collections.abc import Mapping
from functools import cache, lru_cache
from ipaddress import ip_address
from urllib.parse import unquote, urlsplit

from django.conf import settings
from django.db import DatabaseError
from django.http.request import split_domain_port, validate_host

from engine.archive.sessions import owner
from engine.gateway import accounts, keys
from engine.gateway.exchange import Exchange, GatewayError, Scope
from engine.gateway.threads import work

KEY_HEADER = "x-turnleaf-key"
PROXY_HEADERS = ("forwarded", "via", "x-forwarded-for", "x-forwarded-host", "x-forwarded-proto", "x-real-ip")
WHERE = f"Put it in the base URL, as /to/KEY/NAME, or in the header {KEY_HEADER}."
OTHER_ACCOUNT = (
    "Only the account that runs Turnleaf needs no key, and this request did not come from it. "
    "Ask its owner for a key, who issues one under Keys in the dashboard (`turnleaf open`)."
)


def allow_own_address(address: str) -> None:
    """Allow as a host the address that a connection arrived at, so that `--host 0.0.0.0` needs no list of them."""
    if (host := f"[{address}]" if ":" in address else address) not in settings.ALLOWED_HOSTS:
        settings.ALLOWED_HOSTS.append(host)


def refuse_strangers(exchange: Exchange) -> None:
    """Refuse a request from a web page: by a foreign origin, or by a name that was pointed at this machine."""
    host, origin = exchange.headers.get("host", ""), exchange.headers.get("origin")
    if not validate_host(name := split_domain_port(host)[0], settings.ALLOWED_HOSTS):
        raise GatewayError(403, f"The host {name!r} is foreign. Add it to server.allowed_hosts in config.toml.")
    foreign = origin is not None and urlsplit(origin).netloc.lower() != host.lower()
    if foreign or exchange.headers.get("sec-fetch-site") in ("cross-site", "same-site"):
        raise GatewayError(403, "The gateway takes no requests from other web pages. Call it from the agent's server.")


def is_local(peer: str, headers: Mapping[str, str]) -> bool:
    """Whether the peer is on this machine, and is no proxy for one that is not."""
    host = split_domain_port(headers.get("host", ""))[0]
    proxied = any(header in headers for header in PROXY_HEADERS)
    return settings.OPTIONS.server.trust_loopback and is_loopback(peer) and is_loopback(host) and not proxied


async def user_of(exchange: Exchange) -> int:
    """Find the request's user, and take their key out of it, so that nothing later can store, log or forward it."""
    local = is_local(exchange.scope["client"][0], exchange.headers)
    given = _take_from_path(exchange.scope) | _take_from_headers(exchange)
    if len(given) > 1:
        raise GatewayError(400, "The request holds several Turnleaf keys. Send one.")
    if not given:
        if local and await accounts.is_trusted(exchange.scope["client"], exchange.scope["server"]):
            return owner_id()
        if local:
            raise GatewayError(401, f"{OTHER_ACCOUNT} {WHERE}")
        raise GatewayError(401, f"This Turnleaf needs a key, which its owner issues in the admin. {WHERE}")
    try:
        user_id = await work(keys.holder, given.pop())
    except DatabaseError:
        raise GatewayError(503, "Turnleaf cannot check the key, since its database is away. Try again.") from None
    if user_id is None:
        raise GatewayError(401, "The Turnleaf key is unknown or revoked. Ask the server's owner for a new one.")
    return user_id


@cache
def owner_id() -> int:
    return owner().pk


def _take_from_path(scope: Scope) -> set[str]:
    first, _, rest = scope["raw_path"].decode("latin-1").removeprefix("/to/").partition("/")
    given = {first} if first.startswith(keys.PREFIX) else set()
    if given:
        scope["raw_path"] = f"/to/{rest}".encode("latin-1")
    if keys.PATTERN.search(unquote(scope["raw_path"] + b"?" + scope["query_string"])):
        raise GatewayError(400, f"The Turnleaf key is in the wrong part of the URL. {WHERE}")
    return given


def _take_from_headers(exchange: Exchange) -> set[str]:
    """Take keys out of any header: an agent may have only the provider key's field, and a proxy may repeat the URL."""
    given, kept = set[str](), []
    for header in exchange.scope["headers"]:
        name, value = header[0].decode("latin-1"), header[1].decode("latin-1")
        found = [value] if name == KEY_HEADER and value else keys.PATTERN.findall(value)
        given.update(found)
        if found or name in (KEY_HEADER, *PROXY_HEADERS):
            exchange.headers.pop(name, None)
        else:
            kept.append(header)
    exchange.scope["headers"] = kept
    return given


@lru_cache(maxsize=256)
def is_loopback(host: str) -> bool:
    try:
        return host == "localhost" or ip_address(host.strip("[]").removeprefix("::ffff:")).is_loopback
    except ValueError:
        return False
