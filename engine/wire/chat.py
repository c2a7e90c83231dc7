"""OpenAI Chat Completions."""

import re
import time
import uuid
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from engine.context.budget import Usage
from engine.context.events import Block, Kind, Role
from engine.context.traits import Traits
from engine.wire import parts
from engine.wire.chat_deltas import LIST_FIELDS, TEXT_FIELDS, Deltas, is_thinking, joined_content
from engine.wire.codec import Frame, Json, dumps_text, frame, object_in
from engine.wire.media import Payload
from engine.wire.protocol import PATH_END, Compaction, Reply, ToolSpec
from engine.wire.splice import Splice, gap
from engine.wire.usage import of_chat

NAME = "chat"
PATH = re.compile("/chat/completions" + PATH_END)
OWN_HEADER = ""
RESPONSE_HEADERS: Mapping[str, str] = {}
HISTORY = "messages"
PROMPT_FIELDS: tuple[str, ...] = ("tools",)
OUTPUT_LIMITS: tuple[str, ...] = ("max_tokens", "max_completion_tokens")
UPSTREAM_HISTORY: tuple[str, ...] = ()
FORBID_TOOLS: Json = {"tool_choice": "none"}
COMPACTION: Compaction | None = None

ROLES = {"system": Role.SYSTEM, "developer": Role.SYSTEM, "assistant": Role.ASSISTANT}
THOUGHT_FIELDS = TEXT_FIELDS + LIST_FIELDS
DONE = b"data: [DONE]\n\n"


def is_manageable(field: Callable[[str], object]) -> bool:
    """Whether Turnleaf can take part in a request.

    Our calls could not be hidden among several choices, nor our tools offered beside the old `functions`.
    """
    return field("n") in (None, 1) and not field("functions")


def forces_a_call(field: Callable[[str], object]) -> bool:
    return field("tool_choice") in ("required", "any")  # the second is Mistral's word


def is_prompt(message: Json) -> bool:
    return message["role"] in ("system", "developer")


def read(message: Json) -> list[Block]:
    if message["role"] in ("tool", "function"):
        extra = parts.leftovers(NAME, message, "role", "tool_call_id", "content")
        return [parts.read_result(NAME, parts.text_in(message, "tool_call_id"), message.get("content"), extra)]
    role, content = ROLES.get(message["role"], Role.USER), message.get("content") or None
    said = (
        [_read_part(role, p) for p in content] if isinstance(content, list) else parts.read_content(NAME, role, content)
    )
    thoughts = [_read_thought(message)] if any(message.get(name) for name in THOUGHT_FIELDS) else []
    return [*thoughts, *said, *map(_read_call, message.get("tool_calls") or [])]


def _read_part(role: Role, part: Json) -> Block:
    if not is_thinking(part):
        return parts.read_part(NAME, role, part)
    text = "".join(parts.text_in(inner, "text") for inner in part["thinking"])
    return Block(role, Kind.THOUGHT, text, extra=parts.leftovers(NAME, {"content": [part]}))


def _read_thought(message: Json) -> Block:
    text = parts.text_in(message, "reasoning_content") or parts.text_in(message, "reasoning")
    fields = {name: message[name] for name in THOUGHT_FIELDS if message.get(name)}
    usual = "reasoning_content" in fields and not fields.keys() & set(LIST_FIELDS)
    return Block(Role.ASSISTANT, Kind.THOUGHT, text, extra=b"" if usual else parts.leftovers(NAME, fields))


def _read_call(call: Json) -> Block:
    function = call.get("function") or call["custom"]
    arguments = function.get("arguments", function.get("input")) or ""
    text = arguments if isinstance(arguments, str) else dumps_text(arguments)
    extra = parts.leftovers(NAME, call, "id", "function", "index", *(["type"] if "function" in call else []))
    return Block(
        Role.ASSISTANT, Kind.CALL, text, parts.text_in(call, "id"), parts.text_in(function, "name"), extra=extra
    )


