"""A request's system prompt and tools. They seldom change, so each is read once."""

import json
from collections.abc import Iterator
from functools import lru_cache

from msgspec import Struct

from engine.context.identity import hashed
from engine.context.tokens import count
from engine.wire.codec import Json, dumps, dumps_text
from engine.wire.parts import unmarked
from engine.wire.protocol import Protocol
from engine.wire.request import Request


class Prompt(Struct, frozen=True):
    fields: Json
    system: str
    tool_names: frozenset[str]
    tools_json: bytes
    system_hash: int
    tools_hash: int
    loaded_hash: int  # of the tools that the model is given at once. A deferred one is no part of its prompt
    system_tokens: int
    tools_tokens: int


def prompt_of(request: Request) -> Prompt:
    return _cached(request.protocol, request.prompt_bytes, request.unread)


def read_prompt(protocol: Protocol, fields: Json, unread: tuple[str, ...] = ()) -> Prompt:
    """Hash and count a prompt, less the system texts that start with one of `unread`."""
    tools = [unmarked(tool) for tool in protocol.tools_in(fields)]
    tools_json = dumps(tools)
    loaded = [tool for tool in tools if not tool.get("defer_loading")]
    texts = _texts([value for name, value in fields.items() if name != "tools"])
    system = "\n\n".join(text for text in texts if not text.startswith(unread))
    return Prompt(
        fields=fields,
        system=system,
        tool_names=frozenset(str(tool.get("name") or tool.get("type")) for tool in tools),
        tools_json=tools_json,
        system_hash=hashed(system),
        tools_hash=hashed(tools_json),
        loaded_hash=hashed(dumps(loaded)),
        system_tokens=count(system),
        tools_tokens=count(dumps_text(loaded)) if loaded else 0,
    )


@lru_cache(maxsize=32)
def _cached(protocol: Protocol, prompt_bytes: bytes, unread: tuple[str, ...]) -> Prompt:
    return read_prompt(protocol, json.loads(prompt_bytes), unread)


def _texts(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, list):
        for item in value:
            yield from _texts(item)
    elif isinstance(value, dict):
        yield from _texts(value.get("content") or value.get("text"))
