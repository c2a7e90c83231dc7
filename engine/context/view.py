"""What the model sees of a path through a window. The archive is the truth, and this is a view of it."""

import json
import math
import re
from collections.abc import Iterable, Mapping, Sequence
from itertools import takewhile

from msgspec.structs import replace

from engine.context.events import COMPACTION, Block, Event, Kind, Role, Tag, Window
from engine.context.identity import canonical, squashed
from engine.context.standing import as_loaded, in_force, is_loaded, loaded_name
from engine.context.tokens import count_block

FIRST_REQUEST_MARK = "[smart-compact] The session's first request follows. It may be finished by now."
CROWDED_OUT = (
    "[smart-compact] Standing instructions left out for lack of room: {count}. "
    "They may still apply, and are archived whole at seq {seqs}."
)
LOADED_OUT = " Before you rely on one of these, read it there or load it again: {names}."
EARLIER_RESULT = (
    "[smart-compact] An earlier result of this call has left the window. It is archived whole at seq {seq}."
)
STUB_CHARS = 600  # a result that only refers to an earlier one is shorter
STEP_EVENTS = 500  # no call waits longer for its result
LISTED_SEQS = 12
RECOGNISED_CHARS = 400  # of an anchor, to know it again inside the agent's wrapping

_REFERS_BACK = re.compile(r"(?i)unchanged|not? change|not modified|already (?:been )?(?:loaded|read)")


def visible(path: Sequence[Event], window: Window, archive: Mapping[int, Event]) -> list[Event]:
    """Return the events that the model sees: the window's opening, and then its tail."""
    start = tail_start(path, window)
    return as_sent([*opening(path, start, window, archive), *path[start:]], window)


def tail_start(path: Sequence[Event], window: Window) -> int:
    """Find the index in a path at which a window's tail begins."""
    if not window.cut:  # what such a window opens with comes after the first instructions
        return len(list(takewhile(_is_instruction, path))) if briefing(window) else 0
    if (summary := carrier(path, window)) is not None:
        return next((i + 1 for i in reversed(range(summary)) if path[i].block.role in (Role.ASSISTANT, Role.TOOL)), 0)
    exact = next((i for i in reversed(range(len(path))) if path[i].seq == window.cut), None)
    # Where the agent rewrote the event at the cut, begin after the newest one that is older.
    older = next((i + 1 for i in reversed(range(len(path))) if path[i].seq < window.cut), 0)
    start = older if exact is None else exact
    if window.by_plugin:  # which has made its cut already
        return start
    return max((i for i in step_starts_near(path, start) if i <= start), default=0)


def opening(path: Sequence[Event], start: int, window: Window, archive: Mapping[int, Event]) -> list[Event]:
    """Return what stands before the tail, so that the model never loses its orders (law 5)."""
    if window.by_plugin:
        return [_ours(window.anchor)] if carrier(path, window) is None else []
    if not window.cut:
        return [*map(_detached, path[:start]), *map(_ours, briefing(window))]
    # Only the tail as it was at the opening counts, for the opening must not change as the tail grows (law 3).
    end = next((i + 1 for i in range(start, len(path)) if path[i].seq == window.at), start)
    carried = carrier(path, window)
    in_tail = {event.block.text for event in path[start : max(end, carried or 0)] if event.block.role is Role.USER}
    resent = {event.seq: event for event in path[:start]}
    withdrawn_after = _sent_whole_from(path)

    def kept(seqs: Iterable[int]) -> list[Event]:
        events = (resent.get(seq) or archive[seq] for seq in seqs if seq in resent or seq < withdrawn_after)
        return [_detached(event) for event in events if carried is None or event.block.text not in in_tail]

    first = kept(window.first)
    return [
        *_compaction(path[:end], window),
        *_instructions(as_loaded(path[:start], archive), window),
        *([_ours(FIRST_REQUEST_MARK), *first] if first else []),
        *map(_ours, briefing(window, with_anchor=carried is None)),
        *kept(window.newest),
    ]


def briefing(window: Window, *, with_anchor: bool = True) -> list[str]:
    """List the texts of Turnleaf's that open a window: its anchor, and its pins and notes."""
    return list(filter(None, (window.anchor * with_anchor, window.memory.text if window.memory else "")))