def write(blocks: Sequence[Block], original: Json, traits: Traits) -> Json:
    first = blocks[0]
    if first.kind is Kind.RESULT:
        rest, output = parts.restored(NAME, first), parts.result_content(first)
        if mark := rest.pop("cache_control", None):
            output = parts.marked(output, mark)
        return {"role": "tool", "tool_call_id": first.call_id, "content": output} | rest
    said = [block for block in blocks if block.kind not in (Kind.THOUGHT, Kind.CALL)]
    plain = all(block.kind is Kind.TEXT and not block.cache_mark for block in said)
    content = parts.joined(said, Kind.TEXT, "\n\n") if plain else [parts.write_part(NAME, block) for block in said]
    message = {name: value for name, value in original.items() if name not in THOUGHT_FIELDS or not value}
    message |= {"role": original.get("role", first.role.value), "content": content}
    if calls := [_write_call(block) for block in blocks if block.kind is Kind.CALL]:
        message |= {"tool_calls": calls, "content": content or None}
        if traits.needs_reasoning_field:
            message["reasoning_content"] = ""
    for thought in (block for block in blocks if block.kind is Kind.THOUGHT):
        fields = parts.restored(NAME, thought) or {"reasoning_content": thought.text}
        if "content" in fields:
            fields["content"] = joined_content([*fields["content"], *_pieces(message["content"])])
        message |= fields
    return message


def _pieces(content: str | list[Json] | None) -> Sequence[str | Json]:
    return [content] if content and isinstance(content, str) else content or []


def _write_call(call: Block) -> Json:
    rest = parts.restored(NAME, call)
    arguments = call.text if object_in(call.text) is not None else "{}"  # some servers refuse their own broken JSON
    function = {"type": "function", "function": {"name": call.name, "arguments": arguments}}
    return {"id": call.call_id} | ({} if "custom" in rest else function) | rest


def slot(block: Block) -> tuple[int, str]:
    return (0, "") if block.role is Role.TOOL else (1, "" if block.role is Role.SYSTEM else block.role)


def with_text(result: Block, text: str) -> Block | None:
    return parts.with_text(result, text)


def with_images(result: Block, images: Sequence[Payload]) -> Block | None:
    return None


def setup_changes(blocks: Sequence[Block]) -> list[Block]:
    return []


def may_restore(thought: Block, *, needed: bool) -> bool:
    """Restore a bare `reasoning` field only where needed, since some providers send it but refuse to take it."""
    fields = parts.restored(NAME, thought)
    return not thought.extra or bool(fields if needed else fields.keys() - {"reasoning"})


def tools_in(prompt: Json) -> list[Json]:
    return [tool.get("function") or tool.get("custom") or tool for tool in prompt.get("tools", [])]


def inject_tools(prompt: Json, tools: Sequence[ToolSpec], briefing: str) -> Json:
    functions = ({"name": t.name, "description": t.description, "parameters": t.parameters} for t in tools)
    *lead, last = prompt[HISTORY] or [{"role": "system", "content": ""}]  # many templates take one system message
    briefed = parts.briefed(last.get("content") or "", briefing)
    ours = [{"type": "function", "function": function} for function in functions]
    lead = [*lead, last | {"content": briefed}] if briefing else prompt[HISTORY]
    return {"tools": [*prompt.get("tools", []), *ours], HISTORY: lead}


def read_reply(body: Json) -> Reply:
    choice = body["choices"][0]
    blocks = read(choice["message"] | {"role": "assistant"})
    return Reply(blocks, of_chat(body), choice.get("finish_reason") or "")


def reply_texts(body: Json) -> Iterator[tuple[Json, str]]:
    holders = (choice.get("delta") or choice.get("message") or {} for choice in body.get("choices") or [])
    return ((holder, "content") for holder in holders if isinstance(holder.get("content"), str))


