"""Starting pi, with Turnleaf's extension."""

from pathlib import Path

from engine.agents.edits import Edit
from engine.agents.starting import Launch, Launcher, Start

MODULE = "plugins/pi/index.js"
SUBCOMMANDS = {"install", "remove", "uninstall", "update", "list", "config"}  # they must come first, and call no model


def prepare(start: Start) -> Launch:
    if SUBCOMMANDS.intersection(start.arguments[:1]) or _is_loaded(start):
        return Launch(start.arguments)
    return Launch(["--extension", str(start.static / MODULE), *start.arguments])


def set_up(start: Start) -> list[Edit]:
    return [start.loader(_loader(start), MODULE, "{ default }")]


def _is_loaded(start: Start) -> bool:
    return _loader(start).exists() and not {"--no-extensions", "-ne"}.intersection(start.arguments)


def _loader(start: Start) -> Path:
    return start.folder("PI_CODING_AGENT_DIR", "~/.pi/agent") / "extensions/turnleaf.js"


LAUNCHER = Launcher("npm install --global @mariozechner/pi-coding-agent", prepare, set_up, tested="0.73.1")
