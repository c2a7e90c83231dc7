"""Put the plugin into dsh's folder, and one line into its patch file. That needs neither dsh nor pnpm on PATH."""

import json
import os
import re
import shutil
from pathlib import Path
from typing import Any

from django.conf import settings
from django.core.management import CommandError, CommandParser
from pydantic import TypeAdapter, ValidationError

from config.management.base import TurnleafCommand
from config.sections import UpstreamUrl

MARK = "# written by `turnleaf plugin install`"
OUR_LINE = re.compile(rf"^.*{MARK}\r?\n?", re.MULTILINE)
FIRST_ENTRY = re.compile(r"^( *)(?!#|---)(\S.*?)[ \t]*(?:#.*)?(?:\r?\n|\Z)", re.MULTILINE)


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
    line = f"- {json.dumps({'insert': [row]}, ensure_ascii=False)}  {MARK}"
    text = _with(line, _others(patch))
    if text is None:
        raise CommandError(f"{patch} must be a YAML list with a `- ` before each entry. Nothing was changed.")
    shutil.copytree(settings.ASSETS / "static" / "dsh-plugin", folder, dirs_exist_ok=True)
    patch.write_bytes(text.encode())
    return f"Installed in {folder}. Restart dsh's web UI to see the button."


def _remove(patch: Path, folder: Path) -> str:
    others = _others(patch)
    if others == _read(patch) and not folder.exists():
        return f"The plugin is not installed in {folder.parent}."
    if not others.strip():
        patch.unlink(missing_ok=True)
    else:
        patch.write_bytes((others if FIRST_ENTRY.search(others) else f"{others}[]{_line_end(others)}").encode())
    if folder.exists():
        shutil.rmtree(folder)
    return f"Removed from {folder.parent}."


def _read(patch: Path) -> str:
    return patch.read_bytes().decode("utf-8-sig") if patch.exists() else ""


def _others(patch: Path) -> str:
    """The user's own lines. They are edited as text, since a YAML library would drop comments and `!!js` tags."""
    return OUR_LINE.sub("", _read(patch))


def _with(line: str, others: str) -> str | None:
    """Ours goes first, so that the user's entries can override it."""
    end = _line_end(others)
    if not (first := FIRST_ENTRY.search(others)):
        return f"{others.rstrip()}{end}{line}{end}".lstrip()
    indent, entry = first.groups()
    if not entry.startswith("-") and entry != "[]":
        return None
    rest = others[first.end() if entry == "[]" else first.start() :]
    return f"{others[: first.start()]}{indent}{line}{end}{rest}"


def _line_end(text: str) -> str:
    return "\r\n" if "\r\n" in text else "\n"
