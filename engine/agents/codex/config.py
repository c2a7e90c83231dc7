"""Reading Codex's configuration, and spelling values for it."""

import json
import tomllib
from collections.abc import Iterator
from pathlib import Path

from engine.agents.codex import release
from engine.agents.starting import LaunchError, Start, flags
from engine.wire.codec import Json


def user_file(start: Start) -> Path:
    return release.home(start.environment) / "config.toml"


def in_force(start: Start) -> Json:
    """Merge Codex's layers of configuration, as they would be without `turnleaf setup`.

    A project's own file is not among them, since Codex lets it choose no provider.
    """
    home = release.home(start.environment)
    profiles = [home / f"{flag.value}.config.toml" for flag in flags(start.arguments, "-p", "--profile")]
    config: Json = {}
    for path in (Path("/etc/codex/config.toml"), user_file(start), *profiles):
        config = _merged(config, parsed(path, start.read(path)))
    for layer in overrides(start):
        config = _merged(config, layer)
    return config


def parsed(path: Path, text: str | None) -> Json:
    try:
        return tomllib.loads(text or "")
    except ValueError as broken:
        raise LaunchError(f"Turnleaf reads Codex's provider from {path}, so please repair it: {broken}") from None


def overrides(start: Start) -> Iterator[Json]:
    """Yield what each `-c` sets."""
    for flag in flags(start.arguments, "-c", "--config"):
        key, _, text = flag.value.partition("=")
        try:
            value = tomllib.loads(f"value = {text}")["value"]
        except tomllib.TOMLDecodeError:  # Codex then takes it as a string
            value = text.strip()
        for part in reversed(key.strip().split(".")):
            value = {part: value}
        yield value


def at(config: object, *keys: str) -> object:
    """Look up a nested key. None if it is not set."""
    for key in keys:
        config = config.get(key) if isinstance(config, dict) else None
    return config


def spelled(value: object) -> str:
    """Spell a value as TOML, on one line."""
    if isinstance(value, dict):
        return "{" + ", ".join(f"{key} = {spelled(inner)}" for key, inner in value.items()) + "}"
    return f"[{', '.join(map(spelled, value))}]" if isinstance(value, list) else json.dumps(value, ensure_ascii=False)


def _merged(weaker: Json, stronger: Json) -> Json:
    return weaker | {
        key: _merged(weaker[key], value) if isinstance(value, dict) and isinstance(weaker.get(key), dict) else value
        for key, value in stronger.items()
    }
