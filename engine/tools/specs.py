"""The tools as the model reads of them, and the briefing that introduces them."""

from collections.abc import Mapping

from engine.context.options import Options
from engine.wire.protocol import ToolSpec

TEXT, NUMBER = {"type": "string"}, {"type": "integer"}


def _tool(name: str, description: str, /, **arguments: Mapping[str, object]) -> ToolSpec:
    required = {"required": ["op"]} if "op" in arguments else {}
    return ToolSpec(name, description, {"type": "object", "properties": arguments} | required)


def _one_of(*values: str) -> Mapping[str, object]:
    return TEXT | {"enum": values}


SCOPE = _one_of("session", "project")
NOTES = _tool(
    "ctx_notes",
    "Your notes, which are carried into every new context window. write replaces a note and append adds to it. "
    "With scope=project they open every later session of this project: keep lasting facts and decisions there.",
    op=_one_of("write", "append", "read", "search", "list"),
    text=TEXT,
    query=TEXT,
    name=TEXT,
    offset=NUMBER,
    scope=SCOPE,
)
HISTORY = _tool(
    "ctx_history",
    "This session's verbatim archive. search takes words, a question or an exact string, and can filter by role, "
    "tool and window. read gives event seq (through to_seq) from a character offset. list shows the windows. "
    "scope=project spans the earlier sessions of this project, and session picks one by the id that a hit gives.",
    op=_one_of("list", "read", "search"),
    query=TEXT,
    seq=NUMBER,
    to_seq=NUMBER,
    offset=NUMBER,
    role=_one_of("user", "assistant", "tool"),
    tool=TEXT,
    window=NUMBER,
    scope=SCOPE,
    session=TEXT,
)
REMAINING = _tool("get_context_remaining", "Tokens used and remaining in this context window.")
NEW_CONTEXT = _tool("new_context", "Archive this context window and open a fresh one. Save your notes first.")
RESCUE = _tool("context_rescue", "See whether the context fits, or shrink it.", action=_one_of("status", "rescue"))
ESTIMATE = _tool("context_rescue_estimate", "Tell whether an error text is a context overflow.", text=TEXT)
FOLD = _tool("context_rescue_fold", "Fold the oldest history into a digest.")
READ_ONLY = (HISTORY, REMAINING, ESTIMATE)
OPENING_WINDOWS = (NEW_CONTEXT, RESCUE, ESTIMATE, FOLD)  # of no use where Turnleaf cannot open one
BY_NAME = {tool.name: tool for tool in (NOTES, HISTORY, REMAINING, NEW_CONTEXT, RESCUE, ESTIMATE, FOLD)}

BRIEFING = (
    "[smart-compact] When your context window fills, it is archived verbatim and a fresh one opens with your notes "
    "and a digest. On long tasks keep {notes} current: the goal, decisions, progress and next steps. For anything "
    "from an earlier window, use {history} before you guess, ask again or redo work."
)


def offered(options: Options) -> list[ToolSpec]:
    """List the tools that the settings allow, the most needed first."""
    rollover, rescue = options.rollover, options.rescue
    return [
        *([NOTES, HISTORY, REMAINING] if rollover.enabled or rescue.enabled else []),
        *([NEW_CONTEXT] if rollover.enabled and rollover.auto else []),
        *([RESCUE, ESTIMATE, FOLD] if rescue.enabled and rescue.register_tools else []),
    ]