def as_sent(events: Iterable[Event], window: Window) -> list[Event]:
    """Leave out typed commands and an earlier window's reminders, and apply the window's pointers and excerpts."""
    shown = [e for e in events if not (e.tag or e.block.name == COMPACTION) or not _is_left_out(e, window)]
    if not window.pointers and not window.excerpts:
        return shown
    pointers, excerpts = set(window.pointers), dict(window.excerpts)
    return [pointer(e) if e.seq in pointers else excerpt(e, excerpts[e.seq]) if e.seq in excerpts else e for e in shown]


def with_referents(events: list[Event], path: Sequence[Event], start: int) -> list[Event]:
    """Add to each result that only refers to an earlier one ("unchanged") where that is, if it is before `start`."""
    return [_with_referent(event, path, start) if start and _is_stub(event.block) else event for event in events]


def _is_stub(block: Block) -> bool:
    is_short = block.kind is Kind.RESULT and len(block.text) < STUB_CHARS and not block.media
    return is_short and bool(_REFERS_BACK.search(block.text))


def _with_referent(stub: Event, path: Sequence[Event], start: int) -> Event:
    """Point to the newest full result of the same call. Only what precedes the stub counts, so this never changes."""
    calls: dict[str, Block] = {}
    answered: list[tuple[int, Block, Event]] = []
    for i, event in enumerate(takewhile(lambda event: event.seq != stub.seq, path)):
        if event.block.kind is Kind.CALL:
            calls[event.block.call_id] = event.block
        elif event.block.kind is Kind.RESULT and event.block.call_id in calls:
            answered.append((i, calls[event.block.call_id], event))
    if asked := calls.get(stub.block.call_id):
        arguments = canonical(asked.text)
        for i, call, result in reversed(answered):
            if call.name == asked.name and canonical(call.text) == arguments and not _is_stub(result.block):
                note = EARLIER_RESULT.format(seq=result.seq)
                return _rewritten(stub, f"{stub.block.text}\n\n{note}") if i < start else stub
    return stub


def step_starts(path: Sequence[Event]) -> list[int]:
    """List where a cut may fall: at a reply or a user's turn, and never between a call and its result (law 4)."""
    starts: list[int] = []
    calls: dict[str, int] = {}
    turn: int | None = None  # where the present run of user blocks began, until a request makes it a step
    before: Role | None = None
    running: set[str] = set()  # calls to the provider's own tools, whose results come in a later reply
    for i, event in enumerate(path):
        block = event.block
        if event.tag is Tag.COMMAND:
            continue
        role = Role.USER if block.role is Role.SYSTEM else block.role
        if role is not before:
            turn = i if role is Role.USER else None
            if role is Role.ASSISTANT and not running:
                starts.append(i)
        if turn is not None and event.is_user_message:
            starts.append(turn)
            turn, running = None, set()
        if block.kind is Kind.OTHER and block.call_id:
            running ^= {block.call_id}
        if block.kind is Kind.CALL:
            calls[block.call_id] = i
        while block.kind is Kind.RESULT and starts and starts[-1] > calls.get(block.call_id, i):
            starts.pop()
        before = role
    return starts


def step_starts_near(path: Sequence[Event], index: int) -> list[int]:
    """List the steps' starts from the one at or before an index onwards, without reading all of a long path."""
    begin = index - 2 * STEP_EVENTS
    run_up = path[max(begin, 0) : begin + STEP_EVENTS]  # in which a step that began earlier ends
    if begin > 0 and not any(event.block.kind is Kind.OTHER and event.block.call_id for event in run_up):
        starts = [begin + i for i in step_starts(path[begin:]) if i >= STEP_EVENTS]
        if starts and starts[0] <= index:
            return starts
    return step_starts(path)


def carries(text: str, window: Window) -> bool:
    """Whether a text of the agent's holds this window's anchor, as after its own compaction."""
    mark = squashed(window.anchor[: RECOGNISED_CHARS * 4])[:RECOGNISED_CHARS]
    return bool(mark) and mark in squashed(text)


