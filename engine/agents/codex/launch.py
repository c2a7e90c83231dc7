"""Starting Codex. Its provider keeps its name, by which Codex finds the sessions to resume."""

import contextlib
import json
import tomllib
from collections.abc import Iterator, Mapping
from pathlib import Path

from engine.agents.codex import release
from engine.agents.edits import Edit
from engine.agents.starting import Launch, Launcher, LaunchError, Start, flags
from engine.wire.codec import Json

LOCAL_PORTS = {"ollama": 11434, "lmstudio": 1234}


def prepare(start: Start) -> Launch:
    config = _config(start)
    provider = config.get("model_provider", "openai")
    if "--oss" in start.arguments:
        named = [flag.value for flag in flags(start.arguments, "--local-provider")]
        provider = named[-1] if named else config.get("oss_provider", "ollama")
    if provider in LOCAL_PORTS:
        port = start.environment.get("CODEX_OSS_PORT") or LOCAL_PORTS[provider]
        url = start.environment.get("CODEX_OSS_BASE_URL") or f"http://localhost:{port}/v1"
        return Launch(start.arguments, {"CODEX_OSS_BASE_URL": start.connect(url)})

    keys, url = _base_url(start, config, provider)
    override = f"{'.'.join(keys)}={json.dumps(url)}"
    # Of overrides on both sides of a subcommand only the later count, so ours go beside the user's last.
    at = max((flag.end for flag in flags(start.arguments, "-c", "--config")), default=0)
    return Launch([*start.arguments[:at], "-c", override, *start.arguments[at:]])


def set_up(start: Start) -> list[Edit]:
    config = _config(start)
    if (provider := config.get("model_provider", "openai")) in LOCAL_PORTS:
        raise LaunchError(f"Codex's config.toml cannot name a base URL for {provider}. Use `turnleaf run codex`.")
    keys, url = _base_url(start, config, provider)
    return [Edit(str(release.home(start.environment) / "config.toml"), "toml", keys, json.dumps(url))]


def _base_url(start: Start, config: Mapping[str, object], provider: object) -> tuple[tuple[str, ...], str]:
    """Return the key of the provider's base URL, and Turnleaf's URL for it."""
    keys = ("openai_base_url",) if provider == "openai" else ("model_providers", str(provider), "base_url")
    if provider != "openai" and f"model_providers.{provider}.name" not in config:
        raise LaunchError(f"Turnleaf found no [model_providers.{provider}] in Codex's config.toml. Define it there.")
    url = str(config.get(".".join(keys)) or _openai(start))
    return keys, start.connect(url, logs=str(release.home(start.environment)))


def _config(start: Start) -> dict[str, object]:
    return dict(pair for layer in _layers(start) for pair in _dotted(layer))


def _layers(start: Start) -> Iterator[Json]:
    """Yield Codex's layers of configuration, weakest first.

    A project's own file is not among them, since Codex lets it choose no provider.
    """
    home = release.home(start.environment)
    profiles = [home / f"{flag.value}.config.toml" for flag in flags(start.arguments, "-p", "--profile")]
    for path in (Path("/etc/codex/config.toml"), home / "config.toml", *profiles):
        try:
            with contextlib.suppress(FileNotFoundError):
                yield tomllib.loads(path.read_text("utf-8-sig"))
        except (OSError, ValueError) as broken:
            raise LaunchError(f"Turnleaf reads Codex's provider from {path}, so please repair it: {broken}") from None
    for flag in flags(start.arguments, "-c", "--config"):
        key, _, value = flag.value.partition("=")
        try:
            yield {key.strip(): tomllib.loads(f"value = {value}")["value"]}
        except tomllib.TOMLDecodeError:  # Codex then takes it as a string
            yield {key.strip(): value.strip()}


def _dotted(table: Json, prefix: str = "") -> Iterator[tuple[str, object]]:
    for key, value in table.items():
        yield from _dotted(value, f"{prefix}{key}.") if isinstance(value, dict) else [(prefix + key, value)]


def _openai(start: Start) -> str:
    if not start.environment.get("CODEX_API_KEY") and "using ChatGPT" in start.ask("login", "status"):
        return "https://chatgpt.com/backend-api/codex"
    return "https://api.openai.com/v1"


# Its commands are typed with `::`, since no flag adds a skill.
LAUNCHER = Launcher("npm install --global @openai/codex", prepare, set_up, "::", release.release_all)
