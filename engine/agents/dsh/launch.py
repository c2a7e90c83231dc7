"""Starting dsh, with Turnleaf's plugin as a patch over its profile."""

import json

from engine.agents.edits import Edit
from engine.agents.starting import Launch, Launcher, Start, store

PATCH = "cordis.patch.yml"
FOLDER = "turnleaf-dsh"  # in dsh's own, where `turnleaf plugin install` puts the plugin
MODULE = "plugins/dsh/index.js"


def prepare(start: Start) -> Launch:
    if start.arguments[:1] == ["plugin"]:
        return Launch(start.arguments)
    at = int(bool(start.arguments) and not start.arguments[0].startswith("-"))  # a bare profile name must come first
    return Launch([*start.arguments[:at], "--patch", _patch(start), *start.arguments[at:]])


def set_up(start: Start) -> list[Edit]:
    home = start.folder("DSH_HOME", "~/.dsh")
    loader = start.loader(home / "turnleaf-setup.mjs", MODULE)
    entry = json.dumps({"insert": [{"id": "turnleaf-setup", "name": loader.path}]}, ensure_ascii=False)
    return [loader, Edit(str(home / PATCH), "yaml", ("written by `turnleaf setup`",), entry)]


def _patch(start: Start) -> str:
    """Write the patch for one run. dsh refuses two copies of a package, so it turns off an installed one."""
    is_installed = (start.folder("DSH_HOME", "~/.dsh") / FOLDER).exists()
    rows: list[object] = [{"id": "turnleaf", "disabled": True}] if is_installed else []
    rows.append({"insert": [{"id": "turnleaf-run", "name": str(start.static / MODULE)}]})
    path = start.home / ("dsh-replace.yml" if is_installed else "dsh-patch.yml")
    store(path, json.dumps(rows, ensure_ascii=False))
    return str(path)


LAUNCHER = Launcher(
    "pipx install --include-deps --pip-args=--pre deepseek-harness-sdk", prepare, set_up, tested="0.2.1rc2"
)
