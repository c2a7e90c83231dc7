"""What an agent's launch.py is given and gives back."""

import json
import subprocess
import tempfile
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from urllib.parse import urlsplit

from msgspec import Struct

from engine.agents.edits import Edit


class LaunchError(Exception):
    """The agent's own set-up is in the way. The message says how, and what to do."""


class Start(Struct, frozen=True):
    """How the user asked for the agent."""

    program: str
    arguments: list[str]
    environment: Mapping[str, str]
    connect: Callable[..., str]  # Turnleaf's base URL for a provider's. Keywords are more facts for the gateway
    variables: Mapping[str, str]  # by which the agent's plugin finds Turnleaf
    home: Path  # Turnleaf's data folder
    static: Path
    read: Callable[[Path], str | None]  # a file of the agent's, as it would be without `turnleaf setup`
    gateway: bool = True  # requests are to go through the gateway, beside the plugin
    for_good: bool = False  # this is `turnleaf setup`

    def folder(self, variable: str, default: str) -> Path:
        return Path(self.environment.get(variable) or default).expanduser().absolute()

    def loader(self, path: Path, module: str, exports: str = "*") -> Edit:
        """Make a file that has the agent load one of Turnleaf's JavaScript modules at every start."""
        lines = (
            "// Written by `turnleaf setup`, and removed by its --undo.",
            f"export {exports} from {json.dumps((self.static / module).as_uri())};",
            *(f"process.env.{name} ??= {json.dumps(value)};" for name, value in self.variables.items()),
        )
        return Edit(str(path), "file", (), "\n".join([*lines, ""]))

    def copy(self, name: str, into: Path) -> list[Edit]:
        """Make the files that install a folder of `static/` in the agent's own."""
        source = self.static / name
        files = sorted(path for path in source.rglob("*") if path.is_file())
        return [Edit(str(into / path.relative_to(source)), "file", (), path.read_text("utf-8")) for path in files]

    def ask(self, *arguments: str) -> str:
        """What the agent prints about itself."""
        command = [self.program, *arguments]
        done = subprocess.run(command, env=self.environment, stdin=subprocess.DEVNULL, capture_output=True, check=False)
        return (done.stdout + done.stderr).decode(errors="replace").strip()


class Launch(Struct, frozen=True):
    arguments: list[str]
    environment: Mapping[str, str] = {}  # what is added to the user's
    notice: str = ""


class Launcher(Struct, frozen=True):
    """How one agent is started with Turnleaf, for one run or for good."""

    install: str  # the command that installs the agent
    prepare: Callable[[Start], Launch]
    set_up: Callable[[Start], list[Edit]]  # all that its own command needs. An earlier set-up is taken back
    prefix: str = "/"  # of a typed command
    release: Callable[[Mapping[str, str]], int] | None = None  # frees its logs of what only Turnleaf can read
    wants_gateway: Callable[[Start], bool] = lambda _: True  # if no flag says
    bypass: Callable[[Start], Launch] = lambda start: Launch(start.arguments)  # overrules a set-up, for TURNLEAF_OFF
    network: Callable[[Start], Mapping[str, str]] = lambda _: {}  # the proxy and certificates in its own settings
    after_setup: str = ""  # what the user has yet to do
    tested: str = ""  # the agent's version that the tests run
    # Given the agent's version: what defeats a set-up, each with the command that mends it. It starts no program.
    faults: Callable[[Start, str], Iterable[str]] = lambda *_: ()


def no_proxy(environment: Mapping[str, str], server: str) -> dict[str, str]:
    """Return the variables that keep the user's proxy, if they have one, out of the way to a server on this machine."""
    if not any(name.lower().endswith("_proxy") for name in environment):
        return {}
    exempt = environment.get("no_proxy") or environment.get("NO_PROXY") or ""
    hosts = filter(None, dict.fromkeys([*exempt.split(","), urlsplit(server).hostname or "127.0.0.1"]))
    return dict.fromkeys(("no_proxy", "NO_PROXY"), "*" if exempt == "*" else ",".join(hosts))


class Flag(Struct, frozen=True):
    value: str
    start: int  # its place among the arguments
    end: int


def flags(arguments: Sequence[str], *names: str) -> list[Flag]:
    """Each use of an option that takes a value: `--name VALUE`, `--name=VALUE` or `-nVALUE`."""
    found = []
    for i, argument in enumerate(arguments):
        if argument == "--":
            break
        name, joined, value = argument.partition("=")
        if argument in names:
            found += [Flag(value, i, i + 2) for value in arguments[i + 1 : i + 2]]
        elif joined and name in names:
            found.append(Flag(value, i, i + 1))
        elif argument[:2] in names:
            found.append(Flag(argument[2:], i, i + 1))
    return found


def store(path: Path, text: str) -> None:
    """Write a private file, in one move and only if it differs, since an agent that is running may be reading it."""
    if path.exists() and path.read_text("utf-8") == text:
        return
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.NamedTemporaryFile("w", encoding="utf-8", dir=path.parent, delete=False) as draft:
        draft.write(text)
    Path(draft.name).replace(path)