def pointer(event: Event) -> Event:
    """Replace an event's content by a line that says where to read it."""
    what = {Kind.IMAGE: "Image", Kind.OTHER: "Attachment"}.get(event.block.kind, "Output")
    return _rewritten(event, f"[{what} of ~{event.tokens} tokens left out. It is archived whole at seq {event.seq}.]")


def excerpt(event: Event, chars: int) -> Event:
    """Cut an event's text to so many characters from each end."""
    text = event.block.text
    if len(text) <= 2 * chars:
        return pointer(event) if event.block.media_tokens else event  # an image has no head and tail
    missing = f"{len(text) - 2 * chars} of {len(text)} characters"
    gap = f"[… excerpt: {missing} left out. It is archived whole at seq {event.seq}. …]"
    short = f"{text[:chars]}\n{gap}\n{text[-chars:]}"
    return _rewritten(event, json.dumps({"excerpt": short}) if event.block.kind is Kind.CALL else short)


def _compaction(path: Sequence[Event], window: Window) -> list[Event]:
    """Return the provider's newest summary, to go first: in its own place it would hide the opening from the model."""
    named = (event for event in reversed(path) if event.block.name == COMPACTION)
    newest = next((event for event in named if event.block.is_compaction and event.seq <= window.at), None)
    return [replace(_detached(newest), tag=Tag.STANDING)] if newest else []


def _instructions(before_cut: Sequence[Event], window: Window) -> list[Event]:
    """Return the standing instructions, after one pointer to all that the window has no room for."""
    pointers, kept = set(window.pointers), {*window.first, *window.newest}
    instructions = [event for event in in_force(before_cut) if event.seq not in kept]
    shown = [_detached(event) for event in instructions if event.seq not in pointers]
    if not (seqs := [str(event.seq) for event in instructions if event.seq in pointers]):
        return shown
    listed = ", ".join(seqs if len(seqs) <= LISTED_SEQS else [seqs[0], "…", *seqs[-LISTED_SEQS:]])
    names = [f"{loaded_name(e)} (seq {e.seq})" for e in instructions if e.seq in pointers and is_loaded(e)]
    advice = LOADED_OUT.format(names=", ".join(names[-LISTED_SEQS:])) if names else ""
    return [_ours(CROWDED_OUT.format(count=len(seqs), seqs=listed) + advice), *shown]


def _sent_whole_from(path: Sequence[Event]) -> float:
    """Find the seq from which the agent sends all of its history. What it leaves out after that, it has withdrawn."""
    if any(event.tag is Tag.SUMMARY for event in path if event.tag):
        return math.inf
    return next((event.seq for event in path if event.tag is Tag.PLAIN), math.inf)


def _is_instruction(event: Event) -> bool:
    return event.tag is Tag.STANDING or event.block.role is Role.SYSTEM


def _is_left_out(event: Event, window: Window) -> bool:
    if event.block.is_compaction and event.tag is not Tag.STANDING:
        return bool(window.cut) and event.seq <= window.at  # the opening has it
    if event.tag is Tag.REMINDER:
        return event.seq <= window.at or event.window < window.number
    return event.tag is Tag.COMMAND


def carrier(path: Sequence[Event], window: Window) -> int | None:
    """Find the index of the agent's summary that holds this window's anchor, if there is one."""
    tagged = ((i, e) for i, e in enumerate(path) if e.tag)
    later = ((i, e) for i, e in tagged if e.tag is Tag.SUMMARY and e.seq >= window.cut)  # summaries open alike
    return next((i for i, e in later if carries(e.block.text, window)), None)


def _rewritten(event: Event, text: str) -> Event:
    old = event.block
    new = replace(old, text=text, media=b"", media_tokens=0, siblings=0)
    if old.kind in (Kind.IMAGE, Kind.OTHER):
        new = replace(new, kind=Kind.TEXT)
    return replace(event, block=new, tokens=count_block(new))


def _detached(event: Event) -> Event:
    return replace(event, block=event.block.detached())


def _ours(text: str) -> Event:
    block = Block(Role.USER, Kind.TEXT, text)
    return Event(seq=0, parent=0, block=block, tokens=count_block(block), time=0, tag=Tag.INJECTED)
