"""opencode's sessions as rows: `{info}` for the session, then `{info, parts}` for each message.

Its plugin sends them so, and `database.py` makes the same of its SQLite file. A row of the plugin's also names the
message that it comes `after`, since a revert deletes the newest ones.
"""

from itertools import accumulate, groupby

from msgspec.structs import replace

from engine.agents.logs.transcript import NOWHERE, ROOT, Format, Transcript
from engine.agents.opencode.database import data_folder
from engine.context.budget import Usage
from engine.context.events import Block, Kind, Role
from engine.wire import messages, parts
from engine.wire.codec import Json, dumps_text
from engine.wire.parts import text_in
from engine.wire.usage import dollars_in, tokens_in

# opencode's own wording, which has to match for a resumed session to be recognised.
QUESTION = "What did we do so far?"
SUBTASK = "The following tool was executed by the user"
CLEARED = "[Old tool result content cleared]"
INTERRUPTED = "[Tool execution was interrupted]"
UNTITLED = ("New session - ", "Child session - ")
INLINED = ("text/plain", "application/x-directory")  # such a file's content is in a text part beside it


class _Reader:
    def __init__(self, transcript: Transcript) -> None:
        self.log = transcript
        self.heads: dict[object, int] = {None: ROOT}  # where the history stood after each message, by its id
        self.firsts: dict[object, int] = {}  # the first entry from each message on
        self.tail: object = None  # the first message that the compaction under way keeps

    def take(self, row: Json) -> None:
        log, info = self.log, row["info"]
        if "role" not in info:
            log.name, log.parent = text_in(info, "id"), text_in(info, "parentID")
            log.folder, title = text_in(info, "directory"), text_in(info, "title")
            log.title = "" if title.startswith(UNTITLED) else title
            return
        if "after" in row:
            log.head = self.heads.get(row["after"], log.head)
        self.firsts[info["id"]] = len(log.entries)
        log.tick(info["time"]["created"])
        if info["role"] == "user":
            self._request(row["parts"])
        else:
            self._reply(info, row["parts"])
        self.heads[info["id"]] = log.head

    def _request(self, given: list[Json]) -> None:
        for part in given:
            match part["type"]:
                case "text" if part["text"] and not part.get("ignored"):
                    self.log.add(_said(text_in(part, "text")), injected=bool(part.get("synthetic")))
                case "file" if part["mime"] not in INLINED:
                    self.log.add([parts.read_part(messages.NAME, Role.USER, _attachment(part))])
                case "subtask":
                    self.log.add(_said(SUBTASK))
                case "compaction":
                    self.tail = part.get("tail_start_id")

    def _reply(self, info: Json, given: list[Json]) -> None:
        log, error = self.log, info.get("error")
        log.model, log.provider = text_in(info, "modelID") or log.model, text_in(info, "providerID") or log.provider
        was_stopped = error and error["name"] == "MessageAbortedError"
        first = len(log.entries)
        if error and not (was_stopped and any(part["type"] in ("text", "tool") for part in given)):
            log.set_aside(self._blocks(given))
            log.spend(_usage(info))
            log.fail("" if was_stopped else text_in(error.get("data") or {}, "message"))
        elif info.get("summary") is True:
            log.spend(_usage(info))
            self._compact([block for block in self._blocks(given) if block.kind is Kind.TEXT], info)
        else:
            numbers = accumulate(part["type"] == "step-start" for part in given)
            for _, step in groupby(zip(numbers, given, strict=True), lambda pair: pair[0]):
                self._step([part for _, part in step])
        for n, entry in enumerate(log.entries[first:]):
            if entry.usage:  # a fork's copy has new ids, and the same times
                entry.call_id = f"opencode {info['time']['created']} {n} {entry.usage.input}"

    def _step(self, given: list[Json]) -> None:
        log = self.log
        usage = next((_usage(part) for part in given if part["type"] == "step-finish"), None)
        log.add(self._blocks(given), usage)
        for part in given:
            if part["type"] == "tool":
                log.add([result := _result(part)])
                if part["state"].get("time", {}).get("compacted"):
                    log.prune(log.head, [Block(Role.TOOL, Kind.RESULT, CLEARED, result.call_id)])

    def _compact(self, summary: list[Block], info: Json) -> None:
        log = self.log
        if not (summary and info.get("finish")):
            log.set_aside(summary)
            return
        first = self.firsts.get(self.tail, len(log.entries))
        later = ((i, log.entries[i]) for i in log.history(log.head) if i >= first)
        kept = [i for i, entry in later if entry.history is None and entry.parent != NOWHERE]  # no earlier summary
        if kept and log.entries[kept[0]].blocks[0].role is Role.ASSISTANT:  # it would be read as a part of that reply
            summary = _said(parts.joined(summary, Kind.TEXT))
        log.compact(summary, [log.hold(_said(QUESTION))], kept)

    def _blocks(self, given: list[Json]) -> list[Block]:
        blocks = []
        for part in given:
            match part["type"]:
                case "text" if part["text"]:
                    blocks.append(Block(Role.ASSISTANT, Kind.TEXT, text_in(part, "text")))
                case "reasoning":
                    signature = (part.get("metadata") or {}).get("anthropic", {}).get("signature")
                    fields = {"type": "thinking", "signature": signature} if signature else {}
                    thought = Block(Role.ASSISTANT, Kind.THOUGHT, text_in(part, "text"), name=self.log.model)
                    blocks.append(replace(thought, extra=parts.leftovers(messages.NAME, fields)))
                case "tool":
                    arguments = dumps_text(part["state"].get("input", {}))
                    blocks.append(
                        Block(Role.ASSISTANT, Kind.CALL, arguments, text_in(part, "callID"), text_in(part, "tool"))
                    )
        return blocks


def _said(text: str) -> list[Block]:
    return [Block(Role.USER, Kind.TEXT, text)]


def _attachment(file: Json) -> Json:
    source = {"type": "base64", "media_type": file["mime"], "data": file["url"].partition(",")[2]}
    return {"type": "image" if file["mime"].startswith("image/") else "document", "source": source}


def _result(part: Json) -> Block:
    state = part["state"]
    details = state.get("metadata") or {}
    output = state.get("output", details.get("output") if details.get("interrupted") else None)
    text = state.get("error", INTERRUPTED) if output is None else output
    content = [{"type": "text", "text": text}, *map(_attachment, state.get("attachments") or [])]
    result = parts.read_result(messages.NAME, text_in(part, "callID"), content, b"")
    return replace(result, failed=output is None or bool(details.get("exit")))


def _usage(call: Json) -> Usage | None:
    """Read a message's or a step's counts, which do not overlap. The cost is 0 where opencode knows no price."""
    tokens = call.get("tokens") or {}
    read, written = (tokens_in(tokens.get("cache"), name) for name in ("read", "write"))
    total, output = tokens_in(tokens, "input") + read + written, tokens_in(tokens, "output", "reasoning")
    return Usage(total, output, read, written, cost=dollars_in(call, "cost") or None) if total else None


FORMAT = Format(
    agent="opencode",
    label="opencode",
    recognises=lambda row: isinstance(info := row.get("info"), dict) and str(info.get("id")).startswith("ses_"),
    reader=_Reader,
    usual_places=lambda: [data_folder()],
)
