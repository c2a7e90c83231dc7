"""What a conversation is made of, and the moves that a scripted model can make.

A move is a string, a part, a list of these, `fail(…)`, `raw(…)`, or a function from the request to a move.
"""

import base64
import json
import random
import struct
import threading
import uuid
from dataclasses import dataclass, field

WORDS = ["module", "linked", "cache", "build", "target", "object", "symbol", "parser", "queue", "worker", "index"]


class InvalidError(AssertionError):
    """A request that a real provider would refuse, or a stream that a real agent would."""


def require(condition, complaint):
    if not condition:
        raise InvalidError(complaint)


@dataclass(frozen=True)
class Part:
    kind: str  # system, user, image, say, think, call, result or other; in a script also stall, hang_up and stop
    text: str = ""  # of a call, its arguments
    id: str = ""  # of a call or its result; of a thought, its signature
    name: str = ""
    result: object = field(default="ok", compare=False, repr=False)  # what the agent's tool will answer
    custom: bool = False  # a Responses call whose input is free text
    namespace: str = field(default="", compare=False)  # of a Responses call, if its tool was offered in one
    until: threading.Event | None = None

    @property
    def arguments(self):
        return json.loads(self.text)


@dataclass(frozen=True)
class Raw:
    chunks: tuple  # of bytes, `stall(…)` and `hang_up()`
    status: int
    headers: dict


@dataclass(frozen=True)
class Failure:
    status: int
    message: str
    code: str | None


@dataclass(frozen=True)
class Ending:
    """What a dialect needs besides the parts to word a reply."""

    model: str
    input: int
    output: int
    stop: str | None
    always_reasons: bool = False  # the reply has the field for reasoning even when that is empty


def say(text):
    return Part("say", text)


def think(text):
    return Part("think", text, "unsigned")


def call(name, /, *, result="ok", **arguments):
    return Part("call", json.dumps(arguments), f"call_{uuid.uuid4().hex[:24]}", name, result)


def stall(until):
    """Send nothing more until the event is set, or the caller hangs up."""
    return Part("stall", until=until)


def hang_up():
    return Part("hang_up")


def stop(reason):
    """End with this reason, in the protocol's own word."""
    return Part("stop", reason)


def fail(status, message, code=None):
    """An error in the protocol's shape. With status 200 it is an event in a stream."""
    return Failure(status, message, code)


def raw(*chunks, status=200, content_type="text/event-stream", headers=None):
    chunks = tuple(chunk.encode() if isinstance(chunk, str) else chunk for chunk in chunks)
    return Raw(chunks, status, {"content-type": content_type} | (headers or {}))


def image(width=800, height=600, size=2_000):
    """A PNG's header and padding: enough to be measured, and different every time."""
    header = b"\x89PNG\r\n\x1a\n" + struct.pack(">I4sII5B", 13, b"IHDR", width, height, 8, 2, 0, 0, 0)
    return Part("image", base64.b64encode(header + uuid.uuid4().bytes + bytes(size)).decode())


def filler(label, tokens):
    """Lines like a build log's, of about so many tokens as the scripted provider counts."""
    dice, chars = random.Random(label), tokens * 4
    lines = (f"{label} {n}: {' '.join(dice.choices(WORDS, k=8))}\n" for n in range(chars // 40 + 1))
    return "".join(lines)[:chars]


def slices(text, count=3):
    """The deltas in which a text is streamed."""
    size = max(1, -(-len(text) // count))
    return [text[at : at + size] for at in range(0, len(text), size)]
