"""Starting the server at login: a systemd user unit, or on macOS a launchd agent.

Both managers read these files at the next login, so neither is called.
"""

import plistlib
import re
import sys
from pathlib import Path

from django.conf import settings

from config.background import inherited_environment
from config.cli import USERS_ENVIRONMENT
from config.setup.changes import write
from config.supervisor import LOG, SUPERVISOR

LABEL = "turnleaf"
# A login has none of the shell's variables, and these are the ones that a server reads.
NEEDED = re.compile(r"TURNLEAF_\w+|(?i:\w+_proxy)|SSL_CERT_(?:FILE|DIR)|\w+_CA_CERT(?:S|IFICATE)")
UNIT = """\
# Written by `turnleaf setup`, and removed by its last --undo.
[Unit]
Description=Turnleaf

[Service]
ExecStart={command}
{environment}StandardOutput=append:{log}
Restart=on-abnormal

[Install]
WantedBy=default.target
"""


def path() -> Path:
    if sys.platform == "darwin":
        return Path.home() / f"Library/LaunchAgents/{LABEL}.plist"
    return Path(USERS_ENVIRONMENT.get("XDG_CONFIG_HOME") or Path.home() / ".config") / f"systemd/user/{LABEL}.service"


def is_supported() -> bool:
    return sys.platform == "darwin" or Path("/run/systemd/system").is_dir()


def text(port: int, platform: str = sys.platform) -> str:
    command, log = [*SUPERVISOR, str(settings.HOME), str(port)], str(settings.HOME / LOG)
    variables = {name: value for name, value in inherited_environment().items() if NEEDED.fullmatch(name)}
    if platform == "darwin":
        job = {"Label": LABEL, "ProgramArguments": command, "EnvironmentVariables": variables, "RunAtLoad": True}
        job |= {"KeepAlive": {"Crashed": True}, "StandardOutPath": log, "StandardErrorPath": log}
        return plistlib.dumps(job).decode()
    return UNIT.format(
        command=" ".join(_quoted(word).replace("$", "$$") for word in command),
        environment="".join(f"Environment={_quoted(f'{name}={value}')}\n" for name, value in sorted(variables.items())),
        log=log.replace("%", "%%"),
    )


def is_installed(port: int) -> bool:
    return path().is_file() and path().read_text(errors="replace") == text(port)


def is_ours() -> bool:
    """Whether the file starts this data folder's server, and is not one that the user or another folder's made."""
    content = path().read_text(errors="replace") if path().is_file() else ""
    return any(line in content for line in text(0).splitlines() if LOG in line)


def install(port: int) -> None:
    write(path(), text(port))
    if (link := _link()) and not link.is_symlink():
        link.parent.mkdir(exist_ok=True)
        link.symlink_to(path())


def remove() -> None:
    for file in filter(None, (_link(), path())):
        file.unlink(missing_ok=True)


def _link() -> Path | None:
    """Return the link that `systemctl --user enable` would make."""
    return path().parent / "default.target.wants" / path().name if path().suffix == ".service" else None


def _quoted(word: str) -> str:
    escaped = word.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n").replace("%", "%%")
    return f'"{escaped}"'
