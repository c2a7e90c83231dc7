"""Fitting what Turnleaf adds into a history, in the order of roles that the strictest providers demand.

Each pass takes one stretch: a reply, or all that stands between two replies. One with nothing of ours stays as it is.
"""

from collections.abc import Sequence

from msgspec.structs import replace

from engine.context.events import Block, Event, Kind, Role, Tag
from engine.context.tokens import count_block
from engine.wire.protocol import Protocol

INTERRUPTED = "(Interrupted.)"
NOTHING_MORE = "(Nothing more to add.)"


def arranged(protocol: Protocol, stretch: list[Event], calls: Sequence[str]) -> list[Event]:
    """Apply every pass to a stretch. `calls` are the ids of the calls in the reply before it."""
    if all(event.block.raw is not None for event in stretch):
        return stretch
    if stretch[0].block.role is Role.ASSISTANT:
        return _never_blank(stretch)
    return _with_turn_ended(_with_reminders_inside(protocol, _in_call_order(stretch, calls)))


def takes_reminder(protocol: Protocol, path: Sequence[Event]) -> bool:
    """Whether a path ends in something that a reminder can join: a user's message, or a result that takes text."""
    last = next((event.block for event in reversed(path) if event.block.role is not Role.SYSTEM), None)
    if last and last.kind is Kind.RESULT:
        return protocol.with_text(last, "") is not None
    return last is not None and last.role is Role.USER


def with_setup(protocol: Protocol, opening: list[Event], left_out: Sequence[Event]) -> list[Event]:
    """Put before a window's opening the changes of tools and settings that were made in the history it leaves out."""
    changes = protocol.setup_changes([event.block for event in left_out if event.block.role is Role.SYSTEM])
    kept = [event for event in opening if not _changes_setup(protocol, event.block)]
    first = int(bool(kept) and kept[0].block.is_compaction)
    return [*kept[:first], *map(_unarchived, changes), *kept[first:]]


def _changes_setup(protocol: Protocol, block: Block) -> bool:
    return block.role is Role.SYSTEM and block.kind is Kind.OTHER and bool(protocol.setup_changes([block]))


def _in_call_order(stretch: list[Event], calls: Sequence[str]) -> list[Event]:
    """Order results as their calls were made, since many chat templates show the model no ids."""
    if not any(event.tag is Tag.HIDDEN for event in stretch):
        return stretch
    rank = {call: n for n, call in enumerate(calls)}
    results = (event for event in stretch if event.block.kind is Kind.RESULT)
    ordered = iter(sorted(results, key=lambda event: rank.get(event.block.call_id, len(rank))))
    return [next(ordered) if event.block.kind is Kind.RESULT else event for event in stretch]


def _with_reminders_inside(protocol: Protocol, stretch: list[Event]) -> list[Event]:
    """Make each reminder part of the message before it. As a turn of its own, it would end the model's turn."""
    placed: list[Event] = []
    for event in stretch:
        if event.tag is not Tag.REMINDER:
            placed.append(event)
            continue
        end = max((i + 1 for i, each in enumerate(placed) if each.block.role is not Role.SYSTEM), default=len(placed))
        host = placed[end - 1] if end else event
        if host.block.kind is Kind.RESULT and (block := protocol.with_text(host.block, event.block.text)):
            placed[end - 1] = replace(host, block=block, tokens=host.tokens + event.tokens)
        else:
            placed.insert(end, event)
    return placed


def _with_turn_ended(stretch: list[Event]) -> list[Event]:
    """End the model's turn where the user speaks right after results that only Turnleaf sent."""
    end = max((i + 1 for i, event in enumerate(stretch) if event.block.kind is Kind.RESULT), default=0)
    only_ours = end and all(event.block.raw is None and event.block.kind is Kind.RESULT for event in stretch[:end])
    if only_ours and any(event.block.role is Role.USER and event.block.raw is not None for event in stretch[end:]):
        return [*stretch[:end], _unarchived(Block(Role.ASSISTANT, Kind.TEXT, INTERRUPTED)), *stretch[end:]]
    return stretch


def _never_blank(reply: list[Event]) -> list[Event]:
    """Give words to a round that had none, as when the model has nothing to say after saving its notes."""
    said = [event.block for event in reply if event.block.kind is not Kind.THOUGHT]
    if any(block.raw is not None or block.kind is not Kind.TEXT or block.text.strip() for block in said):
        return reply
    thoughts = [event for event in reply if event.block.kind is Kind.THOUGHT]
    return [*thoughts, _unarchived(Block(Role.ASSISTANT, Kind.TEXT, NOTHING_MORE))]


def _unarchived(block: Block) -> Event:
    return Event(seq=0, parent=0, block=block, tokens=count_block(block), time=0, tag=Tag.INJECTED)
