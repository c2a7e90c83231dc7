import os
import sys
from pathlib import Path
from typing import Any

from django.core.management import CommandError, CommandParser

from config.management.base import ArchiveCommand
from engine.transfer.exporting import as_json_lines, as_markdown

FORMATS = {"markdown": as_markdown, "jsonl": as_json_lines}


class Command(ArchiveCommand):
    help = "Write a session as Markdown to read, or as JSON Lines that import restores whole."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("session", metavar="ID")
        parser.add_argument("--format", choices=FORMATS, help="default: jsonl if FILE ends in .jsonl, else markdown")
        parser.add_argument("-o", "--output", type=Path, metavar="FILE", help="a new file (default: standard output)")

    def handle(self, *args: Any, **options: Any) -> None:
        path: Path | None = options["output"]
        write = FORMATS[options["format"] or ("jsonl" if path and path.suffix.lower() == ".jsonl" else "markdown")]
        chunks = write(self.session(options["session"]))
        try:
            if path is None:
                sys.stdout.buffer.writelines(chunks)
                sys.stdout.buffer.flush()
            else:  # as private as the archive, and never in place of an agent's log
                with open(path, "xb", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
                    file.writelines(chunks)
        except BrokenPipeError:  # a pager was closed
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        except OSError as problem:
            raise CommandError(
                f"Cannot write {path or 'the export'}: {problem.strerror}. Name another file with -o."
            ) from None
