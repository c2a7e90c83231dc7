"""Put the plugin into dsh's folder, and one line into its patch file. That needs neither dsh nor pnpm on PATH."""

import codecs
import json
import os
import shutil
from pathlib import Path
from typing import Any

from django.conf import settings
from django.core.management import CommandError, CommandParser
from pydantic import TypeAdapter, ValidationError

from config.management.base import TurnleafCommand
from config.sections import UpstreamUrl
from engine.agents.edits import yaml_list

WAS_BLANK = "patch-was-blank"  # a file in the plugin's folder, so that removing it leaves the patch file there
MARK = ("written by `turnleaf plugin install`",)


class Command(TurnleafCommand):
    help = "Add the button and /smart-compact to dsh's web UI, or remove them."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("action", choices=["install", "remove"])
        parser.add_argument("--url", default="", help="a Turnleaf on another machine; dsh then needs TURNLEAF_TOKEN")

    def handle(self, *args: Any, **options: Any) -> str:
        home = Path(os.environ.get("DSH_HOME") or "~/.dsh").expanduser().absolute()
        patch, folder = home / "cordis.patch.yml", home / "turnleaf-dsh"
        try:
            if options["action"] == "remove":
                return _remove(patch, folder)
            return _install(patch, folder, _checked(options["url"]))
        except (OSError, UnicodeDecodeError) as problem:
            raise CommandError(f"Cannot update {patch}: {problem}. DSH_HOME names dsh's folder.") from None


def _checked(url: str) -> str:
    try:
        return url and TypeAdapter[str](UpstreamUrl).validate_python(url)
    except ValidationError:
        raise CommandError(f"--url must be like https://turnleaf.example.com, not {url!r}.") from None


def _install(patch: Path, folder: Path, url: str) -> str:
    row = {"id": "turnleaf", "name": str(folder / "index.js"), "config": {"home": str(settings.HOME), "url": url}}
    before = _read(patch)
    try:
        text = yaml_list.put(before, MARK, json.dumps({"insert": [row]}, ensure_ascii=False))
    except ValueError:
        raise CommandError(f"{patch} must be a YAML list with a `- ` before each entry. Nothing was changed.") from None
    shutil.copytree(settings.ASSETS / "static" / "dsh-plugin", folder, dirs_exist_ok=True)
    if patch.exists() and not before.strip():
        (folder / WAS_BLANK).touch()
    _write(patch, text)
    return f"Installed in {folder}. Restart dsh's web UI to see the button."


def _remove(patch: Path, folder: Path) -> str:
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
