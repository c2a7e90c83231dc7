"""Responses' `item_reference`, by which a history names a reply's items in the provider's store.

The store knows what followed each reasoning item, and refuses one that comes without it.
"""

from collections.abc import Sequence
from itertools import pairwise, takewhile

from engine.context.events import Event, Kind, Tag
from engine.wire import parts, responses

REFERENCE = "item_reference"


def has_references(reply: Sequence[Event]) -> bool:
    return any(event.block.name == REFERENCE and event.block.kind is Kind.OTHER for event in reply)


def without_orphans(reply: Sequence[Event], earlier: Sequence[Event], end: int) -> list[Event]:
    """Drop from a reply of references the reasoning that would lack its item. `earlier[:end]` stands before it.

    That is a thought restored beside its own reference, and a reference to one that led to a call of our tools.
    """
    rounds = takewhile(lambda event: event.block.raw is None, (earlier[i] for i in reversed(range(end))))
    orphans = {
        parts.restored(responses.NAME, event.block).get("id")
        for following, event in pairwise(rounds)
        if event.block.kind is Kind.THOUGHT and following.tag is Tag.HIDDEN
    }

    def is_orphan(event: Event) -> bool:
        if event.block.kind is Kind.THOUGHT:
            return event.block.raw is None
        return has_references([event]) and parts.write_part(responses.NAME, event.block).get("id") in orphans

    return [event for event in reply if not is_orphan(event)]
