"""The `dsh_*` fields that dsh adds to a request's body: its session log since the last reply, and its plugins."""

from collections.abc import Iterator

from engine.agents import detect
from engine.context.events import Block, Kind, Role
from engine.wire.request import Request

DEEPSEEK_HOST = "api.deepseek.com"


def not_for(host: str | None, request: Request) -> list[str]:
    """List the fields to keep from any host but DeepSeek's: they hold the user's whole session."""
    return [] if host == DEEPSEEK_HOST else [name for name in request.fields if name.startswith("dsh_")]


def parent_session(request: Request) -> str:
    match detect.member(request, "dsh_session_log", "session"):
        case {"parentSession": str(parent)}:
            return parent
    return ""


def uncut_results(request: Request) -> dict[str, Block]:
    """Read whole results from the log, by call id. Under pressure dsh cuts one before it has ever sent it."""
    rows = detect.member(request, "dsh_session_log", "events")
    return {block.call_id: block for row in (rows if isinstance(rows, list) else []) for block in _result_in(row)}


def _result_in(row: object) -> Iterator[Block]:
    match row:
        case {
            "type": "tool/result",
            "surfaceOp": "append",
            "data": {"message": {"toolCallId": str(call_id), "content": list(parts)}},
        }:
            texts = (part.get("text") for part in parts if isinstance(part, dict))
            yield Block(Role.TOOL, Kind.RESULT, "\n".join(text for text in texts if isinstance(text, str)), call_id)
