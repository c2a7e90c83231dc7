"""Installing the plugin: a folder in dsh's, and one line in its patch file. That needs neither dsh nor pnpm on PATH."""

import codecs
import json
import os
import shutil
from pathlib import Path

from engine.agents.edits import yaml_list
from engine.agents.starting import LaunchError

PATCH = "cordis.patch.yml"
FOLDER = "turnleaf-dsh"
WAS_BLANK = "patch-was-blank"  # a file in the plugin's folder, so that removing it leaves the patch file there
MARK = ("written by `turnleaf plugin install`",)


def places() -> tuple[Path, Path]:
    """Return dsh's patch file, and the folder that the plugin is installed in."""
    home = Path(os.environ.get("DSH_HOME") or "~/.dsh").expanduser().absolute()
    return home / PATCH, home / FOLDER


def install(static: Path, home: Path, url: str) -> str:
    """Install the plugin for the data folder `home`, or for the server at `url`, and say what was done."""
    patch, folder = places()
    row = {"id": "turnleaf", "name": str(folder / "index.js"), "config": {"home": str(home), "url": url}}
    before = _read(patch)
    try:
        text = yaml_list.put(before, MARK, json.dumps({"insert": [row]}, ensure_ascii=False))
    except ValueError:
        raise LaunchError(f"{patch} must be a YAML list with a `- ` before each entry. Nothing was changed.") from None
    shutil.copytree(static / "dsh-plugin", folder, dirs_exist_ok=True)
    if patch.exists() and not before.strip():
        (folder / WAS_BLANK).touch()
    _write(patch, text)
    return f"Installed in {folder}. Restart dsh's web UI to see the button."


def remove() -> str:
    """Remove the plugin and its line, and say what was done."""
    patch, folder = places()
    others = yaml_list.put(_read(patch), MARK, None)
    if not yaml_list.get(_read(patch), MARK) and not folder.exists():
        return f"The plugin is not installed in {folder.parent}."
    if not others.strip() and not (folder / WAS_BLANK).exists():
        patch.unlink(missing_ok=True)
    else:
        _write(patch, others)
    if folder.exists():
        shutil.rmtree(folder)
    return f"Removed from {folder.parent}."


def _read(patch: Path) -> str:
    return patch.read_bytes().decode("utf-8-sig") if patch.exists() else ""


def _write(patch: Path, text: str) -> None:
    had_bom = patch.exists() and patch.read_bytes().startswith(codecs.BOM_UTF8)
    patch.write_bytes(text.encode("utf-8-sig" if had_bom else "utf-8"))
