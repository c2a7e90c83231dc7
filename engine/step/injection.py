"""A request's system prompt and tools, with Turnleaf's briefing and tools added."""

import json
from collections.abc import Mapping
from functools import lru_cache

from django.conf import settings
from msgspec import Struct
from msgspec.structs import replace

from engine.context.identity import hashed
from engine.context.options import Options
from engine.wire.codec import Json
from engine.wire.prompt import Prompt, read_prompt
from engine.wire.protocol import Protocol, ToolSpec
from engine.wire.request import Request, raw_fields

CLASH_PREFIX = "turnleaf_"
MAX_TOOLS = 128  # Chat Completions refuses a request with more
TEXT, NUMBER = {"type": "string"}, {"type": "integer"}


def _tool(name: str, description: str, /, **arguments: Mapping[str, object]) -> ToolSpec:
    required = {"required": ["op"]} if "op" in arguments else {}
    return ToolSpec(name, description, {"type": "object", "properties": arguments} | required)


def _one_of(*values: str) -> Mapping[str, object]:
    return TEXT | {"enum": values}


NOTES = _tool(
    "ctx_notes",
    "Your notes, which are carried into every new context window. write replaces a note and append adds to it.",
    op=_one_of("write", "append", "read", "search", "list"),
    text=TEXT,
    query=TEXT,
    name=TEXT,
    offset=NUMBER,
)
HISTORY = _tool(
    "ctx_history",
    "This session's verbatim archive. search takes words, a question or an exact string, and can filter by role, "
    "tool and window. read gives event seq (through to_seq) from a character offset. list shows the windows.",
    op=_one_of("list", "read", "search"),
    query=TEXT,
    seq=NUMBER,
    to_seq=NUMBER,
    offset=NUMBER,
    role=_one_of("user", "assistant", "tool"),
    tool=TEXT,
    window=NUMBER,
)
REMAINING = _tool("get_context_remaining", "Tokens used and remaining in this context window.")
NEW_CONTEXT = _tool("new_context", "Archive this context window and open a fresh one. Save your notes first.")
RESCUE = _tool("context_rescue", "See whether the context fits, or shrink it.", action=_one_of("status", "rescue"))
ESTIMATE = _tool("context_rescue_estimate", "Tell whether an error text is a context overflow.", text=TEXT)
FOLD = _tool("context_rescue_fold", "Fold the oldest history into a digest.")

BRIEFING = (
    "[smart-compact] When your context window fills, it is archived verbatim and a fresh one opens with your notes "
    "and a digest. On long tasks keep {notes} current: the goal, decisions, progress and next steps. For anything "
    "from an earlier window, use {history} before you guess, ask again or redo work."
)


class InjectedPrompt(Struct, frozen=True):
    prompt: Prompt  # as the model gets it
    fields: Json  # the same, in the form that `Request.body` takes
    tools: Mapping[str, str]  # ours: from the name that the model calls to the tool's own

    @property
    def hash(self) -> int:
        return hashed(self.prompt.system_hash, self.prompt.tools_hash)

    def name_of(self, tool: ToolSpec) -> str:
        return next((called for called, own in self.tools.items() if own == tool.name), "")


def outfit_of(request: Request, *, with_tools: bool) -> InjectedPrompt:
    return _outfit(request.protocol, request.prompt_bytes, with_tools)


def offered(options: Options) -> list[ToolSpec]:
    rollover, rescue = options.rollover, options.rescue
    return [
        *([NOTES, HISTORY, REMAINING] if rollover.enabled or rescue.enabled else []),
        *([NEW_CONTEXT] if rollover.enabled and rollover.auto else []),
        *([RESCUE, ESTIMATE, FOLD] if rescue.enabled and rescue.register_tools else []),
    ]


@lru_cache(maxsize=64)
def _outfit(protocol: Protocol, prompt_bytes: bytes, with_tools: bool) -> InjectedPrompt:
    fields = json.loads(prompt_bytes)
    taken = {tool.get("name") for tool in protocol.tools_in(fields)}
    tools = offered(settings.OPTIONS) if with_tools else []
    if (room := MAX_TOOLS - len(taken)) >= 0:  # an agent that brings more has a provider that takes more
        tools = tools[:room] if room >= 2 else []  # the briefing names the first two
    names = {tool.name: CLASH_PREFIX + tool.name if tool.name in taken else tool.name for tool in tools}
    if tools:
        briefing = BRIEFING.format(notes=names[NOTES.name], history=names[HISTORY.name])
        fields = protocol.inject_tools(fields, [replace(tool, name=names[tool.name]) for tool in tools], briefing)
    return InjectedPrompt(
        read_prompt(protocol, fields), raw_fields(fields), {called: own for own, called in names.items()}
    )
