"""OpenAI Responses."""

import re
import time
import uuid
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from copy import deepcopy
from itertools import islice

from msgspec.structs import replace

from engine.context.budget import Usage
from engine.context.events import Block, Kind, Role
from engine.context.traits import Traits
from engine.wire import chat, compaction_items, parts
from engine.wire.codec import Frame, Json, dumps_text, frame, object_in
from engine.wire.media import Payload
from engine.wire.protocol import Compaction, Reply, ToolSpec
from engine.wire.splice import Splice, gap, joined_rounds
from engine.wire.usage import of_responses

NAME = "responses"
PATH = re.compile(r"/responses(?P<count>/count_tokens|/input_tokens|/compact)?\Z")  # each gets the live window
OWN_HEADER = ""
RESPONSE_HEADERS: Mapping[str, str] = {"x-reasoning-included": "true"}  # or Codex adds an estimate for old reasoning
HISTORY = "input"
PROMPT_FIELDS: tuple[str, ...] = ("instructions", "tools")
OUTPUT_LIMITS: tuple[str, ...] = ("max_output_tokens",)
UPSTREAM_HISTORY: tuple[str, ...] = ("previous_response_id", "conversation", "background")
FORBID_TOOLS: Json = {"tool_choice": "none"}
COMPACTION: Compaction | None = compaction_items

UPDATE = "configuration_update"
ARGUMENTS = {"function_call": "arguments", "custom_tool_call": "input"}
BLANK_IMAGE = (
    "data:image/png;base64,iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAAAAAA6fptVAAAACklEQVR4nGP4DwABAQEAsTj2FAAAAABJRU5ErkJggg=="
)
# Whose the other items are, by how their type ends. It keeps a cut from parting a question and its answer.
ITEM_ROLES = (
    (("_call", "_request", "_list_tools", "_reference"), Role.ASSISTANT),
    (("_output", "_response"), Role.TOOL),
)


def is_manageable(field: Callable[[str], object]) -> bool:
    return True


def forces_a_call(field: Callable[[str], object]) -> bool:
    return field("tool_choice") == "required"


def is_prompt(message: Json) -> bool:
    return message.get("role") in ("system", "developer") or message.get("type") == "additional_tools"


def read(message: Json) -> list[Block]:
    kind = message.get("type") or ("message" if "role" in message else "item_reference")
    call_id = parts.text_in(message, "call_id")
    if kind == "message":
        return parts.read_content(NAME, chat.ROLES.get(message["role"], Role.USER), _phased(message))
    if kind == "reasoning":
        text = "\n\n".join(part["text"] for part in message.get("content") or message.get("summary") or [])
        return [Block(Role.ASSISTANT, Kind.THOUGHT, text, extra=parts.leftovers(NAME, message))]
    if call_id and kind.endswith("_output"):
        output = message.get("output", dumps_text(message))
        known = ("call_id", "output", *(["type"] if kind == "function_call_output" else []))
        return [parts.read_result(NAME, call_id, output, parts.leftovers(NAME, message, *known))]
    if call_id:
        text = parts.text_in(message, ARGUMENTS[kind]) if kind in ARGUMENTS else dumps_text(message)
        extra = parts.leftovers(NAME, message, "call_id", *(["name", ARGUMENTS[kind]] if kind in ARGUMENTS else []))
        return [Block(Role.ASSISTANT, Kind.CALL, text, call_id, parts.text_in(message, "name") or kind, extra=extra)]
    role = next((role for endings, role in ITEM_ROLES if kind.endswith(endings)), Role.SYSTEM)
    return [replace(parts.read_part(NAME, role, message), name=kind)]  # the name marks it as an item of its own


def _phased(message: Json) -> str | list[Json]:
    """Copy a message's phase into its parts, where it is archived: a model wants it back."""
    content: str | list[Json] = message["content"]
    if not message.get("phase") or isinstance(content, str):
        return content
    return [part | {"phase": message["phase"]} if part.get("type") in parts.TEXT_TYPES else part for part in content]


