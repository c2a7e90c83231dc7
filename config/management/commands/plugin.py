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
from config.setup.changes import Changes
from engine.agents.dsh.launch import FOLDER, MODULE, PATCH
from engine.agents.edits import Edit
from engine.context.identity import hashed


class Command(TurnleafCommand):
    help = "Add Turnleaf's plugin to dsh, with the button in its web UI, or remove it."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("action", choices=["install", "remove"])
        parser.add_argument("--url", default="", help="a Turnleaf on another machine; dsh then needs TURNLEAF_TOKEN")

    def handle(self, *args: Any, **options: Any) -> str:
        home = Path(os.environ.get("DSH_HOME") or "~/.dsh").expanduser().absolute()
        try:
            return _remove(home) if options["action"] == "remove" else _install(home, _checked(options["url"]))
        except OSError as problem:
            raise CommandError(f"Cannot update {home}: {problem}. DSH_HOME names dsh's folder.") from None


def _install(home: Path, url: str) -> str:
    """Copy the plugin into dsh's folder, and name it in the patch file. That needs neither dsh nor pnpm on PATH."""
    folder, changes = home / FOLDER, Changes(_record(home))
    row = {"id": "turnleaf", "name": str(folder / "index.js"), "config": {"home": str(settings.HOME), "url": url}}
    changes.remove(_line(home))  # so that the record never takes an earlier line of ours for the user's
    changes.make([_line(home, json.dumps({"insert": [row]}, ensure_ascii=False))])
    module = settings.ASSETS / "static" / MODULE
    shutil.copytree(module.parent, folder, ignore=shutil.ignore_patterns("host.js"), dirs_exist_ok=True)
    # dsh serves the button's half from here. The other stays with the files that it shares, and is upgraded with them.
    (folder / module.name).write_text(f"export * from {json.dumps(module.as_uri())};\n")
    changes.write_made()
    return f"Installed in {folder}. Restart dsh's web UI to see the button."


def _remove(home: Path) -> str:
    folder, changes = home / FOLDER, Changes(_record(home))
    changes.remove(_line(home))  # also one that this data folder has no record of
    if not changes.texts and not folder.exists():
        return f"The plugin is not installed in {home}."
    changes.undo()
    if folder.exists():
        shutil.rmtree(folder)
    changes.write_undone()
    return f"Removed from {home}."


def _record(home: Path) -> str:
    """Name the record for one dsh folder. It lies apart from those of the agents that are set up."""
    return f"plugins/dsh-{hashed(str(home)):x}"


def _line(home: Path, entry: str = "") -> Edit:
    return Edit(str(home / PATCH), "yaml", ("written by `turnleaf plugin install`",), entry)


def _checked(url: str) -> str:
    try:
        return url and TypeAdapter[str](UpstreamUrl).validate_python(url)
    except ValidationError:
        raise CommandError(f"--url must be like https://turnleaf.example.com, not {url!r}.") from None
