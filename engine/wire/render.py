"""A window as the messages that go upstream. Only what differs from the step before is worked out again."""

import json
from bisect import bisect_left
from collections.abc import Mapping, Sequence
from itertools import groupby

from msgspec import Raw, Struct

from engine.context import view
from engine.context.events import Block, Event, Kind, Role, Tag, Window
from engine.context.identity import common_prefix_length, hashed
from engine.context.traits import Traits
from engine.wire import arranging, references
from engine.wire.codec import Json, dumps
from engine.wire.protocol import Protocol
from engine.wire.thoughts import ThoughtFilter


class RenderKey(Struct, frozen=True):
    """All but the path that decides what is sent."""

    protocol: Protocol
    model: str
    traits: Traits
    window: Window
    prompt_hash: int
    thoughts_after: int = 0  # bound thinking up to this seq was refused by the provider
    has_thinking_budget: bool = False


class Totals(Struct, frozen=True):
    """Running totals, up to the end of a stretch of events from one side."""

    events: int = 0
    messages: int = 0
    prefix_hash: int = 0  # the hash of everything so far, to which some models bind their next thought
    message_tokens: int = 0
    result_tokens: int = 0
    work_tokens: int = 0  # the agent's replies and results, which a rollover leaves out
    thoughts: int = 0
    is_compacted: bool = False  # the provider has summarised earlier work of this window, and no longer reads that
    topics: frozenset[str] = frozenset()  # of Turnleaf's own events in this window
    calls: tuple[str, ...] = ()  # the ids of the calls in the last stretch
    turn_opens_with: Kind | None = None  # the first block that the model has given since the user spoke


class Rendering(Struct, frozen=True):
    """The messages that go upstream, and what the next rendering needs to reuse them."""

    key: RenderKey
    path: list[Event]
    start: int  # where the tail begins in the path
    events: list[Event]  # the opening and the tail
    messages: list[Raw]
    totals: list[Totals]

    @property
    def total(self) -> Totals:
        return self.totals[-1]

    @property
    def spare_tokens(self) -> int:
        """The least that a manual rollover would leave out: the work before the last two stretches."""
        return self.totals[max(0, len(self.totals) - 4)].work_tokens


def render(
    path: list[Event], key: RenderKey, archive: Mapping[int, Event], earlier: Rendering | None = None
) -> Rendering:
    """Write a path's window as messages, reusing an earlier rendering as far as it has the very same events."""
    thoughts = ThoughtFilter(key.protocol, key.model, key.traits, key.thoughts_after)
    if earlier and earlier.key == key and common_prefix_length(path, earlier.path) > earlier.start:
        start, opening = earlier.start, earlier.events[: len(earlier.events) - len(earlier.path) + earlier.start]
        events = opening + path[start:]
        # The stretch in which the two part is done again, and so is one that ends there, since it may have grown.
        whole = bisect_left(
            earlier.totals, common_prefix_length(events, earlier.events), key=lambda totals: totals.events
        )
        totals = earlier.totals[: max(1, whole)]
        messages = earlier.messages[: totals[-1].messages]
    else:
        start = view.tail_start(path, key.window)
        opening = view.opening(path, start, key.window, archive)
        lead = thoughts.leading(path[:start], path[start : start + 1]) if key.has_thinking_budget else []
        events = arranging.with_setup(key.protocol, opening, path[:start]) + lead + path[start:]
        totals, messages = [Totals(prefix_hash=key.prompt_hash)], []
    for _, group in groupby(events[totals[-1].events :], _is_reply):
        stretch, before = list(group), totals[-1]
        shown = thoughts.kept(view.with_referents(view.as_sent(stretch, key.window), path, start), before.prefix_hash)
        if references.has_references(shown):
            shown = references.without_orphans(shown, events, before.events)
        sent = arranging.arranged(key.protocol, shown, before.calls)
        messages += pack(key.protocol, [event.block for event in sent], key.traits, has_gaps=len(sent) < len(stretch))
        totals.append(_added_up(before, stretch, sent, key, len(messages)))
    return Rendering(key, path, start, events, messages, totals)


def pack(protocol: Protocol, blocks: list[Block], traits: Traits, *, has_gaps: bool = False) -> list[Raw]:
    """Write blocks as messages. One that is whole and untouched goes as the very bytes that came (law 6)."""
    if has_gaps or any(block.raw is None for block in blocks):
        blocks = sorted(blocks, key=lambda block: protocol.slot(block)[0])
    groups: list[list[Block]] = []
    for block in blocks:
        if groups and _share_message(protocol, groups[-1][-1], block):
            groups[-1].append(block)
        else:
            groups.append([block])
    return [_message(protocol, group, traits) for group in groups]


def _share_message(protocol: Protocol, one: Block, other: Block) -> bool:
    kind = protocol.slot(one)[1]
    # Messages takes one system message between a user's and the reply, so those that have met are joined.
    if one.raw is not None and other.raw is not None and kind != "system":
        return one.raw is other.raw
    return protocol.slot(other)[1] == kind != ""


def _message(protocol: Protocol, blocks: list[Block], traits: Traits) -> Raw:
    original = next((block.raw for block in blocks if block.raw is not None), None)
    if original is not None and all(block.raw is original and block.siblings == len(blocks) for block in blocks):
        return original
    fields: Json = {}
    for raw in dict.fromkeys(bytes(block.raw) for block in blocks if block.raw is not None):  # several may have met
        fields |= json.loads(raw)
    return Raw(dumps(protocol.write(blocks, fields, traits)))


def _is_reply(event: Event) -> bool:
    return event.block.role is Role.ASSISTANT and event.tag is not Tag.COMMAND


def _turn_opens_with(before: Totals, sent: Sequence[Event]) -> Kind | None:
    if sent and sent[0].block.role is Role.ASSISTANT:
        return before.turn_opens_with or sent[0].block.kind
    return before.turn_opens_with if sent and sent[0].block.role is Role.TOOL else None


def _added_up(before: Totals, stretch: Sequence[Event], sent: Sequence[Event], key: RenderKey, messages: int) -> Totals:
    prefix_hash = before.prefix_hash
    if key.traits.binds_thinking:
        for block in (event.block for event in sent):
            prefix_hash = hashed(prefix_hash, block.role, block.kind, block.call_id, block.text, block.media)
    results = sum(event.tokens for event in sent if event.block.kind is Kind.RESULT)
    work = (
        e.tokens
        for e in sent
        if e.block.role in (Role.ASSISTANT, Role.TOOL) and e.block.kind is not Kind.THOUGHT and not e.is_ours
    )
    topics = {event.topic for event in stretch if event.is_ours and event.topic and event.seq > key.window.at}
    return Totals(
        events=before.events + len(stretch),
        messages=messages,
        prefix_hash=prefix_hash,
        message_tokens=before.message_tokens + sum(event.tokens for event in sent) - results,
        result_tokens=before.result_tokens + results,
        work_tokens=before.work_tokens + sum(work),
        thoughts=before.thoughts + sum(event.block.kind is Kind.THOUGHT for event in sent),
        is_compacted=before.is_compacted or (before.work_tokens > 0 and any(e.block.is_compaction for e in sent)),
        topics=before.topics | topics if topics else before.topics,
        calls=tuple(event.block.call_id for event in sent if event.block.kind is Kind.CALL),
        turn_opens_with=_turn_opens_with(before, sent),
    )
