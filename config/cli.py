"""The `turnleaf` entry point: Django's management commands, of which `--help` lists Turnleaf's own.

Most of a command's time goes into imports, so each is made only where it is needed.
"""

import gc
import io
import os
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

USERS_ENVIRONMENT = dict(os.environ)  # for programs that we start: Django goes on to set TZ and its settings module
CORE_COMMANDS = ("doctor", "start", "status", "stop")  # they load no pages, and work with a broken config.toml
COMMANDS = Path(__file__).parent / "management" / "commands"


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # a terminal may lack a character of a title or a receipt
    match sys.argv[1:]:
        case ["--version"]:
            from importlib.metadata import version

            print(version("turnleaf"))
        case [] | ["help" | "-h" | "--help"]:
            print(_usage())
        case [name, *arguments]:
            _execute(name, arguments)


@contextmanager
def importing() -> Iterator[None]:
    """Keep the garbage collector off what is imported here. Looking through it takes a fifth of the time to start."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


def _execute(name: str, arguments: list[str]) -> None:
    # Not a default, since the user's shell may name the settings of their own project.
    os.environ["DJANGO_SETTINGS_MODULE"] = "config.core_settings" if name in CORE_COMMANDS else "config.settings"
    with importing():
        import django
        from django.core.exceptions import ImproperlyConfigured
        from django.core.management import execute_from_command_line, get_commands, load_command_class
        from pydantic import ValidationError

        try:
            django.setup()
        except (ImproperlyConfigured, ValidationError, OSError) as problem:
            sys.exit(f"Turnleaf cannot start.\n{problem}")
        if app := get_commands().get(name):
            load_command_class(app, name)
    execute_from_command_line(["turnleaf", name, *arguments])


def _usage() -> str:
    """List the commands. Each one's `help` is read from its source, since importing them all takes a second."""
    helps = {
        path.stem: re.search(r'^    help = "(.*)"$', path.read_text("utf-8"), re.M) for path in COMMANDS.glob("*.py")
    }
    rows = (f"  {name:<12}{found[1]}" for name, found in sorted(helps.items()) if found)
    return "\n".join(["usage: turnleaf COMMAND [--help]", "", *rows])
