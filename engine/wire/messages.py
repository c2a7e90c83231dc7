"""Anthropic Messages."""

import json
import re
import uuid
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence

from msgspec import Raw
from msgspec.structs import replace

from engine.context.budget import Usage
from engine.context.events import Block, Kind, Role
from engine.context.traits import Traits
from engine.wire import parts
from engine.wire.codec import Frame, Json, dumps, dumps_text, frame, object_in
from engine.wire.media import Payload
from engine.wire.protocol import PATH_END, Compaction, Reply, ToolSpec
from engine.wire.splice import Splice, gap, joined_rounds
from engine.wire.usage import ANTHROPIC_INPUTS, of_messages, tokens_in

NAME = "messages"
PATH = re.compile("/messages" + PATH_END)
OWN_HEADER = "anthropic-version"
RESPONSE_HEADERS: Mapping[str, str] = {}
HISTORY = "messages"
PROMPT_FIELDS: tuple[str, ...] = ("system", "tools")
OUTPUT_LIMITS: tuple[str, ...] = ("max_tokens",)
UPSTREAM_HISTORY: tuple[str, ...] = ("thread",)
FORBID_TOOLS: Json = {"tool_choice": {"type": "none"}}
COMPACTION: Compaction | None = None

# Results come first in their message, and a system message stands right before the reply.
SLOTS = {Role.TOOL: (0, "user"), Role.USER: (1, "user"), Role.SYSTEM: (2, "system"), Role.ASSISTANT: (0, "assistant")}
ERROR_TYPES = {
    400: "invalid_request_error",
    401: "authentication_error",
    403: "permission_error",
    404: "not_found_error",
    413: "request_too_large",
}


def is_manageable(field: Callable[[str], object]) -> bool:
    return True


def forces_a_call(field: Callable[[str], object]) -> bool:
    return isinstance(choice := field("tool_choice"), dict) and choice.get("type") == "any"


def is_prompt(message: Json) -> bool:
    return False


def read(message: Json) -> list[Block]:
    role, content = Role(message["role"]), message.get("content") or []  # a system message may hold settings alone
    return (
        parts.read_content(NAME, role, content) if isinstance(content, str) else [_read_part(role, p) for p in content]
    )


def _read_part(role: Role, part: Json) -> Block:
    match part.get("type"):
        case "tool_use":
            extra = parts.leftovers(NAME, part, "type", "id", "name", "input")
            call_id, name = parts.text_in(part, "id"), parts.text_in(part, "name")
            return Block(
                role,
                Kind.CALL,
                dumps_text(part["input"]),
                call_id,
                name,
                extra=extra,
                cache_mark=parts.cache_mark(part),
            )
        case "tool_result":
            extra = parts.leftovers(NAME, part, "type", "tool_use_id", "content")
            result = parts.read_result(NAME, parts.text_in(part, "tool_use_id"), part.get("content"), extra)
            return replace(
                result, failed=bool(part.get("is_error")), cache_mark=parts.cache_mark(part) or result.cache_mark
            )
        case "thinking" | "redacted_thinking":
            return Block(
                role, Kind.THOUGHT, parts.text_in(part, "thinking"), extra=parts.leftovers(NAME, part, "thinking")
            )
        case "compaction" if part.get("content"):  # one that failed has none, and changes nothing
            return replace(parts.read_part(NAME, role, part), name="compaction")
    # The provider's own tools are called and answered inside replies, and the id keeps a cut from parting the two.
    is_call = str(part.get("type")).endswith("_tool_use")
    return replace(parts.read_part(NAME, role, part), call_id=parts.text_in(part, "id" if is_call else "tool_use_id"))


def write(blocks: Sequence[Block], original: Json, traits: Traits) -> Json:
    filled = [block for block in blocks if block.kind is not Kind.TEXT or block.text.strip()]  # blank text is refused
    role = slot(blocks[0])[1]
    kept = filled if filled or role == "system" else blocks  # a system message may hold settings alone
    if any(block.raw is None for block in filled):  # what a window keeps must outlast the turn
        original = {name: value for name, value in original.items() if name != "clear_at"}
    return original | {"role": role, "content": [_write_part(block) for block in kept]}


def _write_part(block: Block) -> Json:
    rest = parts.restored(NAME, block)
    match block.kind:
        case Kind.CALL:
            return {
                "type": "tool_use",
                "id": block.call_id,
                "name": block.name,
                "input": object_in(block.text) or {},
            } | rest
        case Kind.RESULT:
            return {"type": "tool_result", "tool_use_id": block.call_id, "content": parts.result_content(block)} | rest
        case Kind.THOUGHT:
            return rest if "data" in rest else {"type": "thinking", "thinking": block.text} | rest
    return parts.write_part(NAME, block)


