"""A scripted provider on loopback. It is as strict as the real ones, and records what it is sent."""

import contextlib
import json
import select
import threading
from collections import deque
from dataclasses import dataclass, field, replace
from email.message import Message
from fnmatch import fnmatch
from functools import cached_property
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.rig.dialects import DIALECTS, framed
from tests.rig.rules import Rules, signed
from tests.rig.script import Ending, Failure, InvalidError, Part, Raw, fail, raw, require, say

IMAGE_TOKENS = 640


@dataclass
class Seen:
    """A request, and what a model would read in it."""

    method: str
    path: str
    headers: Message
    raw: bytes = field(repr=False)
    protocol: str | None  # None for a route that is none of the three
    hung_up: threading.Event = field(default_factory=threading.Event)  # the caller left before the end

    @cached_property
    def body(self):
        return json.loads(self.raw)

    @cached_property
    def parts(self):
        return list(DIALECTS[self.protocol].parts(self.body))

    @cached_property
    def tool_specs(self):
        return [_without_mark(tool) for tool in DIALECTS[self.protocol].tools(self.body)]

    @property
    def tools(self):
        return [tool.get("name") or tool["type"] for tool in self.tool_specs]

    @cached_property
    def text(self):
        return "\n".join(part.text for part in self.parts if part.kind != "image")

    def texts(self, kind):
        return [part.text for part in self.parts if part.kind == kind]

    @property
    def result(self):
        """The newest tool result."""
        return self.texts("result")[-1]

    @cached_property
    def tokens(self):
        return _tokens([Part("system", json.dumps(self.tool_specs)), *self.parts])

    def extends(self, earlier):
        """Whether a prompt cache of the earlier request serves this one."""
        return self.tool_specs == earlier.tool_specs and self.parts[: len(earlier.parts)] == earlier.parts


@dataclass
class Model:
    """One scripted model: what it enforces, what it will answer, and what it was sent."""

    name: str
    rules: Rules = field(default_factory=Rules)
    window: int = 10**9
    otherwise: object = "Done."  # the move once the script has run out
    overflow: object = None  # the move for a request that does not fit, in place of the protocol's usual refusal
    counts_output: bool = False  # the output limit counts against the window
    reports: object = lambda tokens: tokens  # the input that it reports for a request's true size. 0 is no report
    script: deque = field(default_factory=deque)
    seen: list = field(default_factory=list)  # the requests that it took
    overflows: list = field(default_factory=list)  # those that did not fit
    invalid: list = field(default_factory=list)  # its complaints about malformed ones

    @property
    def last(self):
        return self.seen[-1]

    @property
    def cache_breaks(self):
        return sum(not later.extends(earlier) for earlier, later in zip(self.seen, self.seen[1:], strict=False))

    def will(self, *moves):
        self.script.extend(moves)
        return self

    def move_for(self, seen):
        try:
            validate(seen)
            self.rules.enforce(seen)
        except (InvalidError, KeyError, TypeError, ValueError) as complaint:
            self.invalid.append(repr(complaint))
            return fail(400, str(complaint))
        dialect = DIALECTS[seen.protocol]
        reserve = seen.body.get(dialect.OUTPUT_LIMIT, 0) if self.counts_output else 0
        if seen.tokens + reserve <= self.window:
            self.seen.append(seen)
            return self.script.popleft() if self.script else self.otherwise
        self.overflows.append(seen)
        with_reserve = (
            f"This model's maximum context length is {self.window} tokens. However, you requested "
            f"{seen.tokens + reserve} tokens ({seen.tokens} in the messages, {reserve} in the completion)."
        )
        return self.overflow or fail(400, with_reserve if reserve else dialect.overflow(seen.tokens, self.window))


