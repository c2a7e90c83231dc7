"""Claude Code's transcript: one row for each block, and each row names its parent."""

import os
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from engine.agents.claude.queue import Queue
from engine.agents.logs.transcript import ROOT, Format, Transcript
from engine.context.events import Block, Kind, Role
from engine.wire import messages
from engine.wire.codec import Json
from engine.wire.parts import text_in
from engine.wire.usage import dollars_in, of_messages

TITLES = {"summary": "summary", "ai-title": "aiTitle", "custom-title": "customTitle"}  # the last one outranks
SYNTHETIC = "<synthetic>"  # the model of a reply that none wrote
INJECTIONS = ("nested_memory", "plugin_note")  # the attachments that the agent does not make again
UNSIGNED_ROWS = ("file-history-snapshot", "summary")  # these carry no session id, and may come first


class _Step(Struct):
    """Rows that the agent sends together. The results of parallel calls each name their own call as parent."""

    end: int
    reply: int = ROOT
    reply_id: object = None


class _Opening(Struct):
    """A plugin's compaction. Its text comes first, and then the messages that it kept are written a second time."""

    blocks: list[Block]
    step: _Step  # that all of these rows stand for
    history: list[int]  # the entries that the agent held before
    copies: list[Block] = []

    def kept(self, log: Transcript) -> list[int]:
        """Find the entries that the copies repeat, which are the last ones of the history."""
        places = {_likeness(block): i for i, index in enumerate(self.history) for block in log.entries[index].blocks}
        found = (places[likeness] for likeness in map(_likeness, self.copies) if likeness in places)
        return self.history[min(found, default=len(self.history)) :]