def asks_for_format(field: Callable[[str], object]) -> bool:
    return field("response_format") not in (None, {"type": "text"})


def merge(rounds: Sequence[Json], ours: Collection[str], prompt: Json) -> Json:
    choice = rounds[-1]["choices"][0]
    message = {name: value for name, value in choice["message"].items() if name != "tool_calls"}
    for name in ("content", *THOUGHT_FIELDS):
        pieces: list[str | Json] = []
        for piece in (piece for body in rounds for piece in _pieces(body["choices"][0]["message"].get(name))):
            follows_text = pieces and isinstance(pieces[-1], str) and isinstance(piece, str)
            pieces.append(gap(str(pieces[-1]), str(piece)) + str(piece) if follows_text else piece)
        if pieces:
            message[name] = pieces if name in LIST_FIELDS else joined_content(pieces)
    if calls := [call for call in choice["message"].get("tool_calls") or [] if _read_call(call).name not in ours]:
        message["tool_calls"] = calls
    ending = _ending(choice.get("finish_reason"), bool(calls))
    return rounds[-1] | {"choices": [choice | {"message": message, "finish_reason": ending}]}


def _ending(reason: str | None, has_calls: bool) -> str | None:
    return "stop" if reason == "tool_calls" and not has_calls else reason


@dataclass
class _Call:
    fields: Json = field(default_factory=dict)
    name: str = ""
    arguments: list[str] = field(default_factory=list)
    held: list[Json] = field(default_factory=list)  # its parts, while its name could still be one of ours
    index: int | None = None  # as the agent counts


