"""Reading the working folder out of the text in which an agent describes its environment."""

import html
import json
import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from itertools import takewhile

from engine.context.events import Event, Kind, Role


def _unescaped(quoted: str) -> str:
    with suppress(ValueError):
        return str(json.loads(quoted))
    return quoted.strip('"')


_PATH = r"((?:/|[A-Za-z]:[\\/]|\\\\)[^\r\n]*?)"

# By agent: the patterns that find the folder, best first, each with what undoes its quoting.
_STATEMENTS: dict[str, list[tuple[str, Callable[[str], str]]]] = {
    "opencode": [
        (rf"<env>\s*Working directory: .*\s*Workspace root folder: (?!/\s*$){_PATH}\s*$", str),
        (rf"<env>\s*Working directory: {_PATH}\s*$", str),
    ],
    "claude": [
        (rf"^[ -]*Primary working directory: {_PATH}\s*$", str),
        (rf"<env>\s*Working directory: {_PATH}\s*$", str),
    ],
    "codex": [(rf"<environment_context>(?s:.{{0,500}}?)<cwd>{_PATH}</cwd>", html.unescape)],
    "dsh": [
        (r'(?:^Current working directory|under the session workspace): ("(?:[^"\\\n]|\\.)+")', _unescaped),
        (rf"^Your working directory is {_PATH}\.\s*$", str),
    ],
    "pi": [(rf"(?s:.*)^Current working directory: {_PATH}\s*$", str)],  # the last, since AGENTS.md comes before it
    "cline": [(rf"^Current (?:Working|Workspace) Directory: {_PATH}\s*$", str)],
}
_ANCHORED = "(?s:.*)"


def folder_in(agent: str, system: str, events: Iterable[Event]) -> str:
    """Find the folder that an agent names in its system prompt, or in its own texts before the first reply."""
    opening = takewhile(lambda event: event.block.role is not Role.ASSISTANT, events)
    own = (event.block.text for event in opening if event.block.kind is Kind.TEXT and not event.is_user_message)
    return stated_folder(agent, [system, *own])


def stated_folder(agent: str, texts: Iterable[str]) -> str:
    """Find the folder that an agent says it works in, or "". An unknown agent may say it as any known one does.

    Pass only the agent's own texts: what a person pasted or a tool returned may describe another folder.
    """
    texts = list(texts)
    for pattern, unquoted in _STATEMENTS.get(agent) or [each for known in _STATEMENTS.values() for each in known]:
        find = re.match if pattern.startswith(_ANCHORED) else re.search
        for text in texts:
            if found := find(pattern, text, re.MULTILINE):
                return unquoted(found[1])
    return ""
