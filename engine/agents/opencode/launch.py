"""Starting opencode, with Turnleaf's plugin."""

import re
from collections.abc import Iterator
from pathlib import Path

from engine.agents.edits import Edit
from engine.agents.starting import Launch, Launcher, LaunchError, Start
from engine.wire.codec import dumps_text, object_in

MODULE = "plugins/opencode/index.js"
PURE = "OPENCODE_PURE"
CONFIG = "OPENCODE_CONFIG_CONTENT"  # opencode merges it with the user's files


def prepare(start: Start) -> Launch:
    if "--pure" in start.arguments or _is_pure(start):
        raise LaunchError("opencode's pure mode loads no plugin, so it would go around Turnleaf. Start it without.")
    if _loader(start).exists():
        return Launch(start.arguments)
    config = object_in(start.environment.get(CONFIG) or "{}")
    if config is None or not isinstance(plugins := config.get("plugin", []), list):
        raise LaunchError(f"Turnleaf adds a plugin to {CONFIG}. Make that a plain JSON object, with no comments.")
    ours = (start.static / MODULE).as_uri()
    return Launch(start.arguments, {CONFIG: dumps_text(config | {"plugin": [*plugins, ours]})})


def set_up(start: Start) -> list[Edit]:
    return [start.loader(_loader(start), MODULE)]


def faults(start: Start, version: str) -> Iterator[str]:
    if _is_pure(start):
        yield f"{PURE} keeps every plugin from loading. Run `unset {PURE}`."
    if re.match(r"[2-9]\.", version):
        yield f"opencode {version} has another plugin API. Run `npm install --global opencode-ai@1`."


def _is_pure(start: Start) -> bool:
    return start.environment.get(PURE) in ("1", "true")


def _loader(start: Start) -> Path:
    return start.folder("XDG_CONFIG_HOME", "~/.config") / "opencode/plugins/turnleaf.js"


LAUNCHER = Launcher("npm install --global opencode-ai", prepare, set_up, tested="1.19.5", faults=faults)
