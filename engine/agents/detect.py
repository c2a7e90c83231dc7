"""What a request's body shows of its purpose, for agents whose headers do not say."""

import json

from engine.context.events import Kind, Role
from engine.wire.codec import object_in
from engine.wire.request import Request


def closing_texts(request: Request) -> list[str]:
    """Return the texts after the last reply, where an agent says what a side request is for."""
    texts: list[str] = []
    for raw in reversed(request.messages[-3:]):
        blocks = request.protocol.read(json.loads(bytes(raw)))
        if any(block.role is Role.ASSISTANT for block in blocks):
            break
        texts += (block.text for block in blocks if block.kind is Kind.TEXT)
    return texts


def closes_with(request: Request, *phrases: str) -> bool:
    """Whether one of those texts starts with a phrase. A look at the bytes spares most requests the parsing."""
    tail = b"".join(request.messages[-3:])
    found = tuple(phrase for phrase in phrases if phrase.encode() in tail)
    return bool(found) and any(text.lstrip().startswith(found) for text in closing_texts(request))


def prompt_says(request: Request, phrase: str) -> bool:
    return phrase.encode() in request.prompt_bytes


def has_tools(request: Request) -> bool:
    return bool(request.fields.get("tools"))


def title_in(reply: str) -> str:
    """Read the title in a reply. Some agents ask for it as JSON."""
    fields = object_in(reply.strip().removeprefix("```json").strip("`"))
    return str(fields.get("title") or "").strip() if fields is not None else reply.strip()


def member(request: Request, field: str, name: str) -> object:
    """Decode one member of an object among the request's fields, without parsing the others."""
    members = request.fields.get(field)
    if isinstance(members, dict):
        return json.loads(bytes(members[name])) if name in members else None
    whole = request.get(field)  # an object with a lone surrogate in a key is not split
    return whole.get(name) if isinstance(whole, dict) else None
