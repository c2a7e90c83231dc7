"""A provider that answers at once and parses nothing, so that it adds the same to every measurement."""

import asyncio
import json
import secrets
import sys
import time
import uuid
from itertools import count

from aiohttp import web

from tests.rig.dialects import DIALECTS, framed
from tests.rig.script import Ending, Part, say

CHUNKS = 2000
PACE_SECONDS = 0.002
APPEND_CHARS = 300
SAID, ARGUMENTS = "Let me look.", json.dumps({"command": "make test"})
HEAD = {"id": "chatcmpl-bench", "object": "chat.completion.chunk", "created": 1, "model": "bench"}
_note_calls = count()


def chunk(reason=None, **delta):
    return framed(HEAD | {"choices": [{"index": 0, "delta": delta, "finish_reason": reason}]})


async def step(write):
    call = {"index": 0, "id": f"call_{uuid.uuid4().hex[:24]}", "type": "function"}
    await write(chunk(content=SAID) + chunk(tool_calls=[call | {"function": {"name": "bash", "arguments": ARGUMENTS}}]))
    return "tool_calls"


async def note(write):
    """Every other call appends to the notes, which makes a hidden round."""
    if next(_note_calls) % 2:
        return await step(write)
    arguments = json.dumps({"op": "append", "text": secrets.token_hex(APPEND_CHARS)[: APPEND_CHARS - 1]})
    call = {"index": 0, "id": f"call_{uuid.uuid4().hex[:24]}", "type": "function"}
    await write(chunk(tool_calls=[call | {"function": {"name": "ctx_notes", "arguments": arguments}}]))
    return "tool_calls"


async def burst(write):
    words = [chunk(content=f" word{n}") for n in range(50)]
    for n in range(CHUNKS):
        await write(words[n % len(words)])
    return "stop"


async def paced(write):
    """Each chunk says when it was sent. The monotonic clock is the whole machine's."""
    for _ in range(CHUNKS):
        await write(chunk(content=f" @{time.monotonic():.5f}"))
        await asyncio.sleep(PACE_SECONDS)
    return "stop"


REPLIES = {reply.__name__: reply for reply in (step, note, burst, paced)}


async def complete(request):
    size = sum([len(data) async for data in request.content.iter_any()])
    response = web.StreamResponse(headers={"content-type": "text/event-stream"})
    await response.prepare(request)
    await response.write(chunk(role="assistant", content=""))
    reason = await REPLIES[request.match_info["reply"]](response.write)
    usage = {"prompt_tokens": size // 4, "completion_tokens": 20, "total_tokens": size // 4 + 20}
    await response.write_eof(chunk(reason) + framed(HEAD | {"choices": [], "usage": usage}) + framed("[DONE]"))
    return response


async def answer_messages(request):
    size = sum([len(data) async for data in request.content.iter_any()])
    call = Part("call", ARGUMENTS, f"call_{uuid.uuid4().hex[:24]}", "Bash")
    events = DIALECTS["messages"].events([say(SAID), call], Ending("bench", size // 4, 20, None, False))
    return web.Response(body=b"".join(map(framed, events)), content_type="text/event-stream")


if __name__ == "__main__":
    app = web.Application()
    for version in ("", "/v1"):
        app.router.add_post("/{reply}" + version + "/chat/completions", complete)
    app.router.add_post("/{reply}/v1/messages", answer_messages)
    web.run_app(app, host="127.0.0.1", port=int(sys.argv[1]), print=None, access_log=None)
