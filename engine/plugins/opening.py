"""A planned window in the form that every agent can take: one message, and a tail that begins at a tool call.

What the gateway would send as messages of their own is quoted in that one, with whose words they are.
"""

from collections.abc import Sequence

from msgspec import Struct
from msgspec.structs import replace

from engine.context import view
from engine.context.cut import Plan
from engine.context.events import Directive, Event, Keep, Kind, Role, Tag, Tail
from engine.context.snapshot import Snapshot
from engine.context.standing import LATER_RATIO
from engine.context.tokens import count, tokens_of

MIN_EXCERPT_CHARS = 200
NO_ROOM = "[smart-compact] Instructions left out for lack of room: {count}. They may still apply, and are archived."


class Wanted(Struct, frozen=True):
    """What a plugin's window holds besides the planned one's parts, and what its agent can keep."""

    texts: Sequence[str]  # what the agent will not send again by itself
    keeps: bool  # the agent can keep a tail, and the provider would take it
    unseen: bool  # the agent may have results that the archive still lacks, which only a tail can keep
    chooses: bool  # the agent picks that tail itself
    mark: str


def as_one_message(snapshot: Snapshot, plan: Plan, wanted: Wanted) -> Plan:
    """Turn a plan into one whose anchor is the whole opening. If that is too large, the tail is quoted in excerpts."""
    budget, window = snapshot.budget, plan.window
    steps = view.as_sent(snapshot.path[view.tail_start(snapshot.path, window) :], window)
    lineage = {event.seq: event for event in snapshot.lineage}
    first, newest = ([lineage[seq] for seq in seqs] for seqs in (window.first, window.newest))
    texts = _within(wanted.texts, {e.block.text for e in (*first, *newest, *steps)}, budget.share(LATER_RATIO))
    room = budget.window_share(budget.options.rescue.target_ratio) - snapshot.prompt_tokens
    room -= sum(map(count, [*view.briefing(window), *texts]))

    start, tail = _tail_in(steps)
    if wanted.chooses:
        start = 0
    elif not wanted.keeps or (not wanted.unseen and tokens_of([*first, *newest, *steps]) > room):
        start, tail = len(steps), Tail(Keep.NOTHING)
    said = [*first, *newest, *filter(_is_quoted, steps[:start])]
    quoted = _fitted(said, room - tokens_of(steps[start:]), budget.excerpt_chars)
    quotations = [f"[smart-compact] {_whose(event, first)} (seq {event.seq}):\n{event.block.text}" for event in quoted]
    lost = [event.block.text for event in steps[:start] if event.block.text in wanted.texts and event not in said]
    text = "\n\n".join([*view.briefing(window), *texts, *lost, *quotations])

    kept = steps[start:]
    cut = kept[0].seq if kept else max(snapshot.archive) + 1
    excerpts = [(old.seq, len(new.block.text) // 2) for old, new in zip(said, quoted, strict=True) if new is not old]
    window = replace(
        window,
        cut=cut,
        first=(),
        newest=(),
        anchor=text,
        pointers=(),
        excerpts=tuple(excerpts),
        tail=replace(tail, mark=wanted.mark),
    )
    size = snapshot.prompt_tokens + count(text) + tokens_of(kept)
    return replace(plan, window=window, size=size)


def _tail_in(steps: Sequence[Event]) -> tuple[int, Tail]:
    """Find where a plugin can begin a tail: at the first reply with a call that no later one shares its id with."""
    last_call = {event.block.call_id: i for i, event in enumerate(steps) if event.is_agents_call}
    if calls := sorted(last_call.values()):
        start = max((i for i in view.step_starts(steps) if i <= calls[0]), default=0)
        return start, Tail(Keep.CALL, steps[calls[0]].block.call_id)
    return max((i + 1 for i, event in enumerate(steps) if event.is_reply), default=0), Tail(Keep.TURN)


def _is_quoted(event: Event) -> bool:
    """Whether the model needs an event of a step that is not kept. Thoughts and the agent's passing remarks go."""
    return event.block.kind is not Kind.THOUGHT and (event.tag is Tag.PLAIN or event.topic in tuple(Directive))


def _whose(event: Event, first: Sequence[Event]) -> str:
    block = event.block
    if block.kind is Kind.CALL:
        return f"You called {block.name}"
    if block.kind is Kind.RESULT:
        return f"{block.name or 'The tool'} returned{' an error' * block.failed}"
    if block.role is Role.ASSISTANT:
        return "You replied"
    if event in first:
        return "The session's first request, which may be finished by now"
    return "The user wrote" if event.is_user_message else "The agent added"


def _fitted(events: Sequence[Event], room: int, chars: int) -> list[Event]:
    """Make events fit as text. Attachments become pointers, and then long texts are cut: the user's last (law 5)."""
    texts = [view.pointer(e) if e.block.kind in (Kind.IMAGE, Kind.OTHER) else e for e in events]
    if tokens_of(texts) > room:
        texts = [e if e.is_user_message else view.excerpt(e, chars) for e in texts]
    fitted, chars = texts, max((len(event.block.text) for event in texts), default=0) // 2
    while tokens_of(fitted) > room and (chars := chars * 3 // 4) > MIN_EXCERPT_CHARS:
        fitted = [view.excerpt(event, chars) for event in texts]
    return fitted


def _within(texts: Sequence[str], present: set[str], room: int) -> list[str]:
    """Take the texts that the window lacks, as far as there is room, and say how many found none."""
    taken, wanted = [], [text for text in dict.fromkeys(texts) if text and text not in present]
    for text in wanted:
        if (tokens := count(text)) <= room:
            taken.append(text)
            room -= tokens
    return taken if len(taken) == len(wanted) else [*taken, NO_ROOM.format(count=len(wanted) - len(taken))]