class _Splice(Splice):
    reply_id = None
    last_text = ""
    details_shown = 0  # how many indexes of `reasoning_details` the agent has had

    def begin(self) -> None:
        super().begin()
        self.deltas, self.first_detail, self.has_text = Deltas(), self.details_shown, False
        self.calls: list[_Call] = []
        self.slots: dict[object, _Call] = {}
        self.shown = 0
        self.ending: str | None = None
        self.usage: Json | None = None
        self.tier: object = None
        if not self.continues:
            self.reply_id = None

    def other(self, frame: Frame) -> bytes:
        if frame.data != b"[DONE]":
            return super().other(frame)
        self.finished = True
        return self.hold_closing(frame.raw)

    def take(self, event: Json, raw: bytes) -> bytes:
        self.usage, self.tier = event.get("usage") or self.usage, event.get("service_tier") or self.tier
        if not self.continues:
            self.reply_id = self.reply_id or event.get("id")  # the chunks of a content filter have none
        if not event.get("choices"):
            data = frame(event | {"id": self.reply_id}) if self.continues else raw
            return self.hold_closing(data) if event.get("usage") else self.other(Frame(data, b""))
        choice = event["choices"][0]
        came, ending = choice.get("delta") or {}, choice.get("finish_reason")
        delta = self._for_agent(came, ends=bool(ending))

        def chunk(delta: Json, ending: str | None) -> bytes:
            return frame(event | {"id": self.reply_id, "choices": [choice | {"delta": delta, "finish_reason": ending}]})

        untouched = delta == came and not self.continues
        real = any(value for name, value in delta.items() if name != "role")
        if ending:
            self.ending, self.finished = ending, True
            if untouched and self.shown == len(self.calls):
                return self.hold_closing(raw)
            self.hold_closing(chunk({}, _ending(ending, self.shown > 0)))
            return self.emit(chunk(delta, None)) if real else b""
        data = raw if untouched else chunk(delta, None)
        if real:
            return self.emit(data)
        annotated = any(choice[name] for name in choice.keys() - {"index", "delta"})  # as by a content filter
        matters = untouched or "role" in delta or annotated or self.ending  # some send the usage in a last choice
        return self.other(Frame(data, b"")) if matters else b""

    def _for_agent(self, came: Json, *, ends: bool) -> Json:
        delta = {name: value for name, value in came.items() if not (self.continues and name == "role")}
        if isinstance(text := came.get("content"), str) and text:
            delta["content"] = text if self.has_text else gap(self.last_text, text) + text
            self.last_text, self.has_text = text, True
        self.deltas.add(came)
        if details := came.get("reasoning_details"):
            delta["reasoning_details"] = list(map(self._renumbered, details))
        for part in came.get("tool_calls") or []:
            self._collect(part)
        if released := [part for call in self.calls if call.held for part in self._release(call, ends=ends)]:
            delta["tool_calls"] = released
        elif came.get("tool_calls"):
            del delta["tool_calls"]
        return delta

    def _renumbered(self, detail: Json) -> Json:
        """Number a reasoning detail after those of earlier rounds, or the agent would join them into one."""
        if not isinstance(detail.get("index"), int):
            return detail
        index = self.first_detail + detail["index"]
        self.details_shown = max(self.details_shown, index + 1)
        return detail | {"index": index}

    def _collect(self, part: Json) -> None:
        call, function = self.slots.get(part.get("index")), part.get("function") or {}
        if call is None or (part.get("id") and call.fields.get("id") not in (None, part["id"])):  # some reuse index 0
            call = self.slots[part.get("index")] = _Call()
            self.calls.append(call)
        call.fields |= {name: value for name, value in part.items() if value and name != "function"}
        if (name := function.get("name")) and name != call.name:  # some repeat the name in every part
            call.name += name
        call.arguments.append(parts.text_in(function, "arguments"))
        call.held.append(part)

    def _release(self, call: _Call, *, ends: bool) -> list[Json]:
        named = ends or (call.name and (any(call.arguments) or call is not self.calls[-1]))  # a name may come in pieces
        if call.name in self.ours or (not named and any(name.startswith(call.name) for name in self.ours)):
            return []
        if call.index is None:
            call.index, self.shown = self.shown, self.shown + 1
        held, call.held = call.held, []
        return [part | {"index": call.index} if "index" in part else part for part in held]

    def body(self) -> Json:
        message = self.deltas.message()
        message["tool_calls"] = [
            c.fields | {"function": {"name": c.name, "arguments": "".join(c.arguments)}} for c in self.calls
        ]
        choice = {"message": message, "finish_reason": self.ending}
        return {"choices": [choice], "usage": self.usage, "service_tier": self.tier}


def splice(ours: Collection[str], prompt: Json) -> Splice:
    return _Splice(ours, prompt)


def answer(text: str, model: str, usage: Usage) -> Json:
    return {
        "id": f"chatcmpl-{uuid.uuid4().hex}",
        "object": "chat.completion",
        "created": int(time.time()),
        "model": model,
        "choices": [{"index": 0, "message": {"role": "assistant", "content": text}, "finish_reason": "stop"}],
        "usage": {
            "prompt_tokens": usage.input,
            "completion_tokens": usage.output,
            "total_tokens": usage.input + usage.output,
        },
    }


def stream(answer: Json) -> bytes:
    chunk = answer | {"object": "chat.completion.chunk"}
    said = {"index": 0, "delta": answer["choices"][0]["message"], "finish_reason": None}
    ended = {"index": 0, "delta": {}, "finish_reason": "stop"}
    return frame(chunk | {"choices": [said], "usage": None}) + frame(chunk | {"choices": [ended]}) + DONE


def error(status: int, message: str, code: str | None = None) -> Json:
    kind = "server_error" if status >= 500 else "invalid_request_error"
    return {"error": {"message": message, "type": kind, "param": None, "code": code}}


def stream_error(error: Json, status: int) -> Json:
    return {"error": error.get("error", error)}


def overflow(tokens: int, window: int) -> Json:
    message = (
        f"This model's maximum context length is {window} tokens. However, your messages resulted in {tokens} tokens."
    )
    return error(400, message, "context_length_exceeded")
