"""Starting dsh, with the button and the commands as a patch over its profile."""

import json

from engine.agents.edits import Edit
from engine.agents.starting import Launch, Launcher, Start

PATCH = "cordis.patch.yml"
FOLDER = "turnleaf-dsh"  # in dsh's own, where `turnleaf plugin install` puts the plugin
BASE_URL = "DEEPSEEK_BASE_URL"
DEEPSEEK = "https://api.deepseek.com"


def prepare(start: Start) -> Launch:
    if start.arguments[:1] == ["plugin"]:
        return Launch(start.arguments)
    provider = start.environment.get(BASE_URL) or _default_provider(start)
    at = int(bool(start.arguments) and not start.arguments[0].startswith("-"))  # a bare profile name must come first
    arguments = [*start.arguments[:at], "--patch", _patch(start), *start.arguments[at:]]
    return Launch(arguments, {BASE_URL: start.connect(provider)})


def set_up(start: Start) -> list[Edit]:
    home = start.folder("DSH_HOME", "~/.dsh")
    loader = start.loader(home / "turnleaf-setup.mjs", "run/dsh.js")
    entry = json.dumps({"insert": [{"id": "turnleaf-setup", "name": loader.path}]}, ensure_ascii=False)
    return [loader, Edit(str(home / PATCH), "yaml", ("written by `turnleaf setup`",), entry)]


def _default_provider(start: Start) -> str:
    """Return the base URL that this version of dsh uses by default.

    Version 0.1 speaks Chat Completions. Later ones speak Messages, which DeepSeek serves at another path.
    """
    return DEEPSEEK if start.ask("--version").startswith("0.1.") else f"{DEEPSEEK}/anthropic"


def _patch(start: Start) -> str:
    rows: list[object] = [{"id": "turnleaf-reroute", "name": str(start.static / "run/dsh.js")}]
    is_installed = (start.folder("DSH_HOME", "~/.dsh") / FOLDER).exists()
    if not is_installed:
        plugin = start.static / "dsh-plugin/index.js"
        config = {"home": str(start.home), "url": start.variables.get("TURNLEAF_SERVER", "")}
        rows.append({"id": "turnleaf", "name": str(plugin), "config": config})
    path = start.home / ("dsh-reroute.yml" if is_installed else "dsh-patch.yml")
    text = json.dumps([{"insert": rows}], ensure_ascii=False)
    if not path.exists() or path.read_text("utf-8") != text:  # another dsh may be reading it
        path.write_text(text, "utf-8")
    return str(path)


LAUNCHER = Launcher("pipx install --include-deps --pip-args=--pre deepseek-harness-sdk", prepare, set_up)
