"""What `import` and `scan` share: finding the logs, and going through them past any bad one."""

import io
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import IO

from django.core.management import CommandError, CommandParser
from django.db import DatabaseError
from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, SpinnerColumn, TextColumn, TimeElapsedColumn

from config.management.base import ArchiveCommand, terminal_safe
from engine.agents.log_formats import UnknownFormatError, logs_in, open_log, usual_places
from engine.agents.logs import LogError
from engine.gateway import tokenizer
from engine.transfer.importing import EmptyLogError

Take = Callable[[str, IO[bytes]], list[str]]  # from a file's name and content to the warnings about it


class LogsCommand(ArchiveCommand):
    def add_arguments(self, parser: CommandParser) -> None:
        text = "a log, or a folder to search (default: each agent's usual place)"
        parser.add_argument("paths", nargs="*", type=Path, metavar="PATH", help=text)


def go_through(paths: Sequence[Path], take: Take, sum_up: Callable[[], str]) -> None:
    """Pass each log to `take`, with a progress bar. A stray file in a folder is named, but is no failure."""
    files, taken, failed = _files(paths), 0, 0
    tokenizer.load(download=False)
    with _progress() as bar:
        task = bar.add_task("", total=len(files))
        for done, path in enumerate(files):
            bar.update(task, completed=done, description=terminal_safe(path.name))
            try:
                warnings = _take(path, take)
                taken += 1
            except LogError as problem:
                warnings = [str(problem)]
                failed += path in paths or not isinstance(problem, UnknownFormatError | EmptyLogError)
            for warning in warnings:
                print(terminal_safe(warning), file=sys.stderr)
    if taken:
        print(sum_up())
    if failed or not taken:
        raise CommandError(f"{failed or len(files)} of {len(files)} file(s) could not be read.")


def _take(path: Path, take: Take) -> list[str]:
    try:
        with open_log(path) as file:
            if not file.seekable():
                raise io.UnsupportedOperation("It is a pipe. Save it as a file first")
            return take(str(path), file)
    except OSError as problem:
        raise LogError(f"{path}: {problem.strerror or problem}.") from None
    except DatabaseError as problem:
        advice = "Free some disk space or unlock the database, and run this again."
        raise CommandError(terminal_safe(f"The archive cannot be written ({problem}), at {path}. {advice}")) from None


def _files(paths: Sequence[Path]) -> list[Path]:
    places = paths or [folder for folder in usual_places() if folder.is_dir()]
    files = [file for place in places for file in logs_in(place)]
    if not files:
        searched = ", ".join(map(str, paths or usual_places()))
        raise CommandError(f"No logs are in {searched}. Name a log, or a folder that holds some.")
    return list(dict.fromkeys(files))


def _progress() -> Progress:
    console = Console(stderr=True)
    name = TextColumn("{task.description}", markup=False)
    columns = (SpinnerColumn(), BarColumn(), MofNCompleteColumn(), TimeElapsedColumn(), name)
    shown = console.is_terminal
    return Progress(*columns, console=console, transient=True, redirect_stdout=sys.stdout.isatty(), disable=not shown)