def write(blocks: Sequence[Block], original: Json, traits: Traits) -> Json:
    first = blocks[0]
    rest = parts.restored(NAME, first)
    if first.raw is None:
        rest.pop("id", None)  # an id obliges the provider to find the item, and its neighbours, in its own store
    match first.kind:
        case Kind.THOUGHT:
            return rest
        case Kind.RESULT:
            output = {} if rest.keys() & {"tools", "result"} else {"output": _output(first, rest.get("type"))}
            return {"type": "function_call_output", "call_id": first.call_id} | output | rest
        case Kind.CALL:
            item = {"type": "function_call", "call_id": first.call_id} | rest
            return item | (
                {"name": first.name, ARGUMENTS[item["type"]]: first.text} if item["type"] in ARGUMENTS else {}
            )
        case Kind.OTHER if first.name:
            return parts.write_part(NAME, first)
    text_type = "output_text" if first.role is Role.ASSISTANT else "input_text"
    role = "developer" if first.role is Role.SYSTEM else first.role.value
    content = [parts.write_part(NAME, block, text_type) for block in blocks]
    phase = {"phase": rest["phase"]} if "phase" in rest else {}
    content = [{name: value for name, value in part.items() if name != "phase"} for part in content]
    return {"type": "message", "role": role} | phase | original | {"content": content}


def _output(result: Block, kind: str | None) -> object:
    """Spell a result's output. Two kinds take no plain text, so a pointer or an excerpt is put in their shape."""
    if kind == "shell_call_output" and not result.media:
        return [{"stdout": result.text, "stderr": "", "outcome": {"type": "exit", "exit_code": 0}}]
    if kind == "computer_call_output" and not result.media:
        return {"type": "computer_screenshot", "image_url": BLANK_IMAGE}
    return parts.result_content(result)


def slot(block: Block) -> tuple[int, str]:
    return 0, "user" if block.role is Role.USER else ""


def with_text(result: Block, text: str) -> Block | None:
    takes_text = parts.restored(NAME, result).get("type") in (None, "custom_tool_call_output")
    return parts.with_text(result, text, "input_text") if takes_text else None


def with_images(result: Block, images: Sequence[Payload]) -> Block | None:
    urls = (f"data:{image.media_type};base64,{image.data}" for image in images)
    content = [
        {"type": "input_text", "text": result.text},
        *({"type": "input_image", "image_url": url} for url in urls),
    ]
    return replace(parts.read_result(NAME, result.call_id, content, b""), name=result.name)


def setup_changes(blocks: Sequence[Block]) -> list[Block]:
    changes: list[Block] = []
    replaced: set[tuple[str, str]] = set()  # the settings that a later update gives again
    for block in (block for block in reversed(blocks) if block.name in ("additional_tools", UPDATE)):
        if block.name == UPDATE:
            item = parts.write_part(NAME, block)
            settings = {(name, key) for name, value in item.items() if isinstance(value, dict) for key in value}
            if settings <= replaced and not item.get("tools"):
                continue
            replaced |= settings
            if changes and changes[-1].name == UPDATE:  # two in a row are refused
                changes.append(Block(Role.USER, Kind.TEXT, "[smart-compact] The settings changed here."))
        changes.append(block.detached())
    return changes[::-1]


def may_restore(thought: Block, *, needed: bool) -> bool:
    item = parts.restored(NAME, thought)
    return bool(item.get("encrypted_content") or item.get("content"))


def tools_in(prompt: Json) -> list[Json]:
    tools = [tool for holder in (prompt, *prompt[HISTORY]) for tool in holder.get("tools", [])]
    return [inner for tool in tools for inner in tool.get("tools", [tool])]  # a namespace holds more


