"""Turnleaf's tools, as an MCP server on stdio. Each call says which thread it comes from."""

import json
import sys
from contextlib import suppress
from functools import cache
from pathlib import Path

from server import GATEWAY, HOME, IS_OFF, SLOW_SECONDS, NoServerError, Thread, hello

PROTOCOL = "2025-06-18"
NO_SUCH_METHOD = {"code": -32601, "message": "Method not found"}
NOTHING = {"version": "", "briefing": "", "tools": []}


@cache
def welcome() -> dict:
    """Return the tools and the briefing. Without the server they stay as they were, and so does the prompt's cache."""
    if IS_OFF:
        return NOTHING
    kept = HOME / f"codex-tools{'-gateway' * GATEWAY}.json"
    try:
        answer = hello()
    except NoServerError:
        with suppress(OSError, ValueError):
            return json.loads(kept.read_bytes())
        return NOTHING
    with suppress(OSError):
        kept.write_text(json.dumps(answer))
    return answer


def initialize(params: dict) -> dict:
    return {
        "protocolVersion": PROTOCOL,
        "capabilities": {"tools": {}},
        "serverInfo": {"name": "turnleaf", "version": welcome()["version"]},
        "instructions": welcome()["briefing"],
    }


def list_tools(params: dict) -> dict:
    return {
        "tools": [
            {key: tool[key] for key in ("name", "description", "inputSchema")}
            | {"annotations": {"readOnlyHint": tool["readOnly"], "openWorldHint": False}}
            for tool in welcome()["tools"]
        ]
    }


def call_tool(params: dict) -> dict:
    meta = params["_meta"]
    thread = Thread(meta["threadId"], str(Path.cwd()), meta.get("x-codex-turn-metadata", {}).get("model"))
    try:
        text = thread.ask("tool", SLOW_SECONDS, name=params["name"], arguments=params.get("arguments"))["text"]
    except NoServerError as error:
        text = f"Error: Turnleaf cannot be reached, since {error}. Carry on without it."
    return {"content": [{"type": "text", "text": text.encode(errors="replace").decode()}]}  # no lone surrogates


METHODS = {"initialize": initialize, "tools/list": list_tools, "tools/call": call_tool, "ping": lambda _: {}}


def main() -> None:
    for request in map(json.loads, sys.stdin.buffer):
        if "id" in request:
            method = METHODS.get(request.get("method"))
            outcome = {"result": method(request.get("params", {}))} if method else {"error": NO_SUCH_METHOD}
            print(json.dumps({"jsonrpc": "2.0", "id": request["id"]} | outcome), flush=True)
