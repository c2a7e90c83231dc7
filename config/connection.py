"""An agent's way to Turnleaf: which server, as whom, and what the gateway is told about the run."""

import json
import re
import shutil
from argparse import ArgumentTypeError, BooleanOptionalAction
from importlib.metadata import version
from pathlib import Path
from typing import Any
from urllib.error import HTTPError
from urllib.parse import urlencode, urlsplit
from urllib.request import ProxyHandler, Request, build_opener

from django.conf import settings
from django.core.management import CommandError, CommandParser
from msgspec import Struct
from msgspec.structs import replace
from pydantic import TypeAdapter

from config import background
from config.cli import USERS_ENVIRONMENT
from config.sections import UpstreamUrl
from config.setup.changes import Changes
from config.supervisor import TURNLEAF
from engine.agents.launchers import LAUNCHERS
from engine.agents.starting import Start
from engine.archive.git import repository_root
from engine.archive.models import Session
from engine.archive.projects import project_of
from engine.archive.sessions import UnknownSessionError, by_start, owner
from engine.context.amounts import parse_budget
from engine.gateway import keys, launch_headers, upstreams

API_SECONDS = 15
NOT_FOUND = 127  # as a shell has it
OUR_SEGMENTS = re.compile(rf"/to/({keys.PATTERN.pattern}/)?({launch_headers.MARK}[\w-]*/)?")


class NoServerError(CommandError):
    """No server answers, or this machine's did not start."""


class Connection(Struct, frozen=True):
    """A server, and what it is told of this run. The default is none, which is enough to read an agent's files."""

    server: str = ""
    is_remote: bool = False
    key: str = ""
    facts: dict[str, str] = {}
    notice: str = ""

    def base_url(self, provider: str, **local_facts: str) -> str:
        """Return what an agent takes in place of a provider's base URL. Keywords are facts about this machine."""
        provider = _checked(provider, "A provider's base URL")
        told = self.facts | ({} if self.is_remote else local_facts)
        key, segment = self.key and f"{self.key}/", f"{launch_headers.path_segment(told)}/" if told else ""
        if _is_at(self.server, provider) or f"/to/{keys.PREFIX}" in provider:  # it leads through a Turnleaf already
            return OUR_SEGMENTS.sub(lambda old: f"/to/{old[1] or key}{segment or old[2] or ''}", provider, count=1)
        path = self.ask("route", url=provider)["path"] if self.is_remote else upstreams.register(provider)
        return f"{self.server}/to/{key}{segment}{path}"

    def start(self, program: str, arguments: list[str], files: Changes, *, gateway: bool = False) -> Start:
        """Gather what an agent's launcher needs. `files` are the agent's, with an earlier set-up taken back."""
        flags = [f"--{name}={value}" for name, value in ({"project": "."} | self.facts).items()]
        commands = {
            "command": [*TURNLEAF, "connect", *flags],
            "start": None if self.is_remote else [*TURNLEAF, "start"],
        }
        variables = {
            "TURNLEAF_HOME": str(settings.HOME),
            "TURNLEAF_CONNECT": json.dumps({"server": self.server, "gateway": gateway, **commands}),
            "TURNLEAF_SERVER": self.server if self.is_remote else "",
            "TURNLEAF_KEY": self.key,
            **{f"TURNLEAF_{name.upper()}": value for name, value in self.facts.items()},
        }
        given = {name: value for name, value in variables.items() if value}
        static = settings.ASSETS / "static"
        return Start(
            program, arguments, USERS_ENVIRONMENT, self.base_url, given, settings.HOME, static, files.read, gateway
        )

    def ask(self, route: str, **query: str) -> Any:
        """Call the server's API."""
        token = self.key or ("" if self.is_remote else settings.OWNER_TOKEN)
        request = Request(f"{self.server}/api/{route}?{urlencode(query)}")
        request.add_unredirected_header("authorization", f"Bearer {token}")
        opener = build_opener() if self.is_remote else build_opener(ProxyHandler({}))
        try:
            with opener.open(request, timeout=API_SECONDS) as response:
                return json.load(response)
        except HTTPError as refusal:
            advice = {
                401: "It needs a key that its owner has issued. Set TURNLEAF_KEY to yours.",
                404: f"It has no upstream for {query.get('url')}. Its owner can add one under [upstreams].",
            }
            raise CommandError(f"{self.server} answered {refusal.code}. {advice.get(refusal.code, '')}") from None
        except (OSError, ValueError) as problem:
            raise NoServerError(f"No Turnleaf answers at {self.server}: {problem}. Check the address.") from None


def program_of(agent: str) -> str:
    if not (program := shutil.which(agent)):
        install = LAUNCHERS[agent].install
        raise CommandError(f"{agent} is not on PATH. Install it with: {install}", returncode=NOT_FOUND)
    return program


