"""Starting Codex with the plugin. Its provider keeps its name, by which Codex finds the sessions to resume."""

import json
from collections.abc import Iterator
from pathlib import Path

from msgspec import Struct

from engine.agents.agent import OFF_HEADER
from engine.agents.codex import config, plugin, release
from engine.agents.edits import Edit
from engine.agents.starting import Launch, Launcher, LaunchError, Start, flags
from engine.wire.codec import Json

LOCAL_PORTS = {"ollama": 11434, "lmstudio": 1234}
BEDROCK = "amazon-bedrock"
MANIFEST = {"name": "turnleaf", "description": "Turnleaf's meter, notices and tools. `turnleaf setup codex` wrote it."}
COMPACTS_AT_RATIO = 0.9  # of a budget, as Codex does of a window
WITHOUT_HOOKS = {True: "Codex shows no meter and no notices", False: "Turnleaf misses most of a session"}  # by door
NO_PLUGINS = "Codex loads no plugins, since its config.toml says so. Run `codex features enable plugins`."
TRUST = "Start `{command}` in a terminal, and trust them when Codex asks, or under /hooks."


class Provider(Struct, frozen=True):
    name: str
    url: str
    keys: tuple[str, ...] = ()  # of its base URL in the configuration. Codex's local ones have a variable for that


def wants_gateway(start: Start) -> bool:
    """Keep the gateway wherever it can serve, since no hook can take the place of Codex's summary."""
    return not _provider_name(start, config.in_force(start)).startswith(BEDROCK)


def prepare(start: Start) -> Launch:
    own, folder = config.in_force(start), start.static / plugin.FOLDER
    provider = _provider(start, own)
    settings, variables = _around_set_up(start, provider), {"TURNLEAF_PROVIDER": provider.url or provider.name}
    if start.gateway and provider.name in LOCAL_PORTS:
        variables["CODEX_OSS_BASE_URL"] = start.connect(provider.url)
    elif start.gateway:
        settings[".".join(provider.keys)] = _gateway_url(start, provider)
    elif budget := int(start.variables.get("TURNLEAF_BUDGET", 0)):
        settings["model_auto_compact_token_limit"] = int(budget * COMPACTS_AT_RATIO)
    if _offers_tools(start, provider):
        settings[f"mcp_servers.{plugin.SERVER}"] = plugin.tool_server(folder, [*start.variables, "TURNLEAF_PROVIDER"])
    for event, ours in plugin.hooks(folder).items():
        theirs = [groups for layer in config.overrides(start) if (groups := config.at(layer, "hooks", event))]
        settings[f"hooks.{event}"] = [*(theirs[-1] if theirs and isinstance(theirs[-1], list) else []), *ours]
    needs_trust = "--dangerously-bypass-hook-trust" not in start.arguments
    notice = _idle_hooks(start, own, folder, "turnleaf run codex") if needs_trust else ""
    return Launch(_with_settings(start, settings), variables, notice)


def bypass(start: Start) -> Launch:
    """Give Codex its own provider back, and leave out the plugin, if it was set up."""
    is_set_up = start.read(path := config.user_file(start)) != _on_disk(path)
    settings = _around_set_up(start, _provider(start, config.in_force(start))) if is_set_up else {}
    return Launch(_with_settings(start, settings))


def set_up(start: Start) -> list[Edit]:
    own, folder = config.in_force(start), release.home(start.environment) / plugin.INSTALLED
    provider = _provider(start, own)
    if not start.gateway and config.at(own, "features", "plugins") is False:
        raise LaunchError(NO_PLUGINS)
    files: dict[str, object] = {
        ".codex-plugin/plugin.json": MANIFEST,
        "hooks/hooks.json": {"hooks": plugin.hooks(folder)},
        "variables.json": {**start.variables, "TURNLEAF_PROVIDER": provider.url or provider.name},
    }
    settings: dict[tuple[str, ...], object] = {("plugins", plugin.ID): {"enabled": True}}
    if _offers_tools(start, provider):
        files[".mcp.json"] = {"mcpServers": {plugin.SERVER: plugin.tool_server(folder)}}
    if start.gateway:
        settings |= _route_for_good(start, own, provider)
    elif budget := int(start.variables.get("TURNLEAF_BUDGET", 0)):
        settings["model_auto_compact_token_limit",] = int(budget * COMPACTS_AT_RATIO)
    return [
        *start.copy(plugin.FOLDER, folder),
        *(Edit(str(folder / name), "file", (), json.dumps(value, indent=2)) for name, value in files.items()),
        *(Edit(str(config.user_file(start)), "toml", keys, config.spelled(value)) for keys, value in settings.items()),
    ]


def faults(start: Start, version: str) -> Iterator[str]:
    own = config.in_force(start)
    if config.at(own, "features", "plugins") is False:
        yield NO_PLUGINS
    elif idle := _idle_hooks(start, own, release.home(start.environment) / plugin.INSTALLED, "codex"):
        yield idle
    provider = _provider(start, _as_it_stands(start), asks=False)
    if start.gateway and "/to/" not in provider.url:
        yield f"Its provider, {provider.name}, is not reached through the gateway. Run `turnleaf setup codex`."