def inject_tools(prompt: Json, tools: Sequence[ToolSpec], briefing: str) -> Json:
    ours = [
        {"type": "function", "name": t.name, "description": t.description, "parameters": t.parameters, "strict": False}
        for t in tools
    ]
    prompt = _briefed(prompt, briefing) if briefing else prompt
    lead = prompt[HISTORY]
    if "tools" not in prompt and lead and "tools" in lead[0]:  # Codex's default model takes its tools as an item
        return prompt | {HISTORY: [lead[0] | {"tools": [*lead[0]["tools"], *ours]}, *lead[1:]]}
    return prompt | {"tools": [*prompt.get("tools", []), *ours]}


def _briefed(prompt: Json, briefing: str) -> Json:
    """Add the briefing to the last system text that there is, since many chat templates take only one."""
    lead = list(prompt[HISTORY])
    last = max((i for i, item in enumerate(lead) if "content" in item), default=None)
    if last is not None:
        lead[last] = lead[last] | {"content": parts.briefed(lead[last]["content"], briefing, "input_text")}
    elif prompt.get("instructions"):
        return prompt | {"instructions": parts.briefed(prompt["instructions"], briefing, "input_text")}
    else:
        lead.append({"type": "message", "role": "developer", "content": parts.briefed([], briefing, "input_text")})
    return prompt | {HISTORY: lead}


def read_reply(body: Json) -> Reply:
    blocks = [replace(block, role=Role.ASSISTANT) for item in body["output"] for block in read(item)]
    cut_short = (body.get("incomplete_details") or {}).get("reason") == "max_output_tokens"
    return Reply(blocks, of_responses(body), "length" if cut_short else body.get("status") or "")


def reply_texts(body: Json) -> Iterator[tuple[Json, str]]:
    if name := {"response.output_text.delta": "delta", "response.output_text.done": "text"}.get(body.get("type", "")):
        return iter([(body, name)])
    items = (body.get("response") or body).get("output") or [body.get("item") or {"content": [body.get("part") or {}]}]
    return ((part, "text") for item in items for part in item.get("content") or [] if part.get("type") == "output_text")


def asks_for_format(field: Callable[[str], object]) -> bool:
    return isinstance(text := field("text"), dict) and text.get("format") not in (None, {"type": "text"})


def merge(rounds: Sequence[Json], ours: Collection[str], prompt: Json) -> Json:
    shown = ([item for item in body["output"] if not _is_ours(item, ours)] for body in rounds)
    return _without_ours(rounds[-1], prompt) | {"output": joined_rounds(shown, _is_thought, _joined)}


def _joined(one: Json, other: Json) -> Json | None:
    if (before := _only_text(one)) is None or (after := _only_text(other)) is None:
        return None
    return other | {
        "id": one.get("id"),
        "content": [other["content"][0] | {"text": before + gap(before, after) + after}],
    }


def _only_text(item: Json) -> str | None:
    """Return a message's text, if that is all it has."""
    match item:
        case {"type": "message", "content": [{"type": "output_text", "text": str(text)} as part]}:
            return None if part.get("annotations") else text
    return None


def _is_thought(item: Json) -> bool:
    return item.get("type") == "reasoning"


def _is_ours(item: Json, ours: Collection[str]) -> bool:
    return item.get("type") == "function_call" and item.get("name") in ours


def _without_ours(response: Json, prompt: Json) -> Json:
    """Take our tools and briefing out of the prompt that a response echoes."""
    if response.get("tools"):
        response = response | {"tools": response["tools"][: len(prompt.get("tools", []))]}
    if response.get("instructions") and prompt.get("instructions"):
        response = response | {"instructions": prompt["instructions"]}
    return response


