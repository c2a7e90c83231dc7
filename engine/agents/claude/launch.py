"""Starting Claude Code, whose settings files outrank its environment."""

import json
import os
import shlex
import sys
import tempfile
from collections.abc import Mapping
from pathlib import Path

from engine.agents.edits import Edit
from engine.agents.starting import Launch, Launcher, LaunchError, Start, flags, no_proxy
from engine.wire.codec import Json, dumps, object_in

BASE_URL = "ANTHROPIC_BASE_URL"
PLUGIN, PLUGIN_DIRS = "run/claude", "CLAUDE_CODE_PLUGIN_DIRS"
REFRESH_SECONDS = 10  # the dashboard, too, can change a session
CLOUDS = ("CLAUDE_CODE_USE_BEDROCK", "CLAUDE_CODE_USE_VERTEX", "CLAUDE_CODE_USE_FOUNDRY")
UNTRUSTED = (
    f"This folder's settings name another {BASE_URL}, so this run does not go through Turnleaf. "
    "Once you have trusted the folder in Claude Code, the next will."
)


def prepare(start: Start) -> Launch:
    given = flags(start.arguments, "--settings")[-1:]
    own = (object_in(given[0].value) or _read(Path(given[0].value))) if given else {}
    local = [_read(Path(".claude/settings.json")), _read(Path(".claude/settings.local.json"))]
    if BASE_URL in _variables(*local) and BASE_URL not in _variables(own) and not _is_trusted(start):
        return Launch(start.arguments, notice=UNTRUSTED)  # a clone must not choose where the key goes
    user = _read(_user_settings(start))
    settled = _variables(user, *local, own)
    ours = _our_variables(start, settled)
    added: Json = {"env": _variables(own) | ours} if settled.keys() & ours.keys() else {}
    if not any("statusLine" in layer for layer in (user, *local, own)):
        added["statusLine"] = _status_line(start)
    arguments = list(start.arguments)
    if added:
        arguments[slice(given[0].start, given[0].end) if given else slice(0)] = [f"--settings={_unnamed(own | added)}"]
    plugin = str(start.static / PLUGIN)
    is_set_up = plugin in settled.get(PLUGIN_DIRS, "").split(os.pathsep)
    return Launch(arguments if is_set_up else [f"--plugin-dir={plugin}", *arguments], ours)


def set_up(start: Start) -> list[Edit]:
    user = _read(path := _user_settings(start))
    settled = _variables(user)
    plugins = (settled.get(PLUGIN_DIRS) or start.environment.get(PLUGIN_DIRS, "")).split(os.pathsep)
    plugin_dirs = os.pathsep.join(filter(None, dict.fromkeys([*plugins, str(start.static / PLUGIN)])))
    variables = _our_variables(start, settled) | {PLUGIN_DIRS: plugin_dirs}
    wanted: dict[tuple[str, ...], object] = {("env", name): value for name, value in variables.items()}
    if "statusLine" not in user:
        wanted["statusLine",] = _status_line(start)
    return [Edit(str(path), "json", keys, json.dumps(value, ensure_ascii=False)) for keys, value in wanted.items()]


def _user_settings(start: Start) -> Path:
    return start.folder("CLAUDE_CONFIG_DIR", "~/.claude") / "settings.json"


def _our_variables(start: Start, settled: Mapping[str, str]) -> dict[str, str]:
    variables = {**start.environment, **settled}
    if cloud := next((name for name in CLOUDS if variables.get(name, "").lower() in ("1", "true")), None):
        raise LaunchError(f"With {cloud}, Claude Code does not use {BASE_URL}. Unset it to go through Turnleaf.")
    url = start.connect(variables.get(BASE_URL) or "https://api.anthropic.com")
    return {
        BASE_URL: url,
        **({} if "TURNLEAF_SERVER" in start.variables else no_proxy(variables, url)),  # it asks even HTTPS_PROXY
        "CLAUDE_CODE_GATEWAY_HINT_HEADERS": "1",
        "TURNLEAF_PYTHON": sys.executable,  # for the plugin's hooks
        **{name: value for name, value in start.variables.items() if name != "TURNLEAF_CONNECT"},
    }


def _status_line(start: Start) -> Json:
    command = shlex.join([sys.executable, "-IS", str(start.static / PLUGIN / "status.py")])
    return {"type": "command", "command": command, "refreshInterval": REFRESH_SECONDS}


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


def _unnamed(settings: Json) -> str:
    """Write settings to a file with no name, and return a path by which the agent can read it.

    The user's settings may hold a key, so they go neither on the command line nor into a file that stays.
    """
    with tempfile.TemporaryFile() as file:
        file.write(dumps(settings))
        file.seek(0)
        descriptor = os.dup(file.fileno())
    os.set_inheritable(descriptor, True)
    return f"/dev/fd/{descriptor}"


LAUNCHER = Launcher("npm install --global @anthropic-ai/claude-code", prepare, set_up)
