"""Agents that stream over one kept connection, and time nothing but the exchange."""

import json
import os
import re
import subprocess
import tempfile
import time
import uuid
from functools import cache
from http.client import HTTPConnection

from tests.bench.history import SYSTEM, Step
from tests.bench.provider import ARGUMENTS, SAID
from tests.bench.servers import KEY, ROOT
from tests.rig import Provider

CLAUDE = ROOT / ".tools/agents/node_modules/.bin/claude"
PARAMETERS = {"type": "object", "properties": {name: {"type": "string"} for name in ("path", "command", "text")}}
TOOLS = [
    {"type": "function", "function": {"name": name, "description": f"Run {name}. " * 40, "parameters": PARAMETERS}}
    for name in ("bash", "read", "edit", "write", "grep", "glob", "fetch", "todo")
]


class Agent:
    """It speaks Chat Completions."""

    PATH, REPLY, TOOL, LAST_EVENT = "/v1/chat/completions", "step", "bash", b"[DONE]"

    def __init__(self, server, history=(), *, named=True, headers=None):
        self.server, self.session, self.named = server, uuid.uuid4().hex, named
        self.headers = headers or {}
        self.connection = HTTPConnection("127.0.0.1", server.port, timeout=600)
        self.messages = [json.dumps({"role": "user", "content": f"Do task {self.session}."}).encode()]
        self.messages += [message for step in history for message in self.spelled(step)]
        self.text_bytes = sum(len(text.encode(errors="replace")) for step in history for text in step.texts)

    def reconnect(self, server=None):
        """A server closes a connection that has been idle for a few seconds."""
        self.server = server or self.server
        self.connection.close()
        self.connection.port = self.server.port
        return self

    def spelled(self, step, call_id=None):
        return step.messages(call_id)

    def body(self, reply="step"):
        system = json.dumps({"role": "system", "content": SYSTEM}).encode()
        fields = {"model": reply, "stream": True, "stream_options": {"include_usage": True}, "tools": TOOLS}
        return b'%s, "messages": [%s]}' % (json.dumps(fields).encode()[:-1], b",".join([system, *self.messages]))

    def open(self, reply, body):
        headers = {"content-type": "application/json", "authorization": f"Bearer {KEY}"} | self.headers
        headers |= {"x-session-id": self.session} if self.named else {}
        self.connection.request("POST", self.server.route.format(reply=reply) + self.PATH, body, headers)
        response = self.connection.getresponse()
        assert response.status == 200, response.read()[:500]
        return response

    def time(self, reply, body=None):
        """The milliseconds to the last byte of a reply, and its bytes."""
        body, began = body or self.body(reply), time.perf_counter()
        stream = self.open(reply, body).read()
        milliseconds = (time.perf_counter() - began) * 1000
        assert self.LAST_EVENT in stream[-100:], stream[-500:]
        return milliseconds, stream

    def step(self, output, reply=None):
        """The model calls a tool, which gives this output. Returns the milliseconds that the call took."""
        milliseconds, stream = self.time(reply or self.REPLY)
        step = Step("", SAID, self.TOOL, ARGUMENTS, output)
        self.messages += self.spelled(step, re.search(rb"call_[0-9a-f]{24}", stream)[0].decode())
        self.text_bytes += sum(len(text.encode(errors="replace")) for text in step.texts)
        return milliseconds

    def delays(self):
        """The milliseconds that each chunk of a paced stream was on its way."""
        response = self.open("paced", self.body("paced"))
        stamps = (re.search(rb" @([\d.]+)", line) for line in response)
        return [(time.monotonic() - float(stamp[1])) * 1000 for stamp in stamps if stamp]


class ClaudeLike(Agent):
    """It speaks Messages, with the real Claude Code's system prompt and tools and a cache mark on its last block."""

    PATH, REPLY, TOOL, LAST_EVENT = "/v1/messages", "messages", "Bash", b"message_stop"

    def spelled(self, step, call_id=None):
        call = {"type": "tool_use", "id": call_id or f"call_{uuid.uuid4().hex[:24]}", "name": step.tool}
        said = [{"type": "text", "text": step.said or "…"}, call | {"input": json.loads(step.arguments)}]
        messages = [
            *([{"role": "user", "content": step.asked}] if step.asked else []),
            {"role": "assistant", "content": said},
            {"role": "user", "content": [{"type": "tool_result", "tool_use_id": call["id"], "content": step.output}]},
        ]
        return [json.dumps(message).encode() for message in messages]

    def body(self, reply="messages"):
        fields = {"model": reply, "stream": True, "max_tokens": 32_000, **claude_codes_prompt()}
        last = json.loads(self.messages[-1])
        last["content"][-1]["cache_control"] = {"type": "ephemeral"}
        messages = b",".join([*self.messages[:-1], json.dumps(last).encode()])
        return b'%s, "messages": [%s]}' % (json.dumps(fields).encode()[:-1], messages)


@cache
def claude_codes_prompt():
    """Start the real Claude Code against a scripted provider, and keep the system prompt and tools that it sends."""
    with Provider() as provider, tempfile.TemporaryDirectory() as home:
        model = provider.model("*", window=1_000_000)
        env = {"HOME": home, "PATH": os.environ["PATH"], "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1"}
        env |= {
            "ANTHROPIC_BASE_URL": provider.url,
            "HTTPS_PROXY": provider.url,
            "NO_PROXY": "127.0.0.1",
            "ANTHROPIC_API_KEY": KEY,
        }
        subprocess.run([CLAUDE, "-p", "Hello."], env=env, cwd=home, input=b"", capture_output=True, check=True)
        body = max((seen.body for seen in model.seen), key=lambda body: len(body.get("tools", ())))
        return {"system": body["system"], "tools": body["tools"]}