def slot(block: Block) -> tuple[int, str]:
    return SLOTS[block.role]


def with_text(result: Block, text: str) -> Block | None:
    return parts.with_text(result, text)


def with_images(result: Block, images: Sequence[Payload]) -> Block | None:
    sources = ({"type": "base64", "media_type": image.media_type, "data": image.data} for image in images)
    content = [{"type": "text", "text": result.text}, *({"type": "image", "source": source} for source in sources)]
    return replace(parts.read_result(NAME, result.call_id, content, b""), name=result.name)


def setup_changes(blocks: Sequence[Block]) -> list[Block]:
    changes = [block.detached() for block in blocks if block.kind is Kind.OTHER]  # tools that were added or removed
    settings: Json = {}
    for raw in (bytes(block.raw) for block in blocks if block.raw is not None):
        settings |= json.loads(raw).get("output_config") or {} if b'"output_config"' in raw else {}
    message = Raw(dumps({"role": "system", "output_config": settings}))
    return [*changes, Block(Role.SYSTEM, Kind.TEXT, "", raw=message)] if settings else changes


def may_restore(thought: Block, *, needed: bool) -> bool:
    return bool(parts.restored(NAME, thought))


def tools_in(prompt: Json) -> list[Json]:
    return list(prompt.get("tools", []))


def inject_tools(prompt: Json, tools: Sequence[ToolSpec], briefing: str) -> Json:
    system = {"system": parts.briefed(prompt.get("system") or [], briefing)} if briefing else {}
    ours = [{"name": tool.name, "description": tool.description, "input_schema": tool.parameters} for tool in tools]
    return prompt | system | {"tools": [*prompt.get("tools", []), *ours]}


def read_reply(body: Json) -> Reply:
    blocks, usage = read(body | {"role": "assistant"}), of_messages(body.get("usage"))
    cleared = bool((body.get("context_management") or {}).get("applied_edits"))
    return Reply(blocks, usage, body.get("stop_reason") or "", cleared)


def reply_texts(body: Json) -> Iterator[tuple[Json, str]]:
    holders = body.get("content") or [body.get("delta") or {}]
    return ((holder, "text") for holder in holders if holder.get("type") in ("text", "text_delta"))


def asks_for_format(field: Callable[[str], object]) -> bool:
    config = field("output_config")
    return bool(field("output_format") or (isinstance(config, dict) and config.get("format")))


def merge(rounds: Sequence[Json], ours: Collection[str], prompt: Json) -> Json:
    shown = ([part for part in body["content"] if not _is_ours(part, ours)] for body in rounds)
    content = joined_rounds(shown, _is_thought, _joined)
    return rounds[-1] | {"content": content, "stop_reason": _ending(rounds[-1].get("stop_reason"), content, ours)}


def _joined(one: Json, other: Json) -> Json | None:
    if one.get("type") != "text" or other.get("type") != "text":
        return None
    cited = [*(one.get("citations") or []), *(other.get("citations") or [])]
    return (
        one
        | {"text": one["text"] + gap(one["text"], other["text"]) + other["text"]}
        | ({"citations": cited} if cited else {})
    )


def _is_thought(part: Json) -> bool:
    return part.get("type") in ("thinking", "redacted_thinking")


def _is_ours(part: Json, ours: Collection[str]) -> bool:
    return part.get("type") == "tool_use" and part.get("name") in ours


def _ending(reason: str | None, content: Collection[Json], ours: Collection[str]) -> str | None:
    has_calls = any(part.get("type") == "tool_use" and not _is_ours(part, ours) for part in content)
    return "end_turn" if reason == "tool_use" and not has_calls else reason