class _Splice(Splice):
    def __init__(self, ours: Collection[str], prompt: Json) -> None:
        super().__init__(ours, prompt)
        self.shown: list[Json] = []  # the items that the agent has had, of all rounds
        self.sequence = self.before_text_end = -1
        self.identity: Json = {}  # the official SDK refuses a response whose id changes

    def begin(self) -> None:
        super().begin()
        self.items: dict[int, Json] = {}
        self.texts: defaultdict[int, list[str]] = defaultdict(list)  # of messages still under way
        self.indexes: dict[int, int] = {}  # as the agent counts. Our own calls have none
        self.response: Json = {}
        self.joining: tuple[int, Json] | None = None  # a message's index, and the earlier round's that it goes on in
        self.hides_thoughts = False

    def feed(self, came: Frame) -> bytes:
        data = super().feed(came)
        if self.error is came and (event := object_in(came.data)):
            if isinstance(failed := event.get("response"), dict):
                self.response = {"usage": failed.get("usage")}  # what it had made by then is billed
            if self.continues:
                self.error = replace(came, raw=frame(self._identified(event)))
        return data

    def failure(self, event: Json) -> bytes:
        return super().failure(self._identified(event))

    def _identified(self, event: Json) -> Json:
        return event | {"response": event["response"] | self.identity} if event.get("response") else event

    def take(self, event: Json, raw: bytes) -> bytes:
        kind = event["type"]
        if kind in ("response.created", "response.queued", "response.in_progress"):
            response = _without_ours(event["response"], self.prompt)
            data = raw if response is event["response"] else frame(event | {"response": response})
            if not self.continues:
                self.sequence = event.get("sequence_number", self.sequence)
                self.identity = {name: response[name] for name in response.keys() & {"id"}}
            return self.other(Frame(data, b"")) if self.spoke and not self.continues else self.hold_opening(data)
        if kind in ("response.completed", "response.incomplete"):
            self.response, self.finished = event["response"], True
            spliced = self.continues or any(_is_ours(item, self.ours) for item in self.body()["output"])
            earlier = self.shown[: len(self.shown) - len(self.indexes)]
            own = [item for item in self.body()["output"] if not _is_ours(item, self.ours)]
            output = self.shown if self.joining or self.hides_thoughts else [*earlier, *own]
            response = _without_ours(self.response, self.prompt)
            response = response | self.identity | {"output": output} if spliced else response
            return self.hold_closing(self._renumbered(event, raw, response=response))
        if event.keys() & {"output_index", "item", "item_id"}:
            return self._take_item(event, raw)
        return self.other(Frame(raw, b""))

    def _take_item(self, event: Json, raw: bytes) -> bytes:
        index = event["output_index"] if "output_index" in event else self._index_of(event)
        if item := event.get("item"):
            if index not in self.items:
                self._begin_item(index, item)
            self.items[index] = item
            self.texts.pop(index, None)
        elif event["type"] == "response.output_text.delta":
            self.texts[index].append(parts.text_in(event, "delta"))
        if index in self.items and index not in self.indexes:
            return b""
        if self.joining and index == self.joining[0]:
            if event["type"].endswith(".added") and not event.get("content_index"):
                return b""
            event = self._continuing(event, self.joining[1], is_first=len(self.texts.get(index, ())) == 1)
            raw = frame(event)
        if item:
            self.shown[self.indexes[index]] = event["item"]
        moved = {"output_index": self.indexes.get(index, index)} if "output_index" in event else {}
        data = self._renumbered(event, raw, **moved)
        ends_text = (
            self.spoke and event["type"].endswith(".done") and self.items.get(index, {}).get("type") == "message"
        )
        if ends_text and not self.text_end:
            self.before_text_end = self.sequence
        self.sequence += 1
        return self.hold_text_end(data) if ends_text else self.emit(data)

    def _begin_item(self, index: int, item: Json) -> None:
        may_join = self.may_join and _only_text(self.shown[-1]) is not None
        if may_join and item.get("type") == "message":
            self.indexes[index], self.joining = len(self.shown) - 1, (index, self.shown[-1])
            self.text_end, self.sequence = b"", self.before_text_end
        elif may_join and _is_thought(item):
            self.hides_thoughts = True
        elif not _is_ours(item, self.ours):
            self.indexes[index] = len(self.shown)
            self.shown.append(item)

    def _continuing(self, event: Json, earlier: Json, *, is_first: bool) -> Json:
        """Spell a message's event as one of the earlier round's message."""
        event = deepcopy(event) | ({"item_id": earlier.get("id")} if "item_id" in event else {})
        if "item" in event:
            event["item"]["id"] = earlier.get("id")
        before = "\n\n" * is_first if event["type"].endswith(".delta") else f"{_only_text(earlier)}\n\n"
        for holder, name in islice(reply_texts(event), 0 if event.get("content_index") else 1):
            holder[name] = before + holder[name]
        return event

    def _index_of(self, event: Json) -> int:
        """Find an event's item by its id, for servers that give no output_index, such as llama.cpp."""
        wanted = event.get("item") or {"id": event["item_id"]}
        names = {wanted.get("id"), wanted.get("call_id")} - {None}
        known = (i for i, item in self.items.items() if names & {item.get("id"), item.get("call_id")})
        return next(known, len(self.items) if "item" in event else len(self.items) - 1)  # a new one, or the last

    def _renumbered(self, event: Json, raw: bytes, **changes: object) -> bytes:
        if "sequence_number" in event and (self.continues or len(self.indexes) < len(self.items)):
            changes["sequence_number"] = self.sequence + 1
        elif "sequence_number" in event:
            self.sequence = event["sequence_number"] - 1
        return raw if all(event[name] == value for name, value in changes.items()) else frame(event | changes)

    def body(self) -> Json:
        unfinished = {i: {"role": "assistant", "content": "".join(texts)} for i, texts in self.texts.items()}
        return self.response | {"output": self.response.get("output") or list((self.items | unfinished).values())}


