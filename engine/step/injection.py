"""A request's system prompt and tools, with Turnleaf's briefing and tools added."""

import json
from collections.abc import Mapping
from functools import lru_cache

from msgspec import Struct
from msgspec.structs import replace

from engine.context.identity import hashed
from engine.context.options import Options
from engine.tools import specs
from engine.wire.codec import Json
from engine.wire.prompt import Prompt, read_prompt
from engine.wire.protocol import Protocol, ToolSpec
from engine.wire.request import Request, raw_fields

CLASH_PREFIX = "turnleaf_"
MAX_TOOLS = 128  # some providers refuse a request with more


class InjectedPrompt(Struct, frozen=True):
    """The system prompt and the tools that go upstream."""

    prompt: Prompt  # as the model gets it
    fields: Json  # the same, in the form that `Request.body` takes
    tools: Mapping[str, str]  # ours: from the name that the model calls to the tool's own
    plugins_prefix: str | None = None  # where the agent's plugin offers ours instead: what their names start with

    @property
    def hash(self) -> int:
        return hashed(self.prompt.system_hash, self.prompt.loaded_hash)

    def name_of(self, tool: ToolSpec) -> str:
        """Return the name by which the model calls one of our tools. Empty if it is not offered."""
        if self.plugins_prefix is not None:
            return self.plugins_prefix + tool.name
        return next((called for called, own in self.tools.items() if own == tool.name), "")


def inject_tools(
    request: Request, options: Options, *, with_tools: bool = True, briefed: bool = True
) -> InjectedPrompt:
    """Add Turnleaf's tools and briefing to a request's prompt. Without `with_tools`, it stays as it came."""
    names = tuple(tool.name for tool in specs.offered(options)) if with_tools else ()
    return _injected(request.protocol, request.prompt_bytes, request.unread, names, briefed)


@lru_cache(maxsize=64)
def _injected(
    protocol: Protocol, prompt_bytes: bytes, unread: tuple[str, ...], ours: tuple[str, ...], briefed: bool
) -> InjectedPrompt:
    fields = json.loads(prompt_bytes)
    taken = {tool.get("name") for tool in protocol.tools_in(fields)}
    if specs.HISTORY.description.encode() in prompt_bytes:  # a plugin offers them, maybe inside a namespace
        called = next((name for name in map(str, taken) if name.endswith(specs.HISTORY.name)), "")
        prefix = called.removesuffix(specs.HISTORY.name)
        return InjectedPrompt(read_prompt(protocol, fields, unread), raw_fields(fields), {}, prefix)
    loaded = sum(not tool.get("defer_loading") for tool in protocol.tools_in(fields))  # finding one must not move ours
    if (room := MAX_TOOLS - loaded) >= 0:  # an agent that brings more has a provider that takes more
        ours = ours[:room] if room >= 2 else ()  # the briefing names the first two
    names = {name: CLASH_PREFIX + name if name in taken else name for name in ours}
    if names:
        briefing = specs.BRIEFING.format(notes=names[specs.NOTES.name], history=names[specs.HISTORY.name])
        tools = [replace(specs.BY_NAME[own], name=called) for own, called in names.items()]
        fields = protocol.inject_tools(fields, tools, briefing if briefed else "")
    prompt = read_prompt(protocol, fields, unread)
    return InjectedPrompt(prompt, raw_fields(fields), {called: own for own, called in names.items()})