class _Splice(Splice):
    shown = 0  # blocks that the agent has had

    def begin(self) -> None:
        super().begin()
        self.parts: dict[int, Json] = {}
        self.deltas: defaultdict[int, defaultdict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
        self.indexes: dict[int, int] = {}  # as the agent counts. Our own calls have none
        self.usage: Json = {}
        self.ending: str | None = None
        self.edits: Json = {}  # what the provider says that it cleared from the history

    def take(self, event: Json, raw: bytes) -> bytes:
        match event["type"]:
            case "message_start":
                self.usage = dict(event["message"].get("usage") or {})
                self.edits = event["message"].get("context_management") or {}
                return self.hold_opening(raw)
            case "content_block_start" | "content_block_delta" | "content_block_stop":
                return self._take_block(event, raw)
            case "message_delta":
                self._take_usage(event.get("usage") or {})
                self.edits = event.get("context_management") or self.edits
                self.ending = event["delta"].get("stop_reason")
                self.finished = self.ending is not None
                ending = _ending(self.ending, self.parts.values(), self.ours)
                if ending != self.ending or self.continues:  # the agent's message_start had an earlier call's usage
                    usage = self.usage | {name: self.usage.get(name) or 0 for name in ANTHROPIC_INPUTS}
                    raw = frame(event | {"delta": event["delta"] | {"stop_reason": ending}, "usage": usage})
                return self.hold_closing(raw)
            case "message_stop":
                self.finished = True
                return self.hold_closing(raw)
        return self.other(Frame(raw, b""))

    def _take_usage(self, counts: Json) -> None:
        """Let each count replace the first, also by 0. Only an input of 0 in all is a server's filler."""
        filler = () if tokens_in(counts, *ANTHROPIC_INPUTS) else ANTHROPIC_INPUTS
        self.usage |= {name: value for name, value in counts.items() if value is not None and name not in filler}

    def _take_block(self, event: Json, raw: bytes) -> bytes:
        index = event["index"]
        if part := event.get("content_block"):
            self.parts[index] = dict(part)
            if self.may_join and part.get("type") == "text":
                self.indexes[index], self.text_end = self.shown - 1, b""
                delta = {"type": "text_delta", "text": "\n\n" + part.get("text", "")}
                return self.emit(frame({"type": "content_block_delta", "index": self.shown - 1, "delta": delta}))
            if not _is_ours(part, self.ours) and not (self.may_join and _is_thought(part)):
                self.indexes[index], self.shown = self.shown, self.shown + 1
        whole = self.parts[index]
        for name, value in event.get("delta", {}).items():
            if name == "citation":
                whole["citations"] = [*(whole.get("citations") or []), value]
            elif name != "type" and isinstance(value, str):
                self.deltas[index][name].append(value)
        shown_as = self.indexes.get(index)
        if event.get("incomplete"):  # the block is withdrawn, and the next takes its index
            if self.indexes.pop(index, None) is not None:
                self.shown -= 1
            del self.parts[index]
            self.deltas.pop(index, None)
        if shown_as is None:
            return b""
        data = raw if shown_as == index else frame(event | {"index": shown_as})
        ends_text = event["type"] == "content_block_stop" and whole.get("type") == "text" and index in self.parts
        return self.hold_text_end(data) if ends_text else self.emit(data)

    def body(self) -> Json:
        content = []
        for index, start in self.parts.items():
            part = start | {
                name: (start.get(name) or "") + "".join(texts) for name, texts in self.deltas[index].items()
            }
            if arguments := part.pop("partial_json", ""):
                whole = object_in(arguments)
                part["input"] = {"unfinished": arguments} if whole is None else whole
            content.append(part)
        return {"content": content, "usage": self.usage, "stop_reason": self.ending, "context_management": self.edits}


def splice(ours: Collection[str], prompt: Json) -> Splice:
    return _Splice(ours, prompt)


def answer(text: str, model: str, usage: Usage) -> Json:
    return {
        "id": f"msg_{uuid.uuid4().hex}",
        "type": "message",
        "role": "assistant",
        "model": model,
        "content": [{"type": "text", "text": text}],
        "stop_reason": "end_turn",
        "stop_sequence": None,
        "usage": {"input_tokens": usage.input, "output_tokens": usage.output},
    }


def stream(answer: Json) -> bytes:
    events: list[Json] = [
        {"type": "message_start", "message": answer | {"content": [], "stop_reason": None}},
        {"type": "content_block_start", "index": 0, "content_block": {"type": "text", "text": ""}},
        {"type": "content_block_delta", "index": 0, "delta": answer["content"][0] | {"type": "text_delta"}},
        {"type": "content_block_stop", "index": 0},
        {
            "type": "message_delta",
            "delta": {"stop_reason": "end_turn", "stop_sequence": None},
            "usage": answer["usage"],
        },
        {"type": "message_stop"},
    ]
    return b"".join(map(frame, events))


def error(status: int, message: str, code: str | None = None) -> Json:
    return {"type": "error", "error": {"type": ERROR_TYPES.get(status, "api_error"), "message": message}}


def stream_error(error: Json, status: int) -> Json:
    inner = error.get("error", error)
    if status in (429, 503, 529) and isinstance(inner, dict):  # the one type that agents retry inside a stream
        inner = inner | {"type": "overloaded_error"}
    return {"type": "error", "error": inner}


def overflow(tokens: int, window: int) -> Json:
    # Claude Code and opencode listen for the first wording, and dsh for the second.
    return error(400, f"prompt is too long: {tokens} tokens > {window} maximum context length")
