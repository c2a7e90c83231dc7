"""Which standing instructions a window keeps. One goes only if it is certainly superseded, or for lack of room."""

import re
from collections.abc import Iterable, Sequence

from engine.context.budget import Budget
from engine.context.events import Event, Kind, Role, Tag

STATE = "state:"  # how a topic starts whose newest instruction replaces the earlier ones
CORE_RATIO = 0.7  # of the model's limit: the system prompt, what the session began with, and the states
LATER_RATIO = 0.35  # of the window: all of them, with those that came on the way
ALIKE_RATIO = 0.05  # of the window: those that a later one seems to replace

_OPENING = re.compile(r"\s*(?:<system-reminder>\s*)?(<[\w -]{1,40}>|.{0,100}?(?=[.:]\s|\n|$)|.{100})")


def in_force(path: Iterable[Event]) -> list[Event]:
    """List the standing instructions, less those that were said again and the states that have changed since."""
    newest: dict[object, Event] = {}
    for event in path:
        if event.tag and event.tag is Tag.STANDING:  # few have a tag, and looking one up is the slow part
            key = event.topic if event.topic.startswith(STATE) else (event.block.text, event.block.media)
            newest.pop(key, None)
            newest[key] = event
    return list(newest.values())


def crowded_out(before_cut: Sequence[Event], budget: Budget, prompt_tokens: int) -> list[int]:
    """Choose the instructions that a new window has no room for. How they are worded decides only which go first."""
    first_reply = next((event.seq for event in before_cut if event.block.role is Role.ASSISTANT), 0)
    core: list[Event] = []
    later: list[Event] = []
    alike: list[Event] = []
    openings: set[str] = set()
    for event in reversed(in_force(before_cut)):
        if event.block.kind is Kind.TEXT:
            opening = _opening(event.block.text)
            is_core = event.seq < first_reply or event.topic.startswith(STATE) or not openings
            (core if is_core else alike if opening in openings else later).append(event)
            openings.add(opening)
    used, out = 0, []

    def admit(events: Iterable[Event], limit: int) -> None:
        nonlocal used
        for event in events:
            if used + event.tokens <= limit:
                used += event.tokens
            else:
                out.append(event.seq)

    admit(reversed(core), budget.window_share(CORE_RATIO) - prompt_tokens)
    admit(later, budget.share(LATER_RATIO))
    admit(alike, min(budget.share(LATER_RATIO), used + budget.share(ALIKE_RATIO)))
    return sorted(out)


def _opening(text: str) -> str:
    """Return the tag or the words that a text opens with, numbers aside."""
    match = _OPENING.match(text)
    return re.sub(r"\d+", "", match[1]) if match else ""
