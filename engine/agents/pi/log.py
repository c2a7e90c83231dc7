"""pi's session file: a header, then messages and compactions. From version 2 on, each row names its parent."""

import os
from pathlib import Path, PurePosixPath

from msgspec.structs import replace

from engine.agents.logs.transcript import ROOT, Format, Transcript, usage_in
from engine.context.budget import Usage
from engine.context.events import Block, Kind, Role
from engine.wire import messages, parts
from engine.wire.codec import Json, dumps_text
from engine.wire.parts import text_in
from engine.wire.usage import dollars_in

# pi's own wording, which has to match for a resumed session to be recognised.
COMPACTED = (
    "The conversation history before this point was compacted into the following summary:\n\n<summary>\n{}\n</summary>"
)
BRANCHED = "The following is a summary of a branch that this conversation came back from:\n\n<summary>\n{}</summary>"


class _Reader:
    def __init__(self, transcript: Transcript) -> None:
        self.log = transcript
        self.heads: dict[object, int] = {None: ROOT}  # where the history stood after each row, by its id
        self.firsts: dict[object, int] = {}  # the first entry from each row on, by its id and by its index
        self.rows = 0
        self.api = ""

    def take(self, row: Json) -> None:
        log = self.log
        self.firsts[self.rows] = self.firsts[str(row.get("id"))] = len(log.entries)
        self.rows += 1
        if "parentId" in row:
            log.head = self.heads.get(row["parentId"], log.head)
        log.tick(row.get("timestamp"))
        first = len(log.entries)
        self._read(row)
        if row.get("type") in ("compaction", "branch_summary"):
            log.spend(_usage(row))
        for entry in log.entries[first:]:  # a fork's copies keep their ids and times
            entry.call_id = f"pi {row.get('id', self.rows)} {entry.time} {entry.usage and entry.usage.input}"
            entry.inherited = bool(log.forked_from) and entry.time < log.started
        self.heads[str(row.get("id"))] = log.head

    def _read(self, row: Json) -> None:
        log = self.log
        match row.get("type"):
            case "session":
                log.name, log.model = text_in(row, "id"), text_in(row, "modelId")
                log.folder = text_in(row, "cwd")
                source = text_in(row, "parentSession") or text_in(row, "branchedFrom")
                log.forked_from = PurePosixPath(source).stem.rpartition("_")[2]  # the file is named TIME_ID.jsonl
            case "session_info":
                log.title = text_in(row, "name")
            case "model_change":
                log.model = text_in(row, "modelId")
            case "message":
                self._message(row["message"])
            case "custom_message":
                log.add(self._said(row["content"]), injected=True)
            case "branch_summary" if row["summary"]:
                log.add(self._said(BRANCHED.format(row["summary"])))
            case "compaction":
                first = self.firsts.get(row.get("firstKeptEntryId", row.get("firstKeptEntryIndex")), len(log.entries))
                log.compact(self._said(COMPACTED.format(row["summary"])), after=self._since(first))

    def _since(self, first: int) -> list[int]:
        """The messages on the path from that entry on, even those that an earlier summary replaced."""
        index, kept = self.log.head, []
        while index >= first:
            if self.log.entries[index].history is None:
                kept.append(index)
            index = self.log.entries[index].parent
        return kept[::-1]

    def _message(self, message: Json) -> None:
        log = self.log
        match message["role"]:
            case "assistant":
                log.provider = text_in(message, "provider") or log.provider
                self.api, log.model = text_in(message, "api"), text_in(message, "model") or log.model
                blocks = [self._reply_block(part) for part in message["content"]]
                if message.get("stopReason") in ("error", "aborted"):
                    log.set_aside(blocks)
                    log.fail(text_in(message, "errorMessage") if message["stopReason"] == "error" else "")
                    log.spend(_usage(message))
                elif blocks:
                    log.add(blocks, _usage(message))
                else:
                    log.spend(_usage(message))
            case "toolResult":
                content = [self._part(part) for part in message["content"]]
                result = parts.read_result(messages.NAME, _call_id(text_in(message, "toolCallId")), content, b"")
                log.add([replace(result, failed=bool(message.get("isError")))])
            case "bashExecution":
                (log.set_aside if message.get("excludeFromContext") else log.add)(self._said(_shell_text(message)))
            case "user" | "custom" | "hookMessage":
                log.add(self._said(message["content"]))

    def _said(self, content: str | list[Json]) -> list[Block]:
        spelled = content if isinstance(content, str) else [self._part(part) for part in content]
        return parts.read_content(messages.NAME, Role.USER, spelled)

    def _part(self, part: Json) -> Json:
        if part["type"] != "image":
            return part
        address = f"data:{part['mimeType']};base64,{part['data']}"
        if self.api == "openai-completions":
            return {"type": "image_url", "image_url": {"url": address}}
        if self.api.endswith("responses"):
            return {"type": "input_image", "detail": "auto", "image_url": address}
        return {"type": "image", "source": {"type": "base64", "media_type": part["mimeType"], "data": part["data"]}}

    def _reply_block(self, part: Json) -> Block:
        match part["type"]:
            case "toolCall":
                call_id, name = _call_id(text_in(part, "id")), text_in(part, "name")
                return Block(Role.ASSISTANT, Kind.CALL, dumps_text(part["arguments"]), call_id, name)
            case "thinking":
                signed = self.api == "anthropic-messages" and part.get("thinkingSignature") and not part.get("redacted")
                fields = {"type": "thinking", "signature": part["thinkingSignature"]} if signed else {}
                extra = parts.leftovers(messages.NAME, fields)
                return Block(Role.ASSISTANT, Kind.THOUGHT, text_in(part, "thinking"), name=self.log.model, extra=extra)
            case "text":
                return Block(Role.ASSISTANT, Kind.TEXT, text_in(part, "text"))
        return parts.read_part(messages.NAME, Role.ASSISTANT, part)


def _usage(holder: Json) -> Usage | None:
    """Read a call's counts and its cost. pi gives a cost of 0 where it knows no price."""
    counts = holder.get("usage") or {}
    usage = usage_in(counts, ("input", "cacheRead", "cacheWrite"), "output", "cacheRead", "cacheWrite")
    return usage and replace(usage, cost=dollars_in(counts.get("cost"), "total") or None)


def _call_id(logged: str) -> str:
    """Return a call's id without its item's, which pi joins to it for Responses."""
    return logged.partition("|")[0]


def _shell_text(run: Json) -> str:
    """A command that the user ran with `!`, as pi tells the model of it."""
    paragraphs = [f"Ran `{run['command']}`\n" + (f"```\n{run['output']}\n```" if run.get("output") else "(no output)")]
    if run.get("cancelled"):
        paragraphs.append("(command cancelled)")
    elif run.get("exitCode"):
        paragraphs.append(f"Command exited with code {run['exitCode']}")
    if run.get("truncated") and run.get("fullOutputPath"):
        paragraphs.append(f"[Output truncated. Full output: {run['fullOutputPath']}]")
    return "\n\n".join(paragraphs)


FORMAT = Format(
    agent="pi",
    label="pi",
    recognises=lambda row: row.get("type") == "session" and "timestamp" in row,
    reader=_Reader,
    usual_places=lambda: [Path(os.environ.get("PI_CODING_AGENT_DIR") or "~/.pi/agent").expanduser() / "sessions"],
)
