"""Starting Claude Code with the plugin. Its settings files outrank its environment, and both may name its provider."""

import json
import os
import re
from collections.abc import Iterator, Mapping
from hashlib import sha256
from pathlib import Path
from urllib.parse import urlsplit

from engine.agents.edits import Edit
from engine.agents.starting import Launch, Launcher, LaunchError, Start, flags, no_proxy, store
from engine.wire.codec import Json, object_in

BASE_URL, ANTHROPIC = "ANTHROPIC_BASE_URL", "https://api.anthropic.com"
PLUGIN = "plugins/claude"
OLDEST = (2, 1, 287)  # the first version with mods
CLOUDS = ("CLAUDE_CODE_USE_BEDROCK", "CLAUDE_CODE_USE_VERTEX", "CLAUDE_CODE_USE_FOUNDRY")
MANAGED = ("/etc/claude-code/managed-settings.json", "/Library/Application Support/ClaudeCode/managed-settings.json")
NETWORK = re.compile(r"(?i:(?:https?|all|no)_proxy)|NODE_EXTRA_CA_CERTS|SSL_CERT_(?:FILE|DIR)")
SWITCHES = ("disableAllHooks", "allowManagedModsOnly", "allowManagedHooksOnly")  # each turns a person's mods off


def wants_gateway(start: Start) -> bool:
    """Add the gateway only for a custom provider, where it takes nothing away."""
    is_custom = urlsplit(_provider(start)).hostname != urlsplit(ANTHROPIC).hostname
    return is_custom and not _bar_to_gateway(start)


def prepare(start: Start) -> Launch:
    variables = {**start.variables, **_direct(start), **_route(start)}
    notice = ""
    if reason := obstacle(start, start.ask("--version")):
        rest = "The gateway does its work, and commands start with `::`." if start.gateway else _offer("run")
        notice = f"Turnleaf's plugin cannot run, since {reason}. {rest}"
    # A copy, since Claude Code writes its type declarations into the folder. It takes the place of one that is set up.
    for edit in start.copy(PLUGIN, folder := start.home / PLUGIN):
        store(Path(edit.path), edit.new)
    launch = _with_variables(start, variables)
    return Launch([f"--plugin-dir={folder}", *launch.arguments], launch.environment, notice)


def bypass(start: Start) -> Launch:
    """Give Claude Code its own provider back, if it was set up with the gateway."""
    return _with_variables(start, route) if (route := _route(start)) else Launch(start.arguments)


def set_up(start: Start) -> list[Edit]:
    if not start.gateway and (reason := obstacle(start, start.ask("--version"))):
        raise LaunchError(f"Turnleaf's plugin could not run, since {reason}. {_offer('setup')}")
    folder = _config_folder(start) / "skills/turnleaf"  # the terminal, the desktop app and the IDEs all load from here
    variables = {**_direct(start), **(_route(start) if start.gateway else {})}
    settings = str(_user_settings(start))
    return [
        *start.copy(PLUGIN, folder),
        Edit(str(folder / "variables.json"), "file", (), json.dumps(dict(start.variables), indent=2)),
        *(Edit(settings, "json", ("env", name), json.dumps(value)) for name, value in variables.items()),
    ]


def obstacle(start: Start, version: str = "") -> str:
    """Say why Claude Code would not load the plugin, or "" if it would. `version` is what its --version prints."""
    if (found := re.match(r"(\d+)\.(\d+)\.(\d+)", version)) and tuple(map(int, found.groups())) < OLDEST:
        return f"Claude Code {found[0]} is older than {'.'.join(map(str, OLDEST))} (`claude update` mends that)"
    if flag := next((each for each in ("--bare", "--safe-mode") if each in start.arguments), None):
        return f"{flag} turns mods off"
    settings = {name: value for layer in _layers(start) for name, value in layer.items()}
    return next((f"{name} in Claude Code's settings turns mods off" for name in SWITCHES if settings.get(name)), "")


def network(start: Start) -> dict[str, str]:
    """Find the proxy and the certificates in the user's and the managed settings. A project's may be a stranger's."""
    user, _project, _local, _given, *managed = _layers(start)
    return {name: value for name, value in _variables(user, *managed).items() if NETWORK.fullmatch(name)}


def faults(start: Start, version: str) -> Iterator[str]:
    if reason := obstacle(start, version):
        yield f"Its plugin cannot run, since {reason}. Change that, or run `turnleaf setup --gateway claude`."
    folder = Path(".claude").absolute()
    if start.gateway and folder != _config_folder(start) and BASE_URL in _variables(*_layers(start)[1:3]):
        advice = "Here, use `turnleaf run --gateway claude`."
        yield f"The settings in {folder} name a {BASE_URL}, which goes around the gateway. {advice}"


