"""`ctx_history` and `ctx_notes` for one project, as an MCP server on stdio. Only `turnleaf mcp` imports the SDK."""

import asyncio
import json
import threading
import time
from collections.abc import Callable, Mapping
from contextlib import closing, suppress
from importlib.metadata import version

from django.conf import settings
from django.contrib.auth.models import User
from django.db import DatabaseError, connection
from django.utils import translation
from mcp import types
from mcp.server.lowlevel import Server
from mcp.server.stdio import stdio_server

from engine import search
from engine.archive.projects import sessions_in
from engine.context.unicode import well_formed
from engine.tools import history, notes, specs
from engine.tools.base import BadCallError, parsed
from engine.tools.scope import RecallScope
from engine.transfer import new_logs
from engine.wire.protocol import ToolSpec

INSTRUCTIONS = (
    "Earlier sessions in this project, by any agent, are archived verbatim. For what was decided, tried or asked for "
    "before, search ctx_history before you guess or ask. ctx_notes holds the project's notes and the user's pins."
)
DESCRIPTIONS = {
    specs.HISTORY.name: (
        "The verbatim archive of this project's sessions. search takes words, a question or an exact string in quotes. "
        "read gives event seq (through to_seq) of the session that a hit names, from a character offset. "
        "list shows the sessions, or one session's windows."
    ),
    specs.NOTES.name: (
        "This project's notes, which open each of its new sessions. write replaces a note and append adds to it. "
        "list also shows what the user has pinned."
    ),
}
TOOLS: dict[str, Callable[[RecallScope, str, int], str]] = {
    specs.HISTORY.name: lambda visible, text, tokens: history.recall(visible, parsed(text, history.Arguments), tokens),
    specs.NOTES.name: lambda visible, text, tokens: notes.in_project(visible, parsed(text, notes.Arguments), tokens),
}
LOOK_SECONDS = 5  # between two looks for new logs
WAIT_SECONDS = 20  # that a search waits for one
STILL_READING = "[This project's logs are still being read, so hits may be missing. Search again in a little while.]"


class _Lookout:
    """Takes in a project's new logs and indexes them, in the background, since no server may be running to do it."""

    def __init__(self, user_id: int, project: str) -> None:
        self.user_id, self.project, self.ended = user_id, project, 0.0
        self.thread = self._start()

    async def is_up_to_date(self) -> bool:
        """Look again unless a look has just ended, and wait a while for that."""
        if not self.thread.is_alive() and time.monotonic() - self.ended > LOOK_SECONDS:
            self.thread = self._start()
        await asyncio.to_thread(self.thread.join, WAIT_SECONDS)
        return not self.thread.is_alive()

    def _start(self) -> threading.Thread:
        thread = threading.Thread(target=self._look, daemon=True)
        thread.start()
        return thread

    def _look(self) -> None:
        with suppress(DatabaseError, OSError), closing(connection):  # the next search tries again
            if self.project and settings.OPTIONS.memory.projects:
                new_logs.take_in(User.objects.get(pk=self.user_id), self.project)
            search.sweep(set(sessions_in(self.user_id, self.project).values_list("pk", flat=True)))
        self.ended = time.monotonic()


async def serve(user_id: int, project: str) -> None:
    """Answer one client on stdin and stdout, until it leaves."""
    lookout, exchanged = _Lookout(user_id, project), list[str]()

    async def list_tools(*_: object) -> types.ListToolsResult:
        return types.ListToolsResult(tools=[_described(specs.BY_NAME[name]) for name in TOOLS])

    async def call_tool(_: object, call: types.CallToolRequestParams) -> types.CallToolResult:
        is_whole = call.name != specs.HISTORY.name or await lookout.is_up_to_date()
        visible = RecallScope(user_id, project, exchanged=exchanged)
        text, failed = await asyncio.to_thread(_run, visible, call.name, call.arguments or {})
        if call.name == specs.NOTES.name:
            exchanged.extend([json.dumps(call.arguments), text])
        text = text if is_whole else f"{text}\n\n{STILL_READING}"
        return types.CallToolResult(content=[types.TextContent(type="text", text=text)], is_error=failed)

    server = Server(
        "turnleaf",
        version=version("turnleaf"),
        instructions=INSTRUCTIONS,
        on_list_tools=list_tools,
        on_call_tool=call_tool,
    )
    async with stdio_server() as (reader, writer):
        await server.run(reader, writer, server.create_initialization_options())


def _described(spec: ToolSpec) -> types.Tool:
    """Describe a tool for a client that has no session here, and so no scope to choose."""
    arguments = {name: shape for name, shape in spec.parameters["properties"].items() if name != "scope"}
    return types.Tool(
        name=spec.name,
        description=DESCRIPTIONS[spec.name],
        input_schema=spec.parameters | {"properties": arguments},
        annotations=types.ToolAnnotations(read_only_hint=spec is specs.HISTORY, open_world_hint=False),
    )


def _run(visible: RecallScope, name: str, arguments: Mapping[str, object]) -> tuple[str, bool]:
    """Run a tool, and return its text and whether that is an error."""
    if name not in TOOLS:
        return f"There is no such tool. Use {' or '.join(TOOLS)}.", True
    try:
        with translation.override("en"):
            text = TOOLS[name](visible, json.dumps(arguments), settings.OPTIONS.rollover.max_tool_output_tokens)
    except BadCallError as bad:
        return str(bad), True
    except DatabaseError as error:
        connection.close()  # the next call connects again
        return f"Turnleaf's archive cannot be reached ({error}). Try again.", True
    return well_formed(text), False  # the SDK refuses lone surrogates
