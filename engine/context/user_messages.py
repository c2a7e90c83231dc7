"""Which of the user's messages a new window keeps verbatim. The anchor quotes the others."""

from collections.abc import Sequence
from itertools import pairwise, takewhile

from msgspec import Struct

from engine.context.budget import Budget
from engine.context.events import Directive, Event, Kind, Role, Tag
from engine.context.snapshot import Snapshot
from engine.context.tokens import tokens_of

CROWDING_RATIO = 0.1  # a first request larger than this share of the window is left to the anchor
RUNNING_RATIO = 0.5  # likewise for the request that the model is working on, where something was said after it
STEERS_RATIO = 0.05  # and for all that was said in between
DIRECTIVES_RATIO = 0.25  # and for the directives that followed the newest request
MAX_STEERS = 8  # more than that in one turn are an agent's own texts, or too many to stand alone
MATERIAL_FACTOR = 20  # a message so many times as long as its answer was handed over, and not asked

_WORKING, _UNSEEN = (Role.ASSISTANT, Role.TOOL), (Tag.COMMAND,)


class Turn(Struct, frozen=True):
    """What the user said between two replies. It may be several texts and images."""

    events: list[Event]
    interrupts: bool  # it came while the model was at work
    answer: list[Event]  # the model's events and their results, up to the next turn


def turns_of(path: Sequence[Event]) -> list[Turn]:
    turns: list[Turn] = []
    asked = [i for i, event in enumerate(path) if event.block.role not in _WORKING and event.is_user_message]
    before = _work_in(path[: asked[0]]) if asked else []
    for start, end in pairwise([*asked, len(path)]):
        if not turns or before:
            at_work = bool(before) and (before[-1].block.role is Role.TOOL or before[-1].block.kind is Kind.CALL)
            turns.append(Turn([], at_work, []))
        turns[-1].events.append(path[start])
        turns[-1].answer.extend(before := _work_in(path[start + 1 : end]))
    return turns


def _work_in(events: Sequence[Event]) -> list[Event]:
    """List the model's events and their results."""
    return [event for event in events if event.block.role in _WORKING and event.tag not in _UNSEEN]


def open_requests(turns: Sequence[Turn], budget: Budget) -> list[Event]:
    """List the newest request, and what else the model is working from. An image alone gives no orders."""
    worded = next((turn for turn in reversed(turns) if any(e.block.kind is Kind.TEXT for e in turn.events)), None)
    newest = [event for turn in turns if turn is worded or turn is turns[-1] for event in turn.events]
    return [*_running(turns, budget, tokens_of(newest)), *newest]


def to_keep(snapshot: Snapshot, spare: int) -> tuple[list[Event], list[Event]]:
    """Choose what stands before the anchor, and what after it. Material may take up to `spare` tokens with the rest."""
    turns, budget = turns_of(snapshot.lineage), snapshot.budget
    newest = [*open_requests(turns, budget), *_directives(snapshot)]
    if tokens_of([*newest, *(material := _material(turns))]) <= spare:
        newest += material
    chosen = {event.seq for event in newest}
    first = [event for turn in turns[:1] for event in turn.events if event.seq not in chosen]
    wanted = budget.options.rescue.pin_first_user_message and tokens_of(first) <= budget.share(CROWDING_RATIO)
    return first if wanted else [], [event for event in snapshot.lineage if event.seq in chosen]


def _running(turns: Sequence[Turn], budget: Budget, taken: int) -> list[Event]:
    """Find the request that set the model to its present work, and what was said to it on the way.

    A text that comes in mid-work may be a steer, or an agent's own. Either way it does not take the request's place.
    """
    start = max((i for i, turn in enumerate(turns) if not turn.interrupts), default=0)
    if start >= len(turns) - 1:
        return []
    request, between = turns[start].events, turns[start + 1 : -1]
    steers = [event for turn in between for event in turn.events]
    request_fits = taken + tokens_of(request) <= budget.share(RUNNING_RATIO)
    steers_fit = len(between) <= MAX_STEERS and tokens_of(steers) <= budget.share(STEERS_RATIO)
    return [*(request if request_fits else ()), *(steers if steers_fit else ())]


def _material(turns: Sequence[Turn]) -> list[Event]:
    """Find what was handed over for a request that is still open: a long message before it, merely acknowledged."""
    if len(turns) < 2 or turns[-1].answer or any(event.block.kind is Kind.CALL for event in turns[-2].answer):
        return []
    message, said = turns[-2].events, [event for event in turns[-2].answer if event.block.kind is Kind.TEXT]
    return message if tokens_of(message) > MATERIAL_FACTOR * tokens_of(said) else []


def _directives(snapshot: Snapshot) -> list[Event]:
    """Find what the agent set the model to do since the user last spoke: the newest of each kind that fits."""
    since = takewhile(lambda event: not event.is_user_message, reversed(snapshot.lineage))
    topics, room, directives = set(Directive), snapshot.budget.share(DIRECTIVES_RATIO), []
    for event in since:
        if event.tag is Tag.INJECTED and event.topic in topics and event.block.kind is Kind.TEXT:
            topics -= {event.topic}
            if event.tokens <= room:
                directives.append(event)
                room -= event.tokens
    return directives


def rewound_to(end: Event, later: Sequence[Event]) -> int:
    """Find where the user went back to, if a history lacks a request that was answered. It may lack one more reply."""
    abandoned = next((turn for turn in turns_of(later) if turn.answer), None)
    return last_said([end, *(e for e in later if e.seq < abandoned.events[0].seq)]) if abandoned else 0


def last_said(path: Sequence[Event]) -> int:
    """Find where the conversation ends: before an order to summarise, which the agent will not resend."""
    said = (e for e in reversed(path) if e.tag in (Tag.PLAIN, Tag.HIDDEN, Tag.SUMMARY) and e.block.role != Role.SYSTEM)
    return next(said, path[-1]).seq
