"""OpenAI Responses."""

import json
import uuid
from itertools import count

from tests.rig.script import Part, require, slices

PATH = "/v1/responses"
HISTORY = "input"
OUTPUT_LIMIT = "max_output_tokens"
KINDS = {"system": "system", "developer": "system", "user": "user", "assistant": "say"}
FOLLOW_REASONING = ("reasoning", "function_call", "custom_tool_call")


def parts(body):
    if body.get("instructions"):
        yield Part("system", body["instructions"])
    items = _items(body)
    for item, after in zip(items, [*items[1:], {}], strict=False):
        match item.get("type", "message"):
            case "message":
                yield from _content(KINDS[item["role"]], item["content"])
            case "reasoning":
                followed = after.get("role") == "assistant" or after.get("type") in FOLLOW_REASONING
                require(followed, "An item of type 'reasoning' was provided without its required following item.")
                require("id" in item or item.get("encrypted_content"), "A reasoning item needs an id or its content.")
                yield Part("think", "".join(part["text"] for part in item["summary"]), item.get("encrypted_content"))
            case "function_call":
                yield Part("call", item["arguments"], item["call_id"], item["name"])
            case "custom_tool_call":
                yield Part("call", item["input"], item["call_id"], item["name"], custom=True)
            case "function_call_output" | "custom_tool_call_output":
                text = "".join(part.text for part in _content("result", item["output"]) if part.kind == "result")
                yield Part("result", text, item["call_id"], custom=item["type"].startswith("custom"))
            case kind if kind != "additional_tools":
                yield Part("other", json.dumps(item))


def _items(body):
    return user(body["input"]) if isinstance(body["input"], str) else body["input"]


def _content(kind, content):
    text_type = "output_text" if kind == "say" else "input_text"
    for part in [{"type": text_type, "text": content}] if isinstance(content, str) else content:
        if part["type"] == "input_image":
            yield Part("image", part["image_url"].rpartition(",")[2])
        elif "text" in part:
            require(part["type"] == text_type, f"Invalid value: '{part['type']}'. Use '{text_type}'.")
            yield Part(kind, part["text"])
        else:
            yield Part("other", json.dumps(part))


def tools(body):
    return [inner for tool in _listed(body) for inner in tool.get("tools", [tool])]


def namespaces(body):
    """By tool: the namespace that a model names when it calls it. `functions` goes without saying."""
    named = [tool for tool in _listed(body) if tool.get("name") != "functions"]
    return {inner.get("name"): tool["name"] for tool in named for inner in tool.get("tools", [])}


def _listed(body):
    holders = [body, *(item for item in _items(body) if item.get("type") != "configuration_update")]
    listed = [tool for holder in holders for tool in holder.get("tools") or []]
    inside = {(tool["name"], inner["name"]): inner for tool in listed for inner in tool.get("tools", [])}
    # A later item may define a namespace's tool anew, as Codex does when an MCP server comes back.
    namespaced = [{"name": namespace, "tools": [inner]} for (namespace, _), inner in inside.items()]
    return [*namespaced, *(tool for tool in listed if "tools" not in tool)]


def events(script, ending):
    numbers = count()
    for event in _events(script, ending):
        yield event if isinstance(event, Part) else event | {"sequence_number": next(numbers)}


def _events(script, ending):
    response = {"id": f"resp_{uuid.uuid4().hex}", "object": "response", "created_at": 1, "model": ending.model}
    for kind in ("response.created", "response.in_progress"):
        yield {"type": kind, "response": response | {"status": "in_progress", "output": []}}
    output = []
    for part in script:
        if part.kind not in ("say", "think", "call"):
            yield part
            continue
        item, blank, middle = _streamed(part)
        at = {"output_index": len(output)}
        yield {"type": "response.output_item.added", "item": item | blank} | at
        yield from (event | at | {"item_id": item["id"]} for event in middle)
        yield {"type": "response.output_item.done", "item": item} | at
        output.append(item)
    usage = {
        "input_tokens": ending.input,
        "input_tokens_details": {"cached_tokens": 0},
        "output_tokens": ending.output,
        "output_tokens_details": {"reasoning_tokens": 0},
        "total_tokens": ending.input + ending.output,
    }
    status, details = ("incomplete", {"reason": ending.stop}) if ending.stop else ("completed", None)
    response |= {"status": status, "incomplete_details": details, "output": output}
    yield {"type": f"response.{status}", "response": response | {"usage": usage if ending.input else None}}


