"""Anthropic Messages."""

import json
import uuid

from tests.rig.script import Part, require, slices

PATH = "/v1/messages"
HISTORY = "messages"
OUTPUT_LIMIT = "max_tokens"
KINDS = {"system": "system", "user": "user", "assistant": "say"}


def parts(body):
    messages = body["messages"]
    yield from (Part("system", block["text"]) for block in _blocks(body.get("system") or []))
    for i, message in enumerate(messages):
        blocks, role = _blocks(message.get("content", [])), message["role"]
        require(blocks or role == "system", f"messages.{i}: content is empty")
        if role == "system":
            require(i and messages[i - 1]["role"] == "user", f"messages.{i}: a system message follows a user's")
            require(all(m["role"] == "assistant" for m in messages[i + 1 : i + 2]), f"messages.{i}: a reply is next")
        yield from (_part(KINDS[role], block) for block in blocks)
    marked = [
        *_blocks(body.get("system") or []),
        *tools(body),
        *(b for m in messages for b in _blocks(m.get("content", []))),
    ]
    require(sum("cache_control" in each for each in marked) <= 4, "at most 4 blocks may have cache_control")


def _blocks(content):
    return [{"type": "text", "text": content}] if isinstance(content, str) else content


def _part(kind, block):
    match block["type"]:
        case "text":
            require(block["text"], "text content blocks must be non-empty")
            return Part(kind, block["text"])
        case "image":
            return Part("image", block["source"]["data"])
        case "thinking":
            return Part("think", block["thinking"], block["signature"])
        case "tool_use":
            require(isinstance(block["input"], dict), "tool_use.input must be an object")
            return Part("call", json.dumps(block["input"]), block["id"], block["name"])
        case "tool_result":
            text = "".join(each.get("text", "[image]") for each in _blocks(block.get("content", "")))
            return Part("result", text, block["tool_use_id"])
    return Part("other", json.dumps(block))


def tools(body):
    return body.get("tools") or []


def events(script, ending):
    usage = {"input_tokens": ending.input - ending.input // 2, "cache_read_input_tokens": ending.input // 2}
    message = {"id": f"msg_{uuid.uuid4().hex}", "type": "message", "role": "assistant", "model": ending.model}
    message |= {"content": [], "stop_reason": None, "stop_sequence": None, "usage": usage | {"output_tokens": 1}}
    yield {"type": "message_start", "message": message}
    yield {"type": "ping"}
    index = 0
    for part in script:
        if part.kind not in ("say", "think", "call"):
            yield part
            continue
        block, deltas = _streamed(part)
        yield {"type": "content_block_start", "index": index, "content_block": block}
        yield from ({"type": "content_block_delta", "index": index, "delta": delta} for delta in deltas)
        yield {"type": "content_block_stop", "index": index}
        index += 1
    reason = ending.stop or ("tool_use" if any(part.kind == "call" for part in script) else "end_turn")
    delta = {"stop_reason": reason, "stop_sequence": None}
    yield {"type": "message_delta", "delta": delta, "usage": {"output_tokens": ending.output}}
    yield {"type": "message_stop"}


def _streamed(part):
    pieces = slices(part.text)
    if part.kind == "say":
        return {"type": "text", "text": ""}, [{"type": "text_delta", "text": piece} for piece in pieces]
    if part.kind == "call":
        block = {"type": "tool_use", "id": part.id, "name": part.name, "input": {}}
        return block, [{"type": "input_json_delta", "partial_json": piece} for piece in pieces]
    deltas = [{"type": "thinking_delta", "thinking": piece} for piece in pieces]
    signature = {"type": "signature_delta", "signature": part.id}
    return {"type": "thinking", "thinking": "", "signature": ""}, [*deltas, signature]


def error(status, message, code=None):
    return {"type": "error", "error": {"type": code or "invalid_request_error", "message": message}}


def stream_error(message, code=None):
    return error(400, message, code)


def overflow(tokens, window):
    return f"prompt is too long: {tokens} tokens > {window} maximum"


def request(system, tools, history):
    specs = [{"name": name, "input_schema": {"type": "object"}} for name in tools]
    fields = {"system": system, "tools": specs}
    return {"max_tokens": 1024, "messages": history} | {name: value for name, value in fields.items() if value}


def user(*said):
    return [{"role": "user", "content": _spelled(said)}]


def results(calls):
    blocks = [{"type": "tool_result", "tool_use_id": call.id, "content": _spelled([call.result])} for call in calls]
    return [{"role": "user", "content": blocks}] if blocks else []


def _spelled(said):
    return [
        {"type": "text", "text": each}
        if isinstance(each, str)
        else {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": each.text}}
        for each in said
    ]


def gather(events):
    start, *middle, ending, last = (event for event in events if event["type"] != "ping")
    frame = [event["type"] for event in (start, ending, last)]
    require(frame == ["message_start", "message_delta", "message_stop"], f"a stream framed by {frame}")
    content, open_index = [], None
    for event in middle:
        require(event["type"].startswith("content_block_"), f"{event['type']} in the middle of a stream")
        if event["type"] == "content_block_start":
            require(open_index is None and event["index"] == len(content), "blocks are numbered without gaps")
            open_index = len(content)
            content.append(dict(event["content_block"]))
        require(event["index"] == open_index, "an event for a block that is not open")
        for field, piece in event.get("delta", {}).items():
            if field != "type":
                content[-1][field] = content[-1].get(field, "") + piece
        if event["type"] == "content_block_stop":
            open_index = None
    for block in content:
        if arguments := block.pop("partial_json", ""):
            block["input"] = json.loads(arguments)
    usage = start["message"]["usage"] | ending["usage"]
    return start["message"] | ending["delta"] | {"content": content, "usage": usage}


def resend(reply):
    return [{"role": "assistant", "content": reply["content"]}] if reply["content"] else []


def input_tokens(reply):
    return sum(count for name, count in reply["usage"].items() if name.endswith("input_tokens"))


def stop_reason(reply):
    return reply["stop_reason"]
