"""Tool calls and results that have lost each other."""

import json
from collections.abc import Container, Sequence
from itertools import takewhile
from typing import NamedTuple

from msgspec.structs import replace

from engine.context.events import Block, Event, Kind, Role, Tag
from engine.context.tokens import count_block
from engine.wire.codec import dumps
from engine.wire.media import parts_of
from engine.wire.parts import read_part

NO_RESULT = "[The history holds no result for this call. It may not have run.]"
NO_CALL = "[A tool's output follows, whose call is missing from the history. It is archived at seq {seq}.]\n{text}"


class Breaks(NamedTuple):
    """The broken pairs of a list of events, by their index in it."""

    calls: dict[int, int]  # each call with no result in its place, and the index before which that belongs
    results: set[int]  # those that follow no call
    late: dict[int, int]  # of those calls, the ones whose result is among those results


def breaks(events: Sequence[Event]) -> Breaks:
    """Find the calls that the results straight after their reply do not answer, and the results that answer none."""
    found = Breaks({}, set(), {})
    waiting: dict[str, int] = {}
    given_up: dict[str, int] = {}
    answering = False

    def give_up(before: int) -> None:
        found.calls.update(dict.fromkeys(waiting.values(), before))
        given_up.update(waiting)
        waiting.clear()

    for i, event in enumerate(events):
        block = event.block
        if block.kind is not Kind.RESULT:
            if answering or block.role in (Role.USER, Role.SYSTEM) or event.tag is Tag.COMMAND:
                give_up(i)
            if block.kind is Kind.CALL:
                waiting[block.call_id] = i
        elif waiting.pop(block.call_id, None) is None:
            found.results.add(i)
            if block.call_id in given_up:
                found.late[given_up.pop(block.call_id)] = i
        answering = block.kind is Kind.RESULT
    give_up(len(events))
    return found


def paired(events: list[Event], marked: Container[int]) -> list[Event]:
    """Repair the pairs of the events with these seqs, where they are broken on this path."""
    found = breaks(events)
    calls = {call: place for call, place in found.calls.items() if events[call].seq in marked}
    moved = {found.late[call] for call in calls if call in found.late}
    added: dict[int, list[Event]] = {}
    for call, place in calls.items():
        result = _loose(events[found.late[call]]) if call in found.late else _stand_in(events[call])
        added.setdefault(_earliest(events, call, place, found.calls), []).append(result)
    orphans = {i for i in found.results - moved if events[i].seq in marked}
    for i in sorted(orphans):  # as text, it has to wait until the results beside it are over
        place = next((j for j in range(i, len(events)) if events[j].block.kind is not Kind.RESULT), len(events))
        added.setdefault(place, []).extend(_as_text(events[i]))
    repaired: list[Event] = []
    for i, event in enumerate(events):
        repaired += added.get(i, ())
        if i not in moved and i not in orphans:
            repaired.append(event)
    return repaired + added.get(len(events), [])


def _earliest(events: Sequence[Event], call: int, place: int, unanswered: Container[int]) -> int:
    """Move a result's place up to the end of its call's message, if the model's next message follows at once."""
    raw = events[call].block.raw
    end = next((i for i in range(call, place) if events[i].block.raw is not raw), place)
    reply = takewhile(lambda i: events[i].block.role is Role.ASSISTANT, reversed(range(end)))
    parts_a_pair = any(events[i].block.kind is Kind.CALL and i not in unanswered for i in reply)
    return end if end < place and events[end].block.role is Role.ASSISTANT and not parts_a_pair else place


def _loose(event: Event) -> Event:
    return replace(event, block=replace(event.block, raw=None, siblings=0))


def _stand_in(call: Event) -> Event:
    """Make a result for a call that has none. Where calls come in types, a result's follows from its call's."""
    kinds = {name: str(rest.get("type")) for name, rest in json.loads(call.block.extra or b"{}").items()}
    extra = {name: {"type": f"{kind}_output"} for name, kind in kinds.items() if kind.endswith("_call")}
    block = Block(Role.TOOL, Kind.RESULT, NO_RESULT, call.block.call_id, extra=dumps(extra) if extra else b"")
    return replace(call, block=block, tokens=count_block(block), key=0)


def _as_text(result: Event) -> list[Event]:
    """Turn a result into a user's text, followed by the images that it had."""
    text = Block(Role.USER, Kind.TEXT, NO_CALL.format(seq=result.seq, text=result.block.text))
    media = (read_part("", Role.USER, part) for part in parts_of(result.block))
    blocks = [replace(text, cache_mark=result.block.cache_mark), *(b for b in media if b.kind is Kind.IMAGE)]
    return [replace(result, block=block, tokens=count_block(block), tag=Tag.INJECTED) for block in blocks]
