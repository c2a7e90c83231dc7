"""The text that opens a window: where the work stands, the model's notes, the digest, and how to recall."""

from collections import Counter
from collections.abc import Collection, Sequence
from datetime import UTC, datetime

from msgspec import Struct

from engine.context.anchor.dialogue import is_reply, prose, typed
from engine.context.anchor.digest import HEADER, Digest
from engine.context.anchor.quoting import Quoter
from engine.context.events import Event, Note, Tag, Task

_TERSE_BELOW = 1500  # an anchor with less room than this explains nothing
_NOTES_SHARE = 0.55  # of the room that they and the digest both want
_MOST_NOTES = 12
_ENOUGH = 600  # events that are worth a full digest, however short each is
_LEAST_DIGEST = 2000  # characters to which a digest may grow, however short its windows were


class Handover(Struct, frozen=True):
    """All that an anchor is computed from."""

    number: int  # of the window being opened
    path: Sequence[Event]  # from the session's root to the place where it opens, through all earlier windows
    cut: int  # the first event of the tail, which stays in the window verbatim
    kept: Collection[int]  # events before the cut that also stay verbatim
    notes: Sequence[Note]  # the newest version of each
    tasks: Sequence[Task]  # the agent's newest task list, completed items too
    max_chars: int
    history_tool: str = "ctx_history"  # the names under which the model has our tools; "" if it has none
    notes_tool: str = "ctx_notes"
    pins: Sequence[str] = ()  # in the order of their numbers
    user_notes: Sequence[Note] = ()  # of each note, the lines that a person wrote
    focus: str = ""  # what the user typed after the command that opens this window


class Anchor(Struct, frozen=True):
    text: str
    redactions: Counter[str]  # only of what the text holds