class Provider(ThreadingHTTPServer):
    """Use it in a `with` block. Any path that ends as a protocol's does is answered in that protocol."""

    request_queue_size = 256

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.models = {}
        self.routes = {}  # a `raw(…)` move by path, for what is none of the three protocols
        self.others = []  # the requests to such paths
        self.model("*")
        threading.Thread(target=self.serve_forever, args=[0.05], daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def model(self, name, **traits):
        """A new model that answers to a name or glob. The newest match wins."""
        self.models.pop(name, None)
        self.models[name] = Model(name, **traits)
        return self.models[name]

    def answer(self, seen):
        if seen.protocol is None:
            self.others.append(seen)
            missing = raw('{"error": "no such route"}', status=404, content_type="application/json")
            return self.routes.get(seen.path.partition("?")[0], missing)
        name = str(seen.body.get("model"))
        model = next(model for glob, model in reversed(list(self.models.items())) if fnmatch(name, glob))
        move = model.move_for(seen)
        while callable(move):
            move = move(seen)
        return move if isinstance(move, Raw) else _worded(move, seen, model)


def validate(seen):
    """What every model enforces."""
    require(len(set(seen.tools)) == len(seen.tools), "Tool names must be unique.")
    waiting, answering, called = {}, False, set()
    for part in seen.parts:
        if part.kind == "result":
            require(part.id in waiting, f"The tool result {part.id} follows no call.")
            require(waiting.pop(part.id).custom == part.custom, f"The tool result {part.id} is of the wrong type.")
        elif answering or part.kind in ("user", "system", "image"):
            require(not waiting, f"The tool calls {list(waiting)} have no result.")
        if part.kind == "call":
            require(part.id not in called or len(part.id) < 16, f"The tool call id {part.id} is not unique.")
            waiting[part.id] = part
            called.add(part.id)
        answering = part.kind == "result"
    require(not waiting, f"The tool calls {list(waiting)} have no result.")


def _worded(move, seen, model):
    dialect = DIALECTS[seen.protocol]
    if isinstance(move, Failure) and move.status != 200:
        error = dialect.error(move.status, move.message, move.code)
        return raw(json.dumps(error), status=move.status, content_type="application/json")
    script = [say(each) if isinstance(each, str) else each for each in (move if isinstance(move, list) else [move])]
    failure = script.pop() if script and isinstance(script[-1], Failure) else None
    if seen.protocol == "responses" and (namespaces := dialect.namespaces(seen.body)):
        script = [replace(part, namespace=namespaces.get(part.name, "")) for part in script]
    if any(part.kind == "think" for part in script):
        script = signed(seen, [*seen.parts, *script])[len(seen.parts) :]
    reason = next((part.text for part in script if part.kind == "stop"), None)
    said = [part for part in script if part.kind in ("say", "think", "call")]
    always_reasons = model.rules.wants_reasoning
    ending = Ending(seen.body["model"], model.reports(seen.tokens), _tokens(said), reason, always_reasons)
    events = list(dialect.events([*script, Part("end")], ending))
    if failure:
        events[events.index(Part("end")) :] = [dialect.stream_error(failure.message, failure.code)]
    if seen.body.get("stream"):
        return raw(*(event if isinstance(event, Part) else framed(event) for event in events))
    reply = events[-1] if failure else dialect.gather([event for event in events if not isinstance(event, Part)])
    return raw(*script, json.dumps(reply), content_type="application/json")


def _tokens(parts):
    """Four bytes to a token, which is on purpose not Turnleaf's own count."""
    return sum(IMAGE_TOKENS if p.kind == "image" else len(p.text.encode(errors="replace")) // 4 + 3 for p in parts)


def _without_mark(tool):
    return {name: value for name, value in tool.items() if name != "cache_control"}


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        with contextlib.suppress(ConnectionError):  # tests hang up and kill on purpose
            super().handle()

    def log_message(self, *_):
        pass

    def serve(self):
        route = self.path.partition("?")[0]
        names = (name for name, dialect in DIALECTS.items() if route.endswith(dialect.PATH.removeprefix("/v1")))
        protocol = next(names, None) if self.command == "POST" else None
        seen = Seen(self.command, self.path, self.headers, self._read_body(), protocol)
        answer = self.server.answer(seen)
        self.send_response(answer.status)
        for name, value in (answer.headers | {"transfer-encoding": "chunked"}).items():
            self.send_header(name, value)
        self.end_headers()
        if self.command != "HEAD":
            self.close_connection |= not self._play(answer.chunks, seen)

    do_GET = do_HEAD = do_POST = do_PUT = do_DELETE = serve  # noqa: N815

    def _read_body(self):
        if "transfer-encoding" not in self.headers:
            return self.rfile.read(int(self.headers.get("content-length", 0)))
        chunks = []
        while size := int(self.rfile.readline(), 16):
            chunks.append(self.rfile.read(size + 2)[:-2])
        self.rfile.readline()
        return b"".join(chunks)

    def _play(self, chunks, seen):
        """Whether the response came to its end."""
        for chunk in chunks:
            if isinstance(chunk, bytes):
                try:
                    self.wfile.write(b"%x\r\n%s\r\n" % (len(chunk), chunk) if chunk else b"")
                except ConnectionError:
                    seen.hung_up.set()
                    return False
            elif chunk.kind == "hang_up":
                return False
            while isinstance(chunk, Part) and chunk.until and not chunk.until.wait(0.02):
                if select.select([self.connection], [], [], 0)[0]:
                    seen.hung_up.set()
                    return False
        self.wfile.write(b"0\r\n\r\n")
        return True