def _idle_hooks(start: Start, own: Json, folder: Path, command: str) -> str:
    """Say why Codex would not run the plugin's hooks, and what to do. Empty if it would."""
    loss, states = WITHOUT_HOOKS[start.gateway], config.at(own, "hooks", "state")
    if config.at(own, "features", "hooks") is False:
        return f"Hooks are off in Codex's config.toml, so {loss}. Run `codex features enable hooks`."
    if plugin.is_trusted(folder, states.values() if isinstance(states, dict) else ()):
        return ""
    return f"Turnleaf's hooks wait to be trusted, and until then {loss}. {TRUST.format(command=command)}"


def _offers_tools(start: Start, provider: Provider) -> bool:
    """Whether the tools are to be Codex's own. It sends those as a namespace, which llama.cpp for one leaves out.

    So with any provider but OpenAI the gateway adds them as plain functions, if it is there.
    """
    return provider.name == "openai" or not start.gateway


def _route_for_good(start: Start, own: Json, provider: Provider) -> dict[tuple[str, ...], object]:
    if provider.name in LOCAL_PORTS:
        raise LaunchError(f"Codex's config.toml cannot name a base URL for {provider.name}. Use `turnleaf run codex`.")
    settings: dict[tuple[str, ...], object] = {provider.keys: _gateway_url(start, provider)}
    if provider.name != "openai":  # whose headers Codex lets nobody set
        headers, off = (*provider.keys[:-1], "env_http_headers"), "TURNLEAF_OFF"
        settings |= {headers: {OFF_HEADER: off}} if config.at(own, *headers) is None else {(*headers, OFF_HEADER): off}
    return settings


def _around_set_up(start: Start, provider: Provider) -> dict[str, object]:
    """Return the settings that undo `turnleaf setup` for one run."""
    now, before = _as_it_stands(start), config.parsed(path := config.user_file(start), start.read(path))
    settings: dict[str, object] = {}
    if config.at(now, "plugins", plugin.ID):
        settings[f"plugins.{plugin.ID}.enabled"] = False
    if provider.keys and config.at(now, *provider.keys) != config.at(before, *provider.keys):
        settings[".".join(provider.keys)] = provider.url
    return settings


def _with_settings(start: Start, settings: dict[str, object]) -> list[str]:
    """Add `-c` flags. Of those on both sides of a subcommand only the later count, so ours follow the user's last."""
    at = max((flag.end for flag in flags(start.arguments, "-c", "--config")), default=0)
    ours = [word for key, value in settings.items() for word in ("-c", f"{key}={config.spelled(value)}")]
    return [*start.arguments[:at], *ours, *start.arguments[at:]]


def _gateway_url(start: Start, provider: Provider) -> str:
    if not provider.url:
        raise LaunchError(
            f"Turnleaf found no [model_providers.{provider.name}] in Codex's config.toml. "
            "Define it there, or use --no-gateway."
        )
    return start.connect(provider.url, logs=str(release.home(start.environment)))


def _provider_name(start: Start, own: Json) -> str:
    if "--oss" not in start.arguments:
        return str(own.get("model_provider", "openai"))
    named = [flag.value for flag in flags(start.arguments, "--local-provider")]
    return named[-1] if named else str(own.get("oss_provider", "ollama"))


def _provider(start: Start, own: Json, *, asks: bool = True) -> Provider:
    """Find the provider that Codex would call. Unless `asks`, OpenAI's own URL is left empty: Codex has to tell it."""
    name = _provider_name(start, own)
    if name in LOCAL_PORTS:
        port = start.environment.get("CODEX_OSS_PORT") or LOCAL_PORTS[name]
        return Provider(name, start.environment.get("CODEX_OSS_BASE_URL") or f"http://localhost:{port}/v1")
    if name != "openai" and not config.at(own, "model_providers", name, "name"):
        return Provider(name, "")
    keys = ("openai_base_url",) if name == "openai" else ("model_providers", name, "base_url")
    return Provider(name, str(config.at(own, *keys) or (_openai(start) if asks else "")), keys)


def _openai(start: Start) -> str:
    if not start.environment.get("CODEX_API_KEY") and "using ChatGPT" in start.ask("login", "status"):
        return "https://chatgpt.com/backend-api/codex"
    return "https://api.openai.com/v1"


def _as_it_stands(start: Start) -> Json:
    """Read the user's config.toml, with whatever `turnleaf setup` has written in it."""
    return config.parsed(path := config.user_file(start), _on_disk(path))


def _on_disk(path: Path) -> str | None:
    return path.read_bytes().decode("utf-8-sig") if path.exists() else None


LAUNCHER = Launcher(
    "npm install --global @openai/codex",
    prepare,
    set_up,
    "::",  # since no flag adds a skill, and Codex sends no command that it does not know
    release.release_all,
    wants_gateway=wants_gateway,
    bypass=bypass,
    after_setup=f"Codex runs no hook until you trust it. {TRUST.format(command='codex')}",
    tested="0.177.3",
    faults=faults,
)