class _Reader:
    def __init__(self, transcript: Transcript) -> None:
        self.log = transcript
        self.steps: dict[object, _Step] = {}  # by the uuids of their rows
        self.newest = _Step(ROOT)  # of the main conversation
        self.is_subagent: bool | None = None
        self.titles: dict[str, str] = {}
        self.kept: list[int] = []  # what the coming summary does not replace
        self.is_compacting = False  # a boundary has come, and no message since
        self.opening: _Opening | None = None
        self.queue = Queue()

    def take(self, row: Json) -> None:
        if row.get("type") in TITLES:
            self._name(row)
        if row.get("type") == "queue-operation":
            self.queue.take(row)
        if "uuid" not in row or row["uuid"] in self.steps:  # a resumed session writes some rows again
            return
        if self.is_subagent is None:
            self.is_subagent = bool(row.get("isSidechain"))
        is_main = bool(row.get("isSidechain")) == self.is_subagent
        if self.opening and self._continues_opening(row, self.opening):
            return
        step = self.steps[row["uuid"]] = self._step_before(row)
        self.log.tick(row.get("timestamp"))
        self.log.folder = self.log.folder or text_in(row, "cwd")
        self.log.head = step.end
        try:
            after = self.steps[row["uuid"]] = self._read(row, step)
            if is_main and after is not step:
                self.newest = after
                self._identify(row)
        finally:
            self.log.head = self.newest.end

    def _continues_opening(self, row: Json, opening: _Opening) -> bool:
        """Take a row that a plugin's compaction kept. The first other one completes that compaction."""
        is_reply = row.get("type") == "assistant"
        is_rebuilt = is_reply and row["message"].get("model") == SYNTHETIC and not row.get("isApiErrorMessage")
        if is_rebuilt or row.get("copyOf") or row.get("rowSource") == "hook":
            self.steps[row["uuid"]] = opening.step
            opening.copies += messages.read(row["message"] | {"role": "assistant"}) if is_reply else _said(row)
            return True
        self.opening, self.log.head = None, opening.step.end
        self.log.compact(opening.blocks, after=opening.kept(self.log))
        opening.step.end = self.log.head
        return False

    def _step_before(self, row: Json) -> _Step:
        parent = row.get("parentUuid") or row.get("logicalParentUuid")
        if parent is None and row.get("subtype") != "compact_boundary" and not row.get("isCompactSummary"):
            return _Step(ROOT)
        return self.steps.get(parent, self.newest)  # the parent's line may be torn

    def _read(self, row: Json, step: _Step) -> _Step:
        log = self.log
        if row.get("subtype") == "compact_boundary":
            self.kept = self._preserved((row.get("compactMetadata") or {}).get("preservedSegment") or {})
            self.is_compacting = True
        if row.get("type") == "assistant":
            self.is_compacting = False
            return self._reply(row, step)
        if not (blocks := _said(row)):
            return step
        if self.is_compacting and row.get("rowSource") == "hook":
            self.is_compacting, self.opening = False, _Opening(blocks, _Step(step.end), log.history(step.end))
            return self.opening.step
        if self.is_compacting and "attachment" in row:  # the agent sends it again
            return step
        self.is_compacting = False
        if blocks[0].kind is Kind.TEXT:
            self.queue.saw(blocks[0].text, mid_turn="attachment" in row)
        if row.get("isCompactSummary"):
            log.compact(blocks, after=self.kept)
            self.kept = []
        else:
            log.add(blocks, injected=bool(row.get("isMeta")) or _is_injection(row))
        if blocks[0].kind is not Kind.RESULT and not row.get("sourceToolUseID"):
            return _Step(log.head)
        step.end = log.head
        return step

    def _reply(self, row: Json, step: _Step) -> _Step:
        log, message = self.log, row["message"]
        model = text_in(message, "model")
        blocks = messages.read(message | {"role": "assistant"})
        blocks = [replace(block, name=model) if block.kind is Kind.THOUGHT else block for block in blocks]
        if (usage := of_messages(message.get("usage"))) and (cost := dollars_in(row, "costUSD")):
            usage = replace(usage, cost=cost)
        if row.get("isApiErrorMessage") or not blocks:
            log.fail("\n".join(block.text for block in blocks))
            if step.reply_id != message.get("id"):
                log.spend(usage, model, text_in(message, "id"))
            return step
        if step.reply_id is not None and step.reply_id == message.get("id"):
            log.entries[step.reply].blocks += blocks
            log.entries[step.reply].usage = usage or log.entries[step.reply].usage
            return step
        if bool(row.get("isSidechain")) == self.is_subagent:
            log.add([Block(Role.USER, Kind.TEXT, text) for text in self.queue.delivered()])
        log.add(blocks, usage)
        reply = log.entries[log.head]
        reply.model, reply.call_id = model or log.model, text_in(message, "id")
        return _Step(log.head, log.head, message.get("id"))

    def _preserved(self, segment: Json) -> list[int]:
        first, last = self.steps.get(segment.get("headUuid")), self.steps.get(segment.get("tailUuid"))
        if first is None or last is None:
            return []
        start = first.end if first.reply == ROOT else first.reply
        return [index for index in self.log.history(self.log.head) if start <= index <= last.end]

    def _identify(self, row: Json) -> None:
        log, session = self.log, text_in(row, "sessionId")
        if session and self.is_subagent:
            log.name, log.parent = f"{session}:{text_in(row, 'agentId')}", session
        elif session:
            log.name = session
        if (model := text_in(row.get("message") or {}, "model")) and model != SYNTHETIC:
            log.model = model

    def _name(self, row: Json) -> None:
        if "leafUuid" not in row or row["leafUuid"] in self.steps:  # a summary may be that of another file
            self.titles[row["type"]] = text_in(row, TITLES[row["type"]])
            self.log.title = next(self.titles[kind] for kind in reversed(TITLES) if kind in self.titles)


def _said(row: Json) -> list[Block]:
    """What a row adds in the user's turn."""
    match row:
        case {"type": "user", "message": {"content": content}}:
            return messages.read({"role": Role.USER, "content": content})
        case {"subtype": "local_command", "content": content}:
            return messages.read({"role": Role.USER, "content": content})
        case {"attachment": {"type": "queued_command", "prompt": content}}:  # typed while the model worked
            return messages.read({"role": Role.USER, "content": content})
        case {"rendered": [{"content": content}]} if _is_injection(row):
            return messages.read({"role": Role.USER, "content": content})
        case {"type": "user"}:
            raise ValueError("a user row without content")
    return []


def _is_injection(row: Json) -> bool:
    return text_in(row.get("attachment") or {}, "type") in INJECTIONS


def _likeness(block: Block) -> tuple[Role, str]:
    return block.role, block.call_id or block.text


FORMAT = Format(
    agent="claude",
    label="Claude Code",
    recognises=lambda row: ("sessionId" in row and "type" in row) or row.get("type") in UNSIGNED_ROWS,
    reader=_Reader,
    usual_places=lambda: [Path(os.environ.get("CLAUDE_CONFIG_DIR") or "~/.claude").expanduser() / "projects"],
)
