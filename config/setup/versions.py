"""Telling an installed agent's version. Some take a second to say it, so their package is asked first."""

import json
import re
import subprocess
from contextlib import suppress
from pathlib import Path

from config.cli import USERS_ENVIRONMENT

WAIT_SECONDS = 10


def version_of(program: str) -> str:
    """Return a program's version, or an empty text if it cannot be told."""
    name, path = Path(program).name, Path(program).resolve()
    with suppress(OSError, ValueError, KeyError, subprocess.SubprocessError):
        return _from_npm(name, path) or _from_pip(name, path) or _as_printed(program)
    return ""


def _from_npm(name: str, path: Path) -> str:
    manifest = next((file for folder in path.parents[:2] if (file := folder / "package.json").exists()), None)
    package = json.loads(manifest.read_bytes()) if manifest else {}
    return str(package["version"]) if name in package.get("bin", {}) else ""


def _from_pip(name: str, path: Path) -> str:
    for scripts in path.parent.parent.glob("lib/python*/site-packages/*.dist-info/entry_points.txt"):
        if f"\n{name} =" in scripts.read_text("utf-8"):
            return scripts.parent.stem.partition("-")[2]
    return ""


def _as_printed(program: str) -> str:
    command, nothing = [program, "--version"], subprocess.DEVNULL
    done = subprocess.run(
        command, env=USERS_ENVIRONMENT, stdin=nothing, capture_output=True, timeout=WAIT_SECONDS, check=False
    )
    found = re.search(rb"\d+\.\d+\.\d+[\w.-]*", done.stdout + done.stderr)
    return found[0].decode() if found else ""
