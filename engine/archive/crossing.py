"""What one provider's model may see of what was said at another (law 9).

Credentials are masked on the way. What a local model's session holds stays where it is, until a person hands it over.
"""

from collections.abc import Sequence
from contextlib import suppress
from enum import Enum, auto
from functools import cache, cached_property
from ipaddress import ip_address
from urllib.parse import urlsplit

from django.conf import settings
from django.db import DatabaseError

from engine.archive.compression import printable
from engine.archive.models import Session, Upstream

MAX_NAME_CHARS = 100
# A loopback address alone proves nothing, since proxies to hosted models listen there too.
LOCAL_NAMES = ("ollama", "llamacpp", "llama.cpp", "lmstudio", "vllm", "local")
LOCAL_PORTS = (11434, 8080, 1234, 8000)  # the defaults of Ollama, llama.cpp, LM Studio and vLLM
LISTED = " (local)"  # ends the name of a provider that has shown itself to be such a server
OLLAMA_CLOUD = "ollama.com"  # where Ollama sends the requests for a model whose name ends in `cloud`

_registered: dict[str, str] = {}  # the upstreams of `turnleaf run`, as last read


class Access(Enum):
    WHOLE = auto()
    MASKED = auto()
    NONE = auto()


def note_provider(session: Session, provider: str, *, is_local: bool = False) -> None:
    """Record where a session's requests go, given as an upstream, a base URL or an agent's own name for it."""
    if provider:
        name = OLLAMA_CLOUD if session.model.endswith(("-cloud", ":cloud")) else _address(provider)
        session.use_provider(printable(name)[:MAX_NAME_CHARS] + LISTED * (is_local and name != OLLAMA_CLOUD))


def is_among(upstream: str, names: Sequence[str]) -> bool:
    """Whether an upstream is one of these, also under the name that `turnleaf run` has given its URL."""
    return bool(names) and (upstream in names or Reader(None).identity(upstream) in names)


class Reader:
    """A model that reads what other sessions hold. Without a session its provider is unknown, and so another one."""

    def __init__(self, session: Session | None) -> None:
        self.provider = session.providers[-1] if session and session.providers else ""
        self._decided = cache(self._decide)  # a project has hundreds of sessions, and few providers

    def access(self, providers: Sequence[str]) -> Access:
        """Say how much it may see of a session that has used these providers."""
        return self._decided(tuple(providers))

    def _decide(self, providers: tuple[str, ...]) -> Access:
        own = self.identity(self.provider)
        others = [each for each in providers if self.identity(each) != own]
        if not settings.OPTIONS.memory.share_local and any(map(self._is_local, others)):
            return Access.NONE
        return Access.WHOLE if providers and not others else Access.MASKED

    def _is_local(self, provider: str) -> bool:
        """Whether a provider is a model server of the user's own."""
        if (
            provider.endswith(LISTED)
            or (provider := self.identity(provider)) in settings.OPTIONS.memory.local_upstreams
        ):
            return True
        host, _, port = self._addresses.get(provider, provider).rpartition(":")
        is_named = provider.lower() in LOCAL_NAMES
        if provider not in self._addresses and not host:
            return is_named
        return is_private(host or port) and (is_named or port in map(str, LOCAL_PORTS))

    def identity(self, provider: str) -> str:
        """Spell a provider by the configured upstream that leads to it, whichever door named it."""
        if (provider := provider.removesuffix(LISTED)) in (configured := settings.OPTIONS.upstreams):
            return provider
        address = self._addresses.get(provider, provider)
        return next((name for name in configured if self._addresses[name] == address), address)

    @cached_property
    def _addresses(self) -> dict[str, str]:
        with suppress(DatabaseError):
            _registered.update(Upstream.objects.values_list("name", "url"))
        urls = _registered | settings.OPTIONS.upstreams
        return {name: _address(url) for name, url in urls.items()}


def _address(url: str) -> str:
    """Reduce a URL to its host and port, which hold no credential. A name stays as it is."""
    with suppress(ValueError):
        if "://" in url and (host := (parts := urlsplit(url)).hostname):
            host = "127.0.0.1" if host in ("localhost", "::1") else host
            return f"{host}:{parts.port}" if parts.port else host
    return "unknown" if "://" in url else url


def is_private(host: str) -> bool:
    """Whether a host is this machine or on a private network, as far as its address shows."""
    with suppress(ValueError):
        return not ip_address(host).is_global
    return "." not in host or host.endswith((".local", ".lan", ".internal", ".localhost", ".home.arpa", ".ts.net"))
