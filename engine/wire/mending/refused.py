"""A refused request beside its error, in which to look for the blocks that the provider objects to."""

import json
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from msgspec import Raw

from engine.context.errors import ProviderError
from engine.context.events import Block, Event, Kind
from engine.wire import media
from engine.wire.protocol import Protocol

MIN_ID_CHARS = 8  # a shorter id could be in an error by chance


class Attachment(NamedTuple):
    event: Event
    position: int  # among the parts of its block
    is_image: bool
    payload: media.Payload


def attachments(events: Iterable[Event]) -> list[Attachment]:
    """List the images and files of some events, oldest first."""
    return [
        Attachment(event, position, media.is_image(part), media.payload(part))
        for event in events
        for position, part in enumerate(media.parts_of(event.block))
        if media.is_image(part) or part.get("type") in media.FILE_TYPES
    ]


@dataclass
class RefusedRequest:
    error: ProviderError
    events: Sequence[Event]  # that the model would see, with the mends so far applied
    archive: Mapping[int, Event]
    room: int  # the most characters that one text should keep
    located: Sequence[Event] = ()  # those at the location that the error names
    again: bool = False  # the same error has been answered once already
    tools: Collection[str] | None = None  # the names of the request's tools, where they are known

    @cached_property
    def _attachments(self) -> list[Attachment]:
        return attachments(self.events)

    @property
    def images(self) -> list[Attachment]:
        return [each for each in self._attachments if each.is_image]

    @property
    def files(self) -> list[Attachment]:
        return [each for each in self._attachments if not each.is_image]

    def of_kind(self, kind: Kind) -> list[Event]:
        return [event for event in self.events if event.block.kind is kind]

    def located_among(self, among: Sequence[Attachment]) -> list[Attachment]:
        return [each for each in among if each.event in self.located]

    def named(self) -> list[Event]:
        """List the events that the error points to, by their location or by an id."""
        words = {word.strip("'\"`.,:") for word in self.error.text.split()}
        ids = [f'"{word}"' for word in words if len(word) >= MIN_ID_CHARS and "_" in word and not word.isalpha()]
        ids = [word for word in ids if any(character.isdigit() for character in word)]

        def spelling(block: Block) -> str:
            return f'"{block.call_id}"{block.extra.decode()}{block.text if block.kind is Kind.OTHER else ""}'

        return [*self.located] or [event for event in self.events if any(each in spelling(event.block) for each in ids)]


def events_at(error: ProviderError, protocol: Protocol, sent: Sequence[Raw], events: Sequence[Event]) -> list[Event]:
    """Find the events behind the location that an error names in the messages that were sent."""
    if (location := error.location) is None:
        return []
    with suppress(LookupError, TypeError, ValueError):  # a gateway may count the messages of its own translation
        message = json.loads(bytes(sent[location.message]))
        if location.part is not None and isinstance(message.get("content"), list) and "tool_call_id" not in message:
            message |= {"content": [message["content"][location.part]]}
        wanted = set(map(_content, protocol.read(message)))
        return [event for event in events if _content(event.block) in wanted]
    return []


def _content(block: Block) -> tuple[object, ...]:
    if block.kind is Kind.THOUGHT:
        return block.kind, block.text, block.extra
    return (block.kind, block.call_id) if block.call_id else (block.role, block.kind, block.text, block.media)
