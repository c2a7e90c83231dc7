"""The plugin in `static/plugins/codex`, as Codex is told of it: its hooks, and the MCP server that has the tools."""

import json
import re
import shlex
import sys
from collections.abc import Iterable
from hashlib import sha256
from pathlib import Path

from engine.wire.codec import Json

FOLDER = "plugins/codex"
ID = "turnleaf@turnleaf"
INSTALLED = "plugins/cache/turnleaf/turnleaf/local"  # in Codex's own folder, where `codex plugin add` would put it
SERVER = "turnleaf_session"  # people call `turnleaf mcp` "turnleaf"
PASSED_ON = ("CODEX_HOME", "TURNLEAF_OFF", "TURNLEAF_TOKEN", "NO_PROXY", "HTTPS_PROXY", "HTTP_PROXY", "SSL_CERT_FILE")

WHOLE = {"additionalContextLimit": 0}  # or Codex cuts our text to 2,500 tokens
# They are the same with and without the gateway, since any change has to be trusted again.
HOOKS: dict[str, Json] = {
    "SessionStart": WHOLE,
    "UserPromptSubmit": WHOLE,
    "PostToolUse": WHOLE | {"async": True},  # if Codex waited, the text would land between a call and its result
    "PostCompact": {},
    "Stop": {},
    "SubagentStop": {},
    "SessionEnd": {"timeout": 3},  # the most that Codex allows
}


def hooks(folder: Path) -> dict[str, list[Json]]:
    """Declare the hooks of the plugin in a folder, by event."""
    handler = {"type": "command", "command": shlex.join(_command(folder, "hook")), "timeout": 60, "async": False}
    return {event: [{"hooks": [handler | more]}] for event, more in HOOKS.items()}


def tool_server(folder: Path, variables: Iterable[str] = ()) -> Json:
    """Declare the MCP server. Codex gives it only the variables that are named here."""
    program, *arguments = _command(folder, "tools")
    return {
        "command": program,
        "args": arguments,
        "env_vars": [*PASSED_ON, *variables],
        "startup_timeout_sec": 30,  # it may have to start Turnleaf
        "omit_tools_from": ["deferred", "code_mode"],  # so that the model has them at once, as tools of their own
        "default_tools_approval_mode": "approve",  # they touch nothing but Turnleaf's notes and windows
    }


def is_trusted(folder: Path, states: Iterable[Json]) -> bool:
    """Whether the user has trusted every hook as it now is, and left it on. `states` are Codex's `[hooks.state]`."""
    trusted = {state.get("trusted_hash") for state in states if state.get("enabled", True)}
    return all(_hash(event, group) in trusted for event, (group,) in hooks(folder).items())


def _hash(event: str, group: Json) -> str:
    """Hash a hook as Codex does when the user trusts it."""
    identity = group | {"event_name": re.sub(r"\B([A-Z])", r"_\1", event).lower()}
    spelled = json.dumps(identity, sort_keys=True, separators=(",", ":"), ensure_ascii=False)
    return f"sha256:{sha256(spelled.encode()).hexdigest()}"


def _command(folder: Path, part: str) -> list[str]:
    return [sys.executable, "-IBS", str(folder), part]