def write_anchor(handover: Handover) -> Anchor:
    """Brief a model that is about to lose sight of everything before the cut."""
    quote, size = Quoter(), _size(handover)
    digest = Digest(handover.path, handover.cut, handover.kept, quote)
    width = min(size // 10, 300)
    lines = (
        _header(handover),
        f"Task: {_task(digest, quote, width)}",
        f"Last action: {_last_action(handover.path, digest, quote, width)}",
        _staleness(handover, quote) if handover.notes else "Notes: none written.",
    )
    top, bottom = "\n".join(filter(None, lines)) + _from_the_user(handover, quote, size // 2), _recall(handover)
    room = size - len(top) - len(bottom)
    reserved = len(_notes(handover, quote, int(room * _NOTES_SHARE)))
    facts = digest.write(handover.tasks, _room_for(digest, handover, room - reserved))
    text = (top + _notes(handover, quote, room - len(facts)) + facts + bottom)[: handover.max_chars]
    return Anchor(text, quote.redactions_in(text))


def work_since_notes(path: Sequence[Event], notes: Sequence[Note]) -> list[Event]:
    """The conversation after the newest note, if it holds a request or a call to one of the agent's tools."""
    if not notes:
        return []
    written = max(note.at for note in notes)
    later = [event for event in path if event.seq > written and event.tag is Tag.PLAIN]
    return later if any(event.is_agents_call or typed(event) for event in later) else []


def _size(handover: Handover) -> int:
    """A large anchor stays a little under its limit, and makes way for long requests that are kept beside it."""
    limit = handover.max_chars
    kept = sum(len(event.block.text) for event in handover.path if event.seq in handover.kept)
    return max(min(limit * 11 // 12, limit * 13 // 12 - kept), limit // 2, min(limit, _TERSE_BELOW))


def _room_for(digest: Digest, handover: Handover, most: int) -> int:
    """A digest is much shorter than what it replaces, and for fifty windows no longer than for the busiest two."""
    characters = sum(len(event.block.text) for event in (*digest.gone[-_ENOUGH:], *digest.summaries))
    most = min(most, 500 + characters // 3)
    windows = Counter([event.window for event in digest.gone])
    busiest = dict(windows.most_common(2))
    if len(windows) <= 2 or most <= _LEAST_DIGEST or sum(busiest.values()) > _ENOUGH:
        return most
    path = [event for event in handover.path if event.window in busiest]
    yardstick = len(Digest(path, handover.cut, handover.kept, Quoter()).write(handover.tasks, most))
    return max(yardstick * 49 // 50, _LEAST_DIGEST)  # a little less, as the lines around it have longer numbers


def _header(handover: Handover) -> str:
    opened = f"{HEADER}{handover.number} opened."
    if handover.max_chars < _TERSE_BELOW:
        return opened
    return f"{opened} Earlier events are archived in full. This record of them quotes the past; [n] is an event's seq."


def _task(digest: Digest, quote: Quoter, width: int) -> str:
    """The newest request that says what to do, and the first, which often says what it is all for."""
    if not digest.turns:
        return "none stated."
    first = next((turn for turn in digest.turns if turn.is_task), digest.turns[0])
    newest = next((turn for turn in reversed(digest.turns) if turn.is_task), first)
    task = f"[{newest.request.seq}] {quote.line(newest.text, width)}"
    if newest.text != first.text and width >= 100:
        task += f" (the session began with [{first.request.seq}] {quote.line(first.text, width // 2)})"
    return task


def _last_action(path: Sequence[Event], digest: Digest, quote: Quoter, width: int) -> str:
    reply = next(filter(is_reply, reversed(path)), None)
    if not digest.actions:
        return f"[{reply.seq}] you said: {quote.ending(prose(reply), width)}" if reply else "none yet."
    action = digest.actions[0]
    outcome = "no result yet" if action.result is None else "failed" if action.failed else "done"
    line = f"[{action.call.seq}] {digest.describe(action, min(width, 160))} ({outcome})"
    if reply and reply.seq > (action.result or action.call).seq and width >= 100:
        # A reply ends with what comes next, or with what it asks of the user.
        line += f"; then you said [{reply.seq}] {quote.ending(prose(reply), width * 2 // 3)}"
    return line


def _staleness(handover: Handover, quote: Quoter) -> str:
    if not (later := work_since_notes(handover.path, handover.notes)):
        return ""
    written = datetime.fromtimestamp(max(note.time for note in handover.notes), UTC)
    warning = f"⚠️ STALE: {len(later)} events followed your notes of {written:%Y-%m-%d %H:%M}Z"
    calls = [
        f"{quote.line(call.block.name, handover.max_chars // 30)} {datetime.fromtimestamp(call.time, UTC):%H:%M}Z"
        for call in [event for event in later if event.is_agents_call][-3:]
    ]
    advice = "" if handover.max_chars < _TERSE_BELOW else " Check the notes against the facts below."
    return f"{warning} (last tools: {', '.join(calls)}).{advice}" if calls else f"{warning}.{advice}"


def _from_the_user(handover: Handover, quote: Quoter, room: int) -> str:
    """Quote what a person set down for every window, or for this one."""
    texts = [(f"Pin {number}", pin) for number, pin in enumerate(handover.pins, 1)]
    texts += [(f"The user's lines in “{quote.line(note.name, 40)}”", note.text) for note in handover.user_notes]
    texts += [("The user asks you to keep in mind", handover.focus)] if handover.focus else []
    return "".join(f"\n\n{title}: {quote.paragraphs(text, room // len(texts))}" for title, text in texts)


def _notes(handover: Handover, quote: Quoter, room: int) -> str:
    """The newest notes, in the order written. Short ones stay whole and long ones share what is left."""
    newest = sorted(handover.notes, key=lambda note: note.at, reverse=True)
    shown = newest[: min(max(room // 200, 1), _MOST_NOTES)]
    others = ", ".join(note.name for note in newest[len(shown) :])
    rest = f"\n\nOlder notes: {quote.line(others, room // 8)}" if others and room >= 200 else ""
    room -= len(rest)
    written = []
    for done, note in enumerate(sorted(shown, key=lambda note: len(note.text))):
        share, title = room // (len(shown) - done), f"\n\nYour note “{quote.line(note.name, 40)}”"
        if len(note.text) + len(title) + 2 > share > 150 and handover.notes_tool:
            title += f" (shortened; {handover.notes_tool} has all of it)"
        if share > len(title) + 10:
            text = f"{title}:\n{quote.paragraphs(note.text, share - len(title) - 2)}"
            written.append((note.at, text))
            room -= len(text)
    return "".join(text for _, text in sorted(written)) + rest


def _recall(handover: Handover) -> str:
    tool = handover.history_tool
    if not tool:
        return ""
    if handover.max_chars < _TERSE_BELOW:
        return f"\n\nRecall: {tool} reads any [seq]."
    return (
        f"\n\nRecall: {tool} has every event verbatim (op=read with a seq, or op=search with a query). "
        "Look there before you guess, redo work or ask the user again."
    )