def _offer(command: str) -> str:
    return f"`turnleaf {command} --gateway claude` works without it, but changes the requests: see docs/claude-code.md."


def _route(start: Start) -> dict[str, str]:
    """Return the variables that send Claude Code's requests through the gateway, or else around one that is set up."""
    if not start.gateway:
        written, own = (_variables(settings) for settings in (_read(_user_settings(start)), _layers(start)[0]))
        return {BASE_URL: _provider(start)} if written.get(BASE_URL) != own.get(BASE_URL) else {}
    if reason := _bar_to_gateway(start):
        raise LaunchError(f"The gateway cannot serve Claude Code, since {reason}. The plugin can: use --no-gateway.")
    return {BASE_URL: start.connect(_provider(start)), "CLAUDE_CODE_GATEWAY_HINT_HEADERS": "1"}


def _direct(start: Start) -> dict[str, str]:
    """Keep the user's proxy out of the way to their own server. Claude Code would ask even HTTPS_PROXY for it."""
    if "TURNLEAF_SERVER" in start.variables:
        return {}
    return no_proxy(_environment(start), json.loads(start.variables["TURNLEAF_CONNECT"])["server"])


def _bar_to_gateway(start: Start) -> str:
    variables = _environment(start)
    if cloud := next((name for name in CLOUDS if variables.get(name, "").lower() in ("1", "true")), None):
        return f"with {cloud} it does not use {BASE_URL}"
    if variables.get("CLAUDE_CODE_CLIENT_CERT"):
        return "the gateway presents no client certificate"
    _, project, local, given, *_ = _layers(start)
    if BASE_URL in _variables(project, local) and BASE_URL not in _variables(given) and not _is_trusted(start):
        return f"this folder's settings name a {BASE_URL}, and you have not trusted it yet"  # it could steal the key
    return ""


def _provider(start: Start) -> str:
    return _environment(start).get(BASE_URL) or ANTHROPIC


def _with_variables(start: Start, variables: Mapping[str, str]) -> Launch:
    """Pass variables so that they outrank the settings files, and last when Claude Code starts itself again."""
    if flags(start.arguments, "--settings"):  # only one counts, and the user's may hold a key, so it is not copied
        for_plugin = {"TURNLEAF_BASE_URL": variables[BASE_URL]} if BASE_URL in variables else {}
        return Launch(start.arguments, {**variables, **for_plugin})
    text = json.dumps({"env": variables})
    store(path := start.home / f"claude-settings/{sha256(text.encode()).hexdigest()[:16]}.json", text)
    return Launch([f"--settings={path}", *start.arguments], variables)


def _config_folder(start: Start) -> Path:
    return start.folder("CLAUDE_CONFIG_DIR", "~/.claude")


def _user_settings(start: Start) -> Path:
    return _config_folder(start) / "settings.json"


def _layers(start: Start) -> list[Json]:
    """Read the settings, weakest first: the user's, the project's, the local ones, the flag's, and managed ones.

    A set-up is for every folder, so a project's settings have no say in it.
    """
    user = object_in(start.read(_user_settings(start)) or "") or {}
    is_run = not start.for_good and Path(".claude").absolute() != _config_folder(start)
    project, local = (_read(Path(f".claude/settings{kind}.json")) if is_run else {} for kind in ("", ".local"))
    given = [object_in(flag.value) or _read(Path(flag.value)) for flag in flags(start.arguments, "--settings")]
    return [user, project, local, given[-1] if given else {}, *(_read(Path(path)) for path in MANAGED)]


def _environment(start: Start) -> dict[str, str]:
    return {**start.environment, **_variables(*_layers(start))}


def _read(path: Path) -> Json:
    """Read a JSON file of Claude Code's. A missing or broken one counts as empty: the agent will report it."""
    return (object_in(path.read_bytes()) or {}) if os.path.isfile(path) else {}  # noqa: PTH113 (a long name is no error)


def _variables(*layers: Json) -> dict[str, str]:
    tables = (layer["env"] for layer in layers if isinstance(layer.get("env"), dict))
    return {name: str(value) for table in tables for name, value in table.items()}


def _is_trusted(start: Start) -> bool:
    """Whether Claude Code trusts the current folder. With --print it does so without asking."""
    projects = _read(start.folder("CLAUDE_CONFIG_DIR", "~") / ".claude.json").get("projects", {})
    accepted = projects.get(Path.cwd().as_posix(), {}).get("hasTrustDialogAccepted")
    return bool(accepted or {"-p", "--print"}.intersection(start.arguments))


LAUNCHER = Launcher(
    "npm install --global @anthropic-ai/claude-code",
    prepare,
    set_up,
    wants_gateway=wants_gateway,
    bypass=bypass,
    tested="2.1.358",
    network=network,
    faults=faults,
)