def add_door_flag(parser: CommandParser) -> None:
    parser.add_argument(
        "--gateway",
        action=BooleanOptionalAction,
        help="send the agent's requests through Turnleaf too, or use the plugin alone (default: by agent and provider)",
    )


def wants_gateway(options: dict[str, Any], start: Start) -> bool:
    """Decide whether the gateway joins the plugin: as the flag says, or else as is usual for the agent."""
    return bool(LAUNCHERS[options["agent"]].wants_gateway(start) if options["gateway"] is None else options["gateway"])


def lend_network(agent: str, start: Start) -> str:
    """Give a server that is started now the proxy and certificates in an agent's settings. Say so if one is running."""
    lent = {
        name: value for name, value in LAUNCHERS[agent].network(start).items() if USERS_ENVIRONMENT.get(name) != value
    }
    USERS_ENVIRONMENT.update(lent)
    advice = "If it was started without them, run `turnleaf stop` and then this command again."
    return (
        f"Turnleaf's server needs {', '.join(lent)} from the agent's settings. {advice}"
        if lent and background.running()
        else ""
    )


def add_flags(parser: CommandParser, *, of_one_run: bool = True) -> None:
    parser.add_argument("--budget", type=_tokens, metavar="120k", help="keep windows under this many tokens")
    if of_one_run:
        parser.add_argument("--from", metavar="ID", help="go on from this session, named by its id or the start of it")
        parser.add_argument("--project", metavar="PATH", help="a folder of the session's project")
    parser.add_argument("--server", metavar="URL", help="a team's Turnleaf (default: TURNLEAF_SERVER, or your own)")
    parser.add_argument("--key", help="your key for that server (default: TURNLEAF_KEY, which `ps` does not show)")


def connect(options: dict[str, Any], *, needs_server: bool = True) -> Connection:
    """Make the connection that the flags ask for, and start this data folder's server if it is the one.

    A plugin alone needs no server to begin with, so for it the lack of one is only a notice.
    """
    remote = options["server"] or USERS_ENVIRONMENT.get("TURNLEAF_SERVER", "")
    key = (options["key"] or USERS_ENVIRONMENT.get("TURNLEAF_KEY", "")).strip()
    if key and not keys.PATTERN.fullmatch(key):
        raise CommandError(f"A Turnleaf key is {keys.PREFIX} and 48 more characters. Copy the whole of yours.")
    told = {name: str(options[name]) for name in launch_headers.NAMES if options.get(name) is not None}
    if "project" in told:
        folder = Path(told["project"]).expanduser().resolve()
        # A server looks up only its owner's folders.
        told["project"] = str(repository_root(folder) if remote or key else folder)
    if "from" in told and not (remote or key):
        told["from"] = _session_id(told["from"], told.get("project", ""))
    connection = Connection(remote and _checked(remote, "The server's URL"), bool(remote), key, told)
    try:
        return _reached(connection)
    except NoServerError as problem:
        if needs_server:
            raise
        return replace(connection, notice=f"{problem}\nThe agent works without Turnleaf until a server answers.")


def _reached(connection: Connection) -> Connection:
    if connection.is_remote:
        theirs, ours = connection.ask("engine")["version"], version("turnleaf")
        return replace(connection, notice=f"That server is of version {theirs}, and this is {ours}." * (theirs != ours))
    try:
        server = background.started()
    except CommandError as problem:
        raise NoServerError(problem) from None
    return replace(connection, server=server.url, notice=background.version_notice(server))


def _tokens(text: str) -> int:
    try:
        return parse_budget(text)
    except ValueError as problem:
        raise ArgumentTypeError(problem) from None


def _session_id(start: str, folder: str) -> str:
    """Find the session to go on from. The gateway would refuse one out of reach only once the agent is running."""
    user = owner()
    try:
        session = by_start(Session.objects.filter(user=user), start)
    except UnknownSessionError as problem:
        raise CommandError(problem) from None
    if not settings.OPTIONS.memory.projects:
        raise CommandError("--from needs `projects = true` under [memory] in config.toml.")
    if not session.project:
        raise CommandError(f"Session {session.name!r} is in no project, so no other can go on from it.")
    if folder and project_of(folder, user.pk) != session.project:
        raise CommandError(f"Session {session.name!r} is in the project {session.project!r}. Start the agent there.")
    return session.name


def _checked(url: str, what: str) -> str:
    try:
        return TypeAdapter[str](UpstreamUrl).validate_python(url)
    except ValueError:  # not repeated here, since it may hold a password
        raise CommandError(f"{what} starts with http:// or https://, and has no password or query.") from None


def _is_at(server: str, url: str) -> bool:
    ours, theirs = urlsplit(server), urlsplit(url)
    return theirs.netloc == ours.netloc or (theirs.hostname, theirs.port) == ("localhost", ours.port or 0)
