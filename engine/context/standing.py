"""Which standing instructions a window keeps. One goes only if it is certainly superseded, or for lack of room."""

import re
from collections.abc import Iterable, Mapping, Sequence

from msgspec.structs import replace

from engine.context.budget import Budget
from engine.context.events import Block, Event, Kind, Role, Tag
from engine.context.tokens import count_block

STATE = "state:"  # how a topic starts whose newest instruction replaces the earlier ones
LOADED = "loaded:"  # likewise for a skill, or rules that came in a result. Then follow their offset and their name
FROM_A_RESULT = "[smart-compact] The tool {tool} returned these instructions at seq {seq}."
CORE_RATIO = 0.7  # of the model's limit: the system prompt, what the session began with, and the states
LATER_RATIO = 0.35  # of the window: all of them, with those that came on the way
ALIKE_RATIO = 0.05  # of the window: those that a later one seems to replace

_OPENING = re.compile(r"\s*(?:<system-reminder>\s*)?(<[\w -]{1,40}>|.{0,100}?(?=[.:]\s|\n|$)|.{100})")


def loaded_topic(name: str, start: int) -> str:
    """Make the topic of an event that holds loaded instructions, from the character `start` to its end."""
    return f"{LOADED}{start}:{name}"


def is_loaded(event: Event) -> bool:
    """Whether an event holds instructions that were loaded on the way, and that the agent will not send again."""
    return event.topic.startswith(LOADED)


def loaded_name(event: Event) -> str:
    return event.topic.split(":", 2)[2]


def as_loaded(path: Sequence[Event], archive: Mapping[int, Event]) -> list[Event]:
    """Give results that hold instructions their archived text back, since agents prune old results."""
    return [archive[e.seq] if e.topic and e.block.kind is Kind.RESULT and is_loaded(e) else e for e in path]


def in_force(path: Iterable[Event]) -> list[Event]:
    """List the standing instructions, less those that were said again and the states that have changed since."""
    newest: dict[object, Event] = {}
    for event in path:
        key: object
        if event.topic and is_loaded(event):
            key = LOADED + loaded_name(event)
        elif event.tag and event.tag is Tag.STANDING:  # few have a tag, and looking one up is the slow part
            key = event.topic if event.topic.startswith(STATE) else (event.block.text, event.block.media)
        else:
            continue
        newest.pop(key, None)
        newest[key] = event
    return [_out_of_result(event) if event.block.kind is Kind.RESULT else event for event in newest.values()]


def _out_of_result(result: Event) -> Event:
    """Turn the instructions in a result into a text, which can stand without its call."""
    whole, start = result.block.text, int(result.topic.split(":", 2)[1])
    text = f"{FROM_A_RESULT.format(tool=result.block.name, seq=result.seq)}\n{whole[start:].strip()}"
    block = Block(Role.USER, Kind.TEXT, text)
    return replace(result, block=block, tag=Tag.STANDING, tokens=count_block(block))


def crowded_out(before_cut: Sequence[Event], budget: Budget, prompt_tokens: int) -> list[int]:
    """Choose the instructions that a new window has no room for. How they are worded decides only which go first."""
    first_reply = next((event.seq for event in before_cut if event.block.role is Role.ASSISTANT), 0)
    core: list[Event] = []
    later: list[Event] = []
    alike: list[Event] = []
    openings: set[str] = set()
    for event in reversed(in_force(before_cut)):
        if is_loaded(event):
            later.append(event)
        elif event.block.kind is Kind.TEXT:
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
