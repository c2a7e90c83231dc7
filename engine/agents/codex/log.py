"""Codex's rollout: the items of its Responses requests, among rows for its own interface."""

import os
from pathlib import Path

from msgspec.structs import replace

from engine.agents.logs.transcript import ROOT, Format, Transcript, usage_in
from engine.context.events import Block, Kind, Role
from engine.wire import parts, responses
from engine.wire.codec import Json
from engine.wire.parts import text_in
from engine.wire.usage import tokens_in

NEVER_SENT = ("ghost_snapshot", "additional_tools")
CACHE_COUNTS = ("cached_input_tokens", "cache_write_input_tokens")


class _Reader:
    def __init__(self, transcript: Transcript) -> None:
        self.log = transcript
        self.reply = ROOT  # the newest entry that the model wrote
        self.turns: list[int] = []  # where the history stood before each of the user's turns
        self.origin = ""  # the thread that this one was forked from at whatever remove, or else itself
        self.total = 0  # of the tokens that the thread has used

    def take(self, row: Json) -> None:
        log, payload = self.log, row.get("payload", {})
        log.tick(row.get("timestamp"))
        if row.get("type") == "session_meta":
            self.origin = text_in(payload, "forked_from_id") or text_in(payload, "id")
        match row.get("type"):
            case "session_meta" if not log.name:  # a fork's log goes on with its parent's header
                log.name, log.parent = text_in(payload, "id"), _parent(payload)
                log.forked_from, log.folder = text_in(payload, "forked_from_id"), text_in(payload, "cwd")
                log.provider = text_in(payload, "model_provider")
                log.system = text_in(payload.get("base_instructions") or {}, "text")
            case "turn_context":
                log.model = text_in(payload, "model") or log.model
            case "response_item":
                self._item(payload)
            case "compacted":
                self._compact(payload)
            case "event_msg":
                self._event(payload)

    def _item(self, item: Json) -> None:
        log, blocks = self.log, self._blocks(item)
        if log.head == ROOT and responses.is_prompt(item):
            log.system = "\n\n".join(filter(None, [log.system, parts.joined(blocks, Kind.TEXT, "\n\n")]))
            return
        log.add(blocks)
        if blocks and blocks[0].role is Role.ASSISTANT:
            self.reply = log.head

    def _blocks(self, item: Json) -> list[Block]:
        blocks = [] if item.get("type") in NEVER_SENT else responses.read(item)
        return [replace(block, name=self.log.model) if block.kind is Kind.THOUGHT else block for block in blocks]

    def _compact(self, payload: Json) -> None:
        """Record a compaction. The row holds the whole new history: the user's requests again, and the summary last."""
        log = self.log
        items = payload.get("replacement_history") or [{"role": "user", "content": text_in(payload, "message")}]
        start = next((place for place, item in enumerate(items) if not responses.is_prompt(item)), len(items))
        held = [blocks for blocks in map(self._blocks, items[start:]) if blocks]
        if log.head == self.reply != ROOT and self._wrote(text_in(payload, "message")):
            log.entries[log.head].aside, log.head = True, log.entries[log.head].parent
        earlier = {_spelling(log.entries[index].blocks): index for index in log.history(log.head)}
        *before, summary = held
        log.compact(summary, [earlier[key] if (key := _spelling(b)) in earlier else log.hold(b) for b in before])

    def _wrote(self, summary: str) -> bool:
        """Whether the newest reply is that to the compaction request, which is logged as if it were conversation."""
        said = parts.joined(self.log.entries[self.reply].blocks, Kind.TEXT)
        return bool(said) and summary.endswith(said)

    def _event(self, event: Json) -> None:
        log = self.log
        match event:
            case {"type": "task_started" | "turn_started"}:
                self.turns.append(log.head)
            case {"type": "thread_rolled_back", "num_turns": int(turns)} if turns > 0 and self.turns:
                log.head = self.turns[-turns:][0]
                del self.turns[-turns:]
            case {"type": "thread_name_updated"}:
                log.title = text_in(event, "thread_name")
            case {"type": "token_count", "info": dict(info)} if self.reply != ROOT:
                log.window_tokens = tokens_in(info, "model_context_window")
                log.subscription |= bool((event.get("rate_limits") or {}).get("plan_type"))
                self._count(info)

    def _count(self, info: Json) -> None:
        """Take the newest call's usage. Codex repeats that row, so a call is known by the running total after it."""
        total, reply = info.get("total_token_usage") or {}, self.log.entries[self.reply]
        before, self.total = self.total, total.get("total_tokens") or 0
        if self.total and self.total == before:
            return
        usage = usage_in(info.get("last_token_usage"), ["input_tokens"], "output_tokens", *CACHE_COUNTS)
        call_id = f"{self.origin}:{self.total}" if self.total else ""
        if not reply.usage:
            reply.usage, reply.call_id = usage, call_id
        elif call_id:
            self.log.spend(usage, call_id=call_id)


def _spelling(blocks: list[Block]) -> tuple[tuple[str, str, bytes], ...]:
    return tuple((block.role, block.text, block.media) for block in blocks)


def _parent(meta: Json) -> str:
    match meta:
        case {"source": {"subagent": {"thread_spawn": {"parent_thread_id": str(parent)}}}}:
            return parent
    return text_in(meta, "parent_thread_id")


def _usual_places() -> list[Path]:
    home = Path(os.environ.get("CODEX_HOME") or "~/.codex").expanduser()
    return [home / "sessions", home / "archived_sessions"]


FORMAT = Format("codex", "Codex", lambda row: row.get("type") == "session_meta", _Reader, _usual_places)
