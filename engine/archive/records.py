"""Events, windows and notes to their rows, and back."""

from collections.abc import Iterable, Iterator
from functools import cache
from typing import cast

import msgspec

from engine.archive import models
from engine.archive.compression import checksum, pack, pack_bytes, printable, unpack, unpack_bytes
from engine.context.events import Block, Event, Kind, Memory, Role, Tag, Tail, Trigger, Window
from engine.context.notes import Version

_PLACE = ("seq", "parent", "tokens", "time", "tag", "topic", "window", "key", "seal")
_BLOCK = ("role", "kind", "body", "call_id", "name", "failed", "extra", "media", "media_tokens")
_role, _kind, _tag = cache(Role), cache(Kind), cache(Tag)  # calling an enum costs more than unpacking a text


def event_columns(session: models.Session, event: Event) -> dict[str, object]:
    """Spell an event as the values of its row, which take far less time to make than a model."""
    block = event.block
    body, extra, media = pack(block.text), pack_bytes(block.extra), pack_bytes(block.media)
    return {
        "session_id": session.pk,
        "seq": event.seq,
        "parent": event.parent,
        "window": event.window,
        "role": block.role.value,
        "kind": block.kind.value,
        "tag": event.tag.value,
        "topic": printable(event.topic),
        "call_id": printable(block.call_id),
        "name": printable(block.name),
        "failed": block.failed,
        "tokens": event.tokens,
        "media_tokens": block.media_tokens,
        "time": event.time,
        "key": event.key,
        "seal": event.prefix_hash,
        "checksum": checksum(body, extra, media),
        "body": body,
        "extra": extra,
        "media": media,
    }


def stored_events(session: models.Session, after: int = 0) -> Iterator[Event]:
    rows = session.events.filter(seq__gt=after, seq__lte=session.last_seq).order_by("seq")
    # Named tuples have the same attributes as rows, and take far less time to make.
    return map(event_of, cast(Iterable[models.Event], rows.values_list(*_PLACE, *_BLOCK, named=True)))


def event_of(row: models.Event) -> Event:
    block = Block(
        role=_role(row.role),
        kind=_kind(row.kind),
        text=unpack(row.body),
        call_id=row.call_id,
        name=row.name,
        failed=row.failed,
        extra=unpack_bytes(row.extra),
        media=unpack_bytes(row.media),
        media_tokens=row.media_tokens,
    )
    return Event(
        row.seq, row.parent, block, row.tokens, row.time, _tag(row.tag), row.topic, row.window, row.key, row.seal
    )


def window_row(session: models.Session, window: Window) -> models.Window:
    return models.Window(
        session_id=session.pk,
        number=window.number,
        at=window.at,
        cut=window.cut,
        first=window.first,
        newest=window.newest,
        pointers=window.pointers,
        excerpts=window.excerpts,
        body=pack(window.anchor),
        trigger=str(window.trigger),
        previous=window.previous,
        held=window.held,
        tail=msgspec.to_builtins(window.tail),
        memory=msgspec.to_builtins(window.memory),
    )


def window_of(row: models.Window) -> Window:
    return Window(
        number=row.number,
        at=row.at,
        cut=row.cut,
        first=tuple(row.first),
        newest=tuple(row.newest),
        anchor=row.anchor,
        pointers=tuple(row.pointers),
        excerpts=tuple((seq, chars) for seq, chars in row.excerpts),
        trigger=Trigger(row.trigger),
        previous=row.previous,
        held=row.held,
        tail=msgspec.convert(row.tail, Tail | None),
        memory=msgspec.convert(row.memory, Memory | None),
    )


def note_of(row: models.Note) -> Version:
    return Version(
        name=row.name,
        shared=row.shared,
        added=row.text,
        at=row.at,
        place=row.at if row.place is None else row.place,
        time=row.created.timestamp(),
        by_model=row.by_model,
        user_lines=tuple(row.user_lines or ()),
        origin=row.origin,
        providers=tuple(row.providers),
    )
