import shutil
from collections.abc import Callable, Iterator
from datetime import datetime
from importlib.metadata import version
from typing import Any, NamedTuple

from django.conf import settings
from django.contrib.humanize.templatetags.humanize import naturaltime
from django.core.management import CommandError

from config import address, background
from config.cli import USERS_ENVIRONMENT
from config.management.base import TurnleafCommand, terminal_safe
from config.schema import migrate
from config.setup import changes, login
from config.setup.changes import Changes, Record
from config.setup.versions import version_of
from engine.agents.launchers import LAUNCHERS
from engine.agents.starting import LaunchError, Start
from engine.archive.sessions import owner
from engine.plugins.presence import last_heard

FINE, REMARK, FAULT = "✅", "➖", "❌"


class Finding(NamedTuple):
    mark: str
    text: str


class Command(TurnleafCommand):
    help = "Say for each agent whether Turnleaf is at work in it, by which door, and what to do if not."

    def handle(self, *args: Any, **options: Any) -> None:
        faults = self._report(f"Turnleaf {version('turnleaf')}", _turnleaf)
        set_up = changes.agents_set_up()
        agents = [name for name in sorted(LAUNCHERS) if shutil.which(name) or name in set_up]
        for name in agents:
            faults += self._report(name, _agent, name)
        if not agents:
            self.stdout.write(f"No agent is on PATH. Turnleaf knows {', '.join(sorted(LAUNCHERS))}.")
        if faults:
            raise CommandError(f"{faults} fault{'s' * (faults != 1)} found.")

    def _report(self, heading: str, examine: Callable[..., Iterator[Finding]], *arguments: str) -> int:
        """Print some findings, and count the faults. What ends an examination is one of them."""
        findings: list[Finding] = []
        try:
            findings.extend(examine(*arguments))
        except (CommandError, LaunchError, OSError) as problem:
            findings.append(Finding(FAULT, str(problem)))
        lines = (f"  {mark} {terminal_safe(' '.join(text.split()))}" for mark, text in findings)
        self.stdout.write("\n".join([heading, *lines, "\n"]))
        return sum(finding.mark == FAULT for finding in findings)


def _turnleaf() -> Iterator[Finding]:
    if settings.OPTIONS_MISTAKE:
        yield Finding(FAULT, f"{settings.OPTIONS_MISTAKE} No server starts until you mend that.")
    if USERS_ENVIRONMENT.get("TURNLEAF_OFF") == "1":
        yield Finding(FAULT, "TURNLEAF_OFF=1 turns every plugin off in this shell. Run `unset TURNLEAF_OFF`.")
    records = {name: changes.record_of(name) for name in changes.agents_set_up() if name in LAUNCHERS}
    local = {name: record for name, record in records.items() if not record.server}
    yield from _server([name for name, record in local.items() if record.gateway])
    if local and not login.path().exists():
        yield Finding(REMARK, f"Nothing starts the server at login. `turnleaf setup {min(local)}` sees to that.")


def _server(through_gateway: list[str]) -> Iterator[Finding]:
    if not (server := background.running()):
        needed = f" The gateway is needed by {', '.join(through_gateway)}." if through_gateway else ""
        yield Finding(FAULT if needed else REMARK, f"The server is not running.{needed} Run `turnleaf start`.")
    elif not background.answers(server, seconds=3):
        yield Finding(FAULT, f"{server.url} does not answer. Run `turnleaf stop --now`, and `turnleaf start`.")
    elif notice := background.version_notice(server):
        yield Finding(FAULT, notice)
    elif through_gateway and (port := address.fixed_port()) not in (None, server.port):
        advice = "Run `turnleaf stop`, and `turnleaf start`."
        yield Finding(FAULT, f"The server is at {server.url}, but agents were set up for port {port}. {advice}")
    else:
        yield Finding(FINE, f"The server is running at {server.url}.")


def _agent(name: str) -> Iterator[Finding]:
    launcher = LAUNCHERS[name]
    if not (program := shutil.which(name)):
        undo = f"`turnleaf setup {name} --undo`"
        yield Finding(FAULT, f"It is set up, but not on PATH. Run `{launcher.install}`, or {undo}.")
        return
    installed = version_of(program)
    if installed == launcher.tested:
        yield Finding(FINE, f"Its version, {installed}, is the one that was tested.")
    else:
        yield Finding(REMARK, f"Its version is {installed or 'unknown'}, and {launcher.tested} was tested.")

    if name not in changes.agents_set_up():
        yield Finding(REMARK, f"Plain `{name}` runs without Turnleaf. `turnleaf setup {name}` changes that.")
        if heard := _heard(name, Record()):
            yield Finding(FINE, f"Its plugin was last heard from {naturaltime(heard)}.")
        return
    record = changes.record_of(name)
    door = "its plugin and the gateway" if record.gateway else "its plugin alone"
    yield Finding(FINE, f"It is set up with {door}{record.server and f', at {record.server}'}.")
    files = Changes(name).undo()
    yield from (Finding(FAULT, fault) for fault in _faults_of_set_up(name, record, files))
    start = Start(
        program, [], USERS_ENVIRONMENT, str, {}, settings.HOME, settings.ASSETS / "static", files.read, record.gateway
    )
    yield from (Finding(FAULT, fault) for fault in launcher.faults(start, installed))
    if (heard := _heard(name, record)) and heard.timestamp() >= changes.set_up_at(name):
        yield Finding(FINE, f"Its plugin has loaded, and was last heard from {naturaltime(heard)}.")
    else:
        yield Finding(REMARK, f"Its plugin has not been heard from since then. Send `{name}` a message, and ask again.")


def _faults_of_set_up(name: str, record: Record, files: Changes) -> Iterator[str]:
    door, team = "--gateway" if record.gateway else "--no-gateway", record.server and f" --server {record.server}"
    again = f"Run `turnleaf setup {name} {door}{team}` again."
    if record.made_by != changes.installation():
        yield f"Another version or installation of Turnleaf set it up. {again}"
    elif changed := files.changed_since():
        others = f", and {len(changed) - 1} more" if changed[1:] else ""
        yield f"What `turnleaf setup` wrote has been changed or removed in {changed[0]}{others}. {again}"


def _heard(name: str, record: Record) -> datetime | None:
    """Find when an agent's plugin last called its server, which may be a team's."""
    team = record.server or USERS_ENVIRONMENT.get("TURNLEAF_SERVER")
    if not (team or record.key):
        migrate()
        return last_heard(owner().pk).filter(agent=name).values_list("heard", flat=True).first()
    from config.connection import Connection

    local = background.running()
    key = record.key or USERS_ENVIRONMENT.get("TURNLEAF_KEY", "")
    items = Connection(team or (local.url if local else ""), bool(team), key).ask("plugin/heard")["items"]
    return next((datetime.fromisoformat(item["heard"]) for item in items if item["agent"] == name), None)
