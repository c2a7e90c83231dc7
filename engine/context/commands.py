"""The commands that a person types to Turnleaf in the agent's own input box."""

import re

from msgspec import Struct

from engine.context.events import Block, Kind, Role
from engine.context.options import Options

RECEIPT_MARKS = ("✅", "❌")
# An agent whose command file has no place for arguments appends them under a heading.
_TYPED = re.compile(
    r"[\s\ufeff]*+(?:/|::|\$)(?:turnleaf:)?"
    r"(?:(?P<bare>rescue(?:(?:[ \t]+|-)status)?)\s*\Z|(?P<name>smart-compact|turnleaf)(?:\s++(?:ARGUMENTS:)?|\Z))"
)


class Command(Struct, frozen=True):
    """A command's name, without its slash, and the words after it."""

    name: str
    text: str = ""


def parse_command(text: str, options: Options) -> Command | None:
    """Read a text that is one command from its start to its end."""
    if not (typed := _TYPED.match(text)):
        return None
    if typed["bare"]:
        return Command("-".join(typed["bare"].split())) if options.rescue.register_commands else None
    return Command(typed["name"], text[typed.end() :].strip().replace("\r\n", "\n"))


def command_in(block: Block, options: Options) -> Command | None:
    return parse_command(block.text, options) if block.role is Role.USER and block.kind is Kind.TEXT else None
