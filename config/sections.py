"""The sections of config.toml that concern the server, added to those of the engine's rules."""

from typing import Annotated, Literal

from pydantic import AfterValidator, Field, HttpUrl

from engine.context.options import Options, Section

BUILT_IN_UPSTREAMS = {
    "deepseek": "https://api.deepseek.com",
    "anthropic": "https://api.anthropic.com",
    "openai": "https://api.openai.com",
    "openrouter": "https://openrouter.ai/api",
    "ollama": "http://127.0.0.1:11434",
    "llamacpp": "http://127.0.0.1:8080",
}


def _base_url(url: str) -> str:
    if not url.lower().startswith(("http://", "https://")):
        raise ValueError("give a URL that starts with http:// or https://")
    parsed = HttpUrl(url)
    if parsed.username or parsed.query or parsed.fragment:
        raise ValueError("give a base URL alone, with no credentials or query; the agent sends its own key")
    return url.rstrip("/")


UpstreamName = Annotated[str, Field(pattern=r"^[\w.-]+$")]
UpstreamUrl = Annotated[str, AfterValidator(_base_url)]


class ServerOptions(Section):
    language: Literal["en", "zh-hans"] = "en"
    allowed_hosts: tuple[str, ...] = ()
    trust_loopback: bool = True
    cache_mb: int = Field(default=2048, ge=0, le=1_000_000)
    max_history_mb: float = Field(default=64, ge=0, le=256)
    upstream_idle_seconds: float = Field(default=3600, gt=0, le=86400)


class Config(Options):
    """All of config.toml."""

    upstreams: Annotated[dict[UpstreamName, UpstreamUrl], AfterValidator(lambda own: BUILT_IN_UPSTREAMS | own)] = {}
    server: ServerOptions = ServerOptions()
