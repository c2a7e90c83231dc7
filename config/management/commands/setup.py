import sys
from collections.abc import Iterator
from typing import Any
from urllib.parse import urlsplit
from urllib.request import getproxies_environment, proxy_bypass_environment  # type: ignore[attr-defined]

from django.conf import settings
from django.core.management import CommandError, CommandParser
from msgspec.structs import replace

from config import address
from config.cli import USERS_ENVIRONMENT
from config.connection import Connection, add_door_flag, add_flags, connect, lend_network, program_of, wants_gateway
from config.management.base import ArchiveCommand, terminal_safe
from config.setup import login
from config.setup.changes import Changes, Record, agents_set_up, installation, record_of
from engine.agents.launchers import LAUNCHERS
from engine.agents.starting import LaunchError
from engine.gateway import keys

NO_SYSTEMD = "systemd does not run here, so nothing will read that unit. Have your login run `turnleaf start`."
PROXY = "Your HTTP proxy would be asked for Turnleaf. Add {host} to NO_PROXY in your shell's profile."


class Command(ArchiveCommand):
    help = "Give an agent's own command the plugin, for good. Turnleaf then starts at login."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("agent", choices=LAUNCHERS)
        parser.add_argument("--undo", action="store_true", help="put the agent's files back as they were")
        parser.add_argument("--dry-run", action="store_true", help="only show what would change")
        parser.add_argument("--yes", action="store_true", help="do not ask, even in a terminal")
        add_flags(parser, of_one_run=False)
        add_door_flag(parser)

    def handle(self, *args: Any, **options: Any) -> str:
        agent = options["agent"]
        try:
            return self._undo(agent, options) if options["undo"] else self._set_up(agent, options)
        except (LaunchError, OSError) as problem:
            raise CommandError(problem) from None

    def _set_up(self, agent: str, options: dict[str, Any]) -> str:
        launcher, program, changes = LAUNCHERS[agent], program_of(agent), Changes(agent).undo()
        alone = replace(Connection().start(program, [], changes), for_good=True)
        lent = lend_network(agent, alone) if (gateway := wants_gateway(options, alone)) else ""
        connection = connect(options)
        if connection.notice and not connection.is_remote:
            raise CommandError(connection.notice)
        changes.make(launcher.set_up(replace(connection.start(program, [], changes, gateway=gateway), for_good=True)))
        port, lines = urlsplit(connection.server).port or 0, list(_listed(changes))
        is_foreign = login.path().exists() and not login.is_ours()
        if at_login := not (connection.is_remote or is_foreign or login.is_installed(port)):
            lines += [str(login.path()), f"  start Turnleaf at login, on port {port}"]
        how = "by its plugin and the gateway" if gateway else "by its plugin alone"
        team = connection.server if connection.is_remote else ""
        new = Record(gateway=gateway, server=team, key=connection.key, made_by=installation())
        if not lines and replace(record_of(agent), edits=[], folders=[]) == new:
            return f"{agent} already works with Turnleaf, {how}."
        if not self._agreed(lines, options):
            return "Nothing was changed."
        changes.write_made(new)
        if not connection.is_remote:
            (settings.HOME / address.PORT_FILE).write_text(str(port))
        if at_login:
            login.install(port)
        done = f"`{agent}` now works with Turnleaf, {how}. `turnleaf setup {agent} --undo` takes that back."
        return "\n".join(
            filter(
                None,
                [
                    done,
                    launcher.after_setup,
                    "" if connection.is_remote else lent,
                    *_warnings(connection, is_foreign=is_foreign),
                ],
            )
        )

    def _undo(self, agent: str, options: dict[str, Any]) -> str:
        if agent not in agents_set_up():
            return f"{agent} is not set up for this data folder."
        changes, is_last = Changes(agent).undo(), agents_set_up() == [agent]
        lines = list(_listed(changes))
        if at_login := is_last and login.is_ours():
            lines += [str(login.path()), "  remove the file"]
        if not self._agreed(lines, options):
            return "Nothing was changed."
        changes.write_undone()
        if at_login:
            login.remove()
        if is_last:
            (settings.HOME / address.PORT_FILE).unlink(missing_ok=True)
        if release := LAUNCHERS[agent].release:
            release(USERS_ENVIRONMENT)
        return f"`{agent}` runs without Turnleaf, from its next start. `turnleaf stop` ends the server."

    def _agreed(self, lines: list[str], options: dict[str, Any]) -> bool:
        for line in lines:
            self.stdout.write(terminal_safe(keys.PATTERN.sub(f"{keys.PREFIX}…", line)))
        if options["dry_run"] or options["yes"] or not sys.stdin.isatty():
            return not options["dry_run"]
        try:
            return input("Go ahead? [Y/n] ").strip().lower() in ("", "y", "yes")
        except (EOFError, KeyboardInterrupt):
            return False


def _listed(changes: Changes) -> Iterator[str]:
    """List the changes by setting. A diff would show their neighbours, which may be keys."""
    for path, text in changes.texts.items():
        yield path
        undone, made = (
            [edit for edit in edits if edit.path == path and edit.keys and edit.new != "{}"]
            for edits in (changes.undone, changes.edits)
        )
        values = {edit.keys: edit.old for edit in undone if edit not in made}
        values |= {edit.keys: edit.new for edit in made if edit not in undone}
        if text is None or not values:
            yield "  remove the file" if text is None else "  write the file"
            continue
        for name, value in values.items():
            yield f"  remove {'.'.join(name)}" if value is None else f"  set {'.'.join(name)} = {value}"


def _warnings(connection: Connection, *, is_foreign: bool) -> Iterator[str]:
    if connection.is_remote:
        return
    if is_foreign:
        yield f"{login.path()} was there already, and is left alone. See that it starts {connection.server}."
    elif not login.is_supported():
        yield NO_SYSTEMD
    host = urlsplit(connection.server).hostname
    if getproxies_environment().keys() & {"http", "all"} and not proxy_bypass_environment(host):
        yield PROXY.format(host=host)