def _streamed(part):
    """The finished item, its fields as they start, and the events in between."""
    key, pieces = uuid.uuid4().hex, slices(part.text)
    if part.kind == "think":
        summary = [{"type": "summary_text", "text": part.text}]
        item = {"type": "reasoning", "id": f"rs_{key}", "summary": summary, "encrypted_content": part.id}
        deltas = [{"type": "response.reasoning_summary_text.delta", "summary_index": 0, "delta": p} for p in pieces]
        return item, {"summary": [], "encrypted_content": None}, deltas
    if part.kind == "call":
        kind, field = ("custom_tool_call", "input") if part.custom else ("function_call", "arguments")
        item = {"type": kind, "id": f"fc_{key}", "call_id": part.id, "name": part.name, field: part.text}
        item |= {"namespace": part.namespace} if part.namespace else {}
        return item, {field: ""}, [{"type": f"response.{kind}_{field}.delta", "delta": piece} for piece in pieces]
    text = {"type": "output_text", "text": part.text, "annotations": []}
    middle = [
        {"type": "response.content_part.added", "part": text | {"text": ""}},
        *({"type": "response.output_text.delta", "delta": piece, "logprobs": []} for piece in pieces),
        {"type": "response.output_text.done", "text": part.text, "logprobs": []},
        {"type": "response.content_part.done", "part": text},
    ]
    item = {"type": "message", "id": f"msg_{key}", "role": "assistant", "status": "completed", "content": [text]}
    return item, {"status": "in_progress", "content": []}, [event | {"content_index": 0} for event in middle]


def error(status, message, code=None):
    return {"error": {"message": message, "type": "invalid_request_error", "param": None, "code": code}}


def stream_error(message, code=None):
    return {"type": "response.failed", "response": {"status": "failed", "error": {"code": code, "message": message}}}


def overflow(tokens, window):
    """As llama.cpp words it. OpenAI's own wording for this protocol states no numbers."""
    return f"request ({tokens} tokens) exceeds the available context size ({window} tokens), try increasing it"


def request(system, tools, history):
    specs = [{"type": "function", "name": name, "parameters": {"type": "object"}} for name in tools]
    fields = {"instructions": system, "tools": specs}
    return {"input": history, "store": False} | {name: value for name, value in fields.items() if value}


def user(*said):
    return [{"type": "message", "role": "user", "content": _spelled(said)}]


def results(calls):
    return [
        {
            "type": "custom_tool_call_output" if call.custom else "function_call_output",
            "call_id": call.id,
            "output": call.result if isinstance(call.result, str) else _spelled([call.result]),
        }
        for call in calls
    ]


def _spelled(said):
    return [
        {"type": "input_text", "text": each}
        if isinstance(each, str)
        else {"type": "input_image", "image_url": f"data:image/png;base64,{each.text}"}
        for each in said
    ]


def gather(events):
    kinds = [event["type"] for event in events]
    require(kinds[0] == "response.created" and kinds.count(kinds[0]) == 1, "a stream has one response.created")
    endings = [i for i, kind in enumerate(kinds) if kind in ("response.completed", "response.incomplete")]
    require(endings == [len(events) - 1], "a stream has one ending, at its end")
    require([event["sequence_number"] for event in events] == list(range(len(events))), "events are numbered in order")
    reply = events[-1]["response"]
    done = [event["item"] for event in events if event["type"] == "response.output_item.done"]
    require(done == reply["output"], "the ending lists the items that were streamed")
    require(reply["id"] == events[0]["response"]["id"], "a response keeps its id")
    for event in (event for event in events if "output_index" in event):
        item_id = event.get("item_id") or event["item"]["id"]
        require(done[event["output_index"]]["id"] == item_id, "an output_index that is not its item's")
    return reply


def resend(reply):
    return reply["output"]


def input_tokens(reply):
    return (reply.get("usage") or {}).get("input_tokens")


def stop_reason(reply):
    return reply["status"]
