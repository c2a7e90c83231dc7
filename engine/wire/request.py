"""An agent's request, split at its top level in one pass over the bytes. Messages stay raw until they are needed."""

import codecs
import json
import secrets
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import msgspec
from msgspec import Raw

from engine.wire.codec import Json, dumps
from engine.wire.protocol import Protocol

_split = msgspec.json.Decoder(dict[str, list[Raw] | dict[str, Raw] | str | int | float | bool | None]).decode
_MARK = secrets.token_hex(16).encode()
_MASKS = {rb"\ud": rb"\nd" + _MARK, rb"\uD": rb"\nD" + _MARK}  # each is valid wherever the escape stood


class BadBodyError(ValueError):
    """The body is no JSON object. The text says how, and what to send."""


@dataclass(frozen=True)
class Request:
    protocol: Protocol
    fields: Json  # the members of a list or an object are raw JSON
    model: str
    streams: bool
    withheld: Collection[str] = ()  # fields that do not go upstream
    unread: tuple[str, ...] = ()  # how the system texts start that the model never reads

    def get(self, name: str) -> Any:
        """Decode one top-level field. None if it is missing."""
        return _decoded(self.fields, name)

    @cached_property
    def _history(self) -> list[Raw]:
        history = self.fields.get(self.protocol.HISTORY)
        if isinstance(history, list):
            return history
        text = self.get(self.protocol.HISTORY)
        return [Raw(dumps({"role": "user", "content": text}))] if isinstance(text, str) else []

    @cached_property
    def lead(self) -> list[Raw]:
        """The messages at the start that belong to the system prompt."""
        for i, message in enumerate(self._history):
            if not self.protocol.is_prompt(json.loads(bytes(message))):
                return self._history[:i]
        return self._history

    @cached_property
    def messages(self) -> list[Raw]:
        return self._history[len(self.lead) :]

    @cached_property
    def prompt_bytes(self) -> bytes:
        """The system prompt and the tools, as the JSON of a request that holds nothing else."""
        fields = {name: self.fields[name] for name in self.protocol.PROMPT_FIELDS if self.fields.get(name)}
        return msgspec.json.encode(fields | {self.protocol.HISTORY: self.lead})

    @property
    def keeps_history_upstream(self) -> bool:
        return any(self.get(name) for name in self.protocol.UPSTREAM_HISTORY)

    @property
    def is_manageable(self) -> bool:
        return not self.keeps_history_upstream and self.protocol.is_manageable(self.get) and bool(self.messages)

    @property
    def asks_for_compaction(self) -> bool:
        """Whether it asks in its protocol's own way, and not in an agent's words."""
        return self.protocol.COMPACTION is not None and self.protocol.COMPACTION.is_asked(self.messages)

    @property
    def output_limit(self) -> int:
        limits = (self.get(name) for name in self.protocol.OUTPUT_LIMITS)
        return max((limit for limit in limits if isinstance(limit, int)), default=0)

    def body(self, changes: Json | None = None) -> bytes:
        """Spell the request as bytes again. Changed values must be raw JSON, or hold no text of the agent's."""
        fields = {name: value for name, value in self.fields.items() if name not in self.withheld}
        return msgspec.json.encode(fields | (changes or {}))


def parse_request(protocol: Protocol, body: bytes, *, model: str = "", streams: bool = False) -> Request:
    """Split a body into its fields, or raise `BadBodyError`. Some protocols give `model` and `streams` in the URL."""
    fields = _top_level(body)
    if protocol.COMPACTION and isinstance(history := fields.get(protocol.HISTORY), list):
        protocol.COMPACTION.expand_compaction_items(history)
    model, streams = model or str(_decoded(fields, "model") or ""), streams or _decoded(fields, "stream") is True
    return Request(protocol, fields, model, streams)


def raw_fields(fields: Json) -> Json:
    """Put fields in the form that `Request.body` takes."""
    return {
        name: [Raw(dumps(item)) for item in value] if isinstance(value, list) else Raw(dumps(value))
        for name, value in fields.items()
    }


def _decoded(fields: Json, name: str) -> Any:
    return json.loads(msgspec.json.encode(fields[name])) if name in fields else None


def _top_level(body: bytes) -> Json:
    try:
        return _split_any(body.removeprefix(codecs.BOM_UTF8))
    except RecursionError:
        problem = "is nested about 1,000 levels deep or more. Send a flatter one."
    except msgspec.ValidationError as invalid:
        problem = f"must be a JSON object, with the model and the messages as its fields ({invalid})."
    except ValueError as broken:
        problem = f"is not valid JSON ({broken}). Send one whole JSON object."
    raise BadBodyError(f"The request's body {problem}")


def _split_any(body: bytes) -> Json:
    """Split a body, masking for a moment the lone surrogates that agents send and msgspec refuses."""
    with suppress(msgspec.DecodeError):
        return _split(body)
    for escape, mask in _MASKS.items():
        body = body.replace(escape, mask)
    return {name: _unmasked(value) for name, value in _split(body).items()}


def _unmasked(value: object) -> object:
    if isinstance(value, list):
        return list(map(_unmasked, value))
    if _MARK not in (spelled := msgspec.json.encode(value)):
        return value
    if isinstance(value, dict) and _MARK not in msgspec.json.encode(list(value)):
        return {name: _unmasked(member) for name, member in value.items()}
    for escape, mask in _MASKS.items():
        spelled = spelled.replace(mask, escape)
    return Raw(spelled)
