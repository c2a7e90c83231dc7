"""dsh's session log, versions 3 and 4: a header, then rows that append to its history or replace a range of it."""

import os
import re
from collections.abc import Sequence
from pathlib import Path

from msgspec.structs import replace

from engine.agents.logs.transcript import Format, Transcript, usage_in
from engine.context.budget import Usage
from engine.context.events import Block, Kind, Role
from engine.wire import messages, parts
from engine.wire.codec import Json, dumps_text
from engine.wire.parts import text_in
from engine.wire.usage import tokens_in

INPUTS = ("inputTokens", "cacheReadTokens", "cacheWriteTokens")
_VERSIONED = re.compile(r"session\.v(\d+)\.jsonl")


def newest_versions(paths: Sequence[Path]) -> list[Path]:
    """Keep only each session's newest log. dsh leaves the older file behind when it moves to a new format."""
    versions = {path: int(match[1]) for path in paths if (match := _VERSIONED.match(path.name))}
    newest = {path.parent: path for path in sorted(versions, key=versions.__getitem__)}
    return [path for path in paths if path not in versions or newest[path.parent] == path]


class _Reader:
    def __init__(self, transcript: Transcript) -> None:
        self.log = transcript
        self.entries: dict[int, int] = {}  # by the row's seq

    def take(self, row: Json) -> None:
        log, data = self.log, row.get("data", {})
        log.tick(row.get("time") or row.get("createdAt"))
        match row.get("type"):
            case "session":
                log.name, log.parent = text_in(row, "id"), text_in(row, "parentSession")
                log.folder = text_in(row, "cwd")
                log.forked_from = log.parent if row.get("isSeeded") else ""
            case "session/title":
                log.title = text_in(data, "title")
            case "request/header":
                log.tools = list(data["header"].get("tools") or [])
            case "request/context":
                log.model, log.window_tokens = text_in(data, "model"), tokens_in(data, "contextWindow")
            case "system/message" if not log.entries or isinstance(row.get("surfaceOp"), dict):
                log.system = parts.joined(_said(Role.SYSTEM, data["message"]), Kind.TEXT)
            case "system/message" | "developer/message":
                self._put(row, _said(Role.SYSTEM, data["message"]))
            case "user/message":
                self._put(row, _said(Role.USER, data))
            case "assistant/message":
                self._put(row, _reply(data["message"]))
            case "tool/result":
                self._put(row, _results(data["message"]))
            case _:
                self._note(row.get("type"), data)

    def _note(self, kind: object, data: Json) -> None:
        """Take a row that is no message, but tells what a call came to."""
        log = self.log
        match kind:
            case "compaction/summary":
                log.spend(_usage(data), text_in(data, "model"))
            case "session/end-seed" if data.get("inherited"):
                for entry in log.entries:
                    entry.inherited = True
            case "turn/end":
                log.fail(text_in((data.get("reason") or {}).get("error") or {}, "message"))

    def _put(self, row: Json, blocks: list[Block]) -> None:
        log, change = self.log, row.get("surfaceOp")
        if not isinstance(change, dict):
            log.add(blocks, _usage(row["data"]), injected=(row["data"].get("source") or {}).get("form") == "notice")
        elif row["type"] == "tool/result":
            index = self.entries[row["seq"]] = self.entries[change["startSeq"]]
            log.prune(index, blocks)
            return
        else:
            # The range goes by position: a summary stands before rows that have lower numbers.
            history = log.history(log.head)
            places = {index: place for place, index in enumerate(history)}
            start = places.get(self.entries.get(change["startSeq"], -1), 0)
            end = places.get(self.entries.get(change["endSeq"], -1), len(history))
            log.compact(blocks, history[:start], history[max(start, end + 1) :])
        self.entries[row["seq"]] = log.head


def _usage(data: Json) -> Usage | None:
    return usage_in(data.get("usage"), INPUTS, "outputTokens", "cacheReadTokens", "cacheWriteTokens")


def _said(role: Role, message: Json) -> list[Block]:
    return [block for block in parts.read_content(messages.NAME, role, _content(message)) if block.text]


def _content(message: Json) -> list[Json]:
    """Return a message's parts as text.

    dsh keeps an image's bytes outside the log, so only its description is at hand.
    """
    return [
        part if part["type"] == "text" else {"type": "text", "text": dumps_text(part)} for part in message["content"]
    ]


def _reply(message: Json) -> list[Block]:
    source = message.get("source") or {}
    replayed = dict(enumerate((source.get("replayState") or {}).get("blocks") or []))
    blocks = []
    for place, part in enumerate(message["content"]):
        if part["type"] == "tool-call":
            arguments, call_id, name = (text_in(part, field) for field in ("arguments", "id", "name"))
            blocks.append(Block(Role.ASSISTANT, Kind.CALL, arguments, call_id, name))
        elif part["type"] == "reasoning":
            signature = replayed.get(place, {}).get("signature")
            extra = parts.leftovers(messages.NAME, {"type": "thinking", "signature": signature} if signature else {})
            blocks.append(
                Block(Role.ASSISTANT, Kind.THOUGHT, text_in(part, "text"), "", text_in(source, "model"), extra=extra)
            )
        else:
            blocks += _said(Role.ASSISTANT, {"content": [part]})
    return blocks


def _results(message: Json) -> list[Block]:
    """Read a message's tool results. In version 4 the message is the result. In version 3 it holds results."""
    results = [message] if "toolCallId" in message else message["content"]
    return [
        replace(
            parts.read_result(messages.NAME, text_in(result, "toolCallId"), _content(result), b""),
            failed=bool(result.get("isError")),
        )
        for result in results
    ]


FORMAT = Format(
    agent="dsh",
    label="dsh (v3 and v4)",
    recognises=lambda row: row.get("type") == "session" and "createdAt" in row,
    reader=_Reader,
    usual_places=lambda: [Path(os.environ.get("DSH_HOME") or "~/.dsh").expanduser() / "sessions"],
)
