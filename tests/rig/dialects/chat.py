"""OpenAI Chat Completions."""

import json
import uuid

from tests.rig.script import Part, require, slices

PATH = "/v1/chat/completions"
HISTORY = "messages"
OUTPUT_LIMIT = "max_tokens"
KINDS = {"system": "system", "developer": "system", "user": "user", "assistant": "say"}


def parts(body):
    for message in body["messages"]:
        if message["role"] == "tool":
            text = "".join(part.text for part in _content("result", message["content"]))
            yield Part("result", text, message["tool_call_id"])
            continue
        calls = message.get("tool_calls") or []
        require(message.get("content") is not None or calls, "a message needs content or tool_calls")
        if message.get("reasoning_content"):
            yield Part("think", message["reasoning_content"])
        yield from _content(KINDS[message["role"]], message.get("content"))
        yield from (Part("call", c["function"]["arguments"], c["id"], c["function"]["name"]) for c in calls)


def _content(kind, content):
    for part in [{"type": "text", "text": content}] if isinstance(content, str) else content or []:
        if part["type"] == "image_url":
            yield Part("image", part["image_url"]["url"].rpartition(",")[2])
        elif part["type"] != "text":
            yield Part("other", json.dumps(part))
        elif part["text"]:
            yield Part(kind, part["text"])


def tools(body):
    return [tool["function"] for tool in body.get("tools") or []]


def events(script, ending):
    head = {"id": f"chatcmpl-{uuid.uuid4().hex}", "object": "chat.completion.chunk", "created": 1}
    head["model"] = ending.model

    def chunk(reason=None, **delta):
        return head | {"choices": [{"index": 0, "delta": delta, "finish_reason": reason}]}

    yield chunk(role="assistant", content="", **({"reasoning_content": ""} if ending.always_reasons else {}))
    calls = 0
    for part in script:
        if part.kind == "call":
            function = {"name": part.name, "arguments": ""}
            yield chunk(tool_calls=[{"index": calls, "id": part.id, "type": "function", "function": function}])
            for piece in slices(part.text):
                yield chunk(tool_calls=[{"index": calls, "function": {"arguments": piece}}])
            calls += 1
        elif field := {"say": "content", "think": "reasoning_content"}.get(part.kind):
            yield from (chunk(**{field: piece}) for piece in slices(part.text))
        else:
            yield part
    yield chunk(ending.stop or ("tool_calls" if calls else "stop"))
    if ending.input:
        usage = {"prompt_tokens": ending.input, "completion_tokens": ending.output}
        yield head | {"choices": [], "usage": usage | {"total_tokens": ending.input + ending.output}}
    yield "[DONE]"


def error(status, message, code=None):
    return {"error": {"message": message, "type": "invalid_request_error", "param": None, "code": code}}


def stream_error(message, code=None):
    return error(400, message, code)


def overflow(tokens, window):
    return (
        f"This model's maximum context length is {window} tokens. However, your messages resulted in {tokens} tokens."
    )


def request(system, tools, history):
    lead = [{"role": "system", "content": system}] if system else []
    functions = [{"type": "function", "function": {"name": name, "parameters": {"type": "object"}}} for name in tools]
    return {"messages": [*lead, *history]} | ({"tools": functions} if tools else {})


def user(*said):
    return [{"role": "user", "content": _spelled(said)}]


def results(calls):
    return [{"role": "tool", "tool_call_id": call.id, "content": _spelled([call.result])} for call in calls]


def _spelled(said):
    if len(said) == 1 and isinstance(said[0], str):
        return said[0]
    return [
        {"type": "text", "text": each}
        if isinstance(each, str)
        else {"type": "image_url", "image_url": {"url": f"data:image/png;base64,{each.text}"}}
        for each in said
    ]


def gather(events):
    *chunks, last = events
    require(last == "[DONE]" and "[DONE]" not in chunks, "a stream ends with its only [DONE]")
    require(len({chunk["id"] for chunk in chunks}) == 1, "a stream's chunks share one id")
    choices = [choice for chunk in chunks for choice in chunk["choices"]]
    reasons = [choice["finish_reason"] for choice in choices if choice.get("finish_reason")]
    require(len(reasons) == 1 and choices[-1]["finish_reason"], "only a stream's last choice has a finish_reason")
    message, calls = {"role": "assistant", "content": ""}, []
    for delta in (choice["delta"] for choice in choices):
        for field in {"content", "reasoning_content"} & delta.keys():
            message[field] = message.get(field, "") + (delta[field] or "")
        for part in delta.get("tool_calls") or []:
            require(part["index"] <= len(calls), "tool calls are numbered without gaps")
            if part["index"] == len(calls):
                calls.append({"id": part["id"], "type": "function", "function": {"name": "", "arguments": ""}})
            for field, piece in part["function"].items():
                calls[part["index"]]["function"][field] += piece
    choice = {"index": 0, "message": message | ({"tool_calls": calls} if calls else {}), "finish_reason": reasons[0]}
    return chunks[-1] | {"object": "chat.completion", "choices": [choice]}


def resend(reply):
    return [reply["choices"][0]["message"]]


def input_tokens(reply):
    return (reply.get("usage") or {}).get("prompt_tokens")


def stop_reason(reply):
    return reply["choices"][0]["finish_reason"]