def splice(ours: Collection[str], prompt: Json) -> Splice:
    return _Splice(ours, prompt)


def answer(text: str, model: str, usage: Usage) -> Json:
    content = [{"type": "output_text", "text": text, "annotations": []}]
    return {
        "id": f"resp_{uuid.uuid4().hex}",
        "object": "response",
        "created_at": int(time.time()),
        "status": "completed",
        "model": model,
        "output": [
            {
                "id": f"msg_{uuid.uuid4().hex}",
                "type": "message",
                "role": "assistant",
                "status": "completed",
                "content": content,
            }
        ],
        "usage": {
            "input_tokens": usage.input,
            "input_tokens_details": {"cached_tokens": 0},
            "output_tokens": usage.output,
            "output_tokens_details": {"reasoning_tokens": 0},
            "total_tokens": usage.input + usage.output,
        },
    }


def stream(answer: Json) -> bytes:
    item = answer["output"][0]
    blank = {"status": "in_progress", "content": []} if "content" in item else {}
    events = [
        {"type": "response.created", "response": answer | {"status": "in_progress", "output": [], "usage": None}},
        {"type": "response.output_item.added", "output_index": 0, "item": item | blank},
        *(event for part in item.get("content", []) for event in _text_events(item["id"], part)),
        {"type": "response.output_item.done", "output_index": 0, "item": item},
        {"type": "response.completed", "response": answer},
    ]
    return b"".join(frame(event | {"sequence_number": number}) for number, event in enumerate(events))


def _text_events(item_id: str, part: Json) -> list[Json]:
    at: Json = {"item_id": item_id, "output_index": 0, "content_index": 0}
    return [
        {"type": "response.content_part.added", "part": part | {"text": ""}} | at,
        {"type": "response.output_text.delta", "delta": part["text"], "logprobs": []} | at,
        {"type": "response.output_text.done", "text": part["text"], "logprobs": []} | at,
        {"type": "response.content_part.done", "part": part} | at,
    ]


def error(status: int, message: str, code: str | None = None) -> Json:
    return chat.error(status, message, code)


def stream_error(error: Json, status: int) -> Json:
    failed = {"object": "response", "status": "failed", "output": [], "error": error.get("error", error)}
    return {"type": "response.failed", "response": failed, "error": failed["error"]}  # the SDK raises on the outer one


def overflow(tokens: int, window: int) -> Json:
    return chat.overflow(tokens, window)
