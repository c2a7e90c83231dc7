"""The notes that an anchor carries, and whether work has overtaken the notes."""

from collections.abc import Sequence
from datetime import UTC, datetime
from itertools import islice

from engine.context.anchor.abridging import as_request
from engine.context.anchor.input import AnchorInput
from engine.context.anchor.quoting import Quoter
from engine.context.anchor.room import INDENT, Part, Quotation, fit
from engine.context.events import Event, Note

_MAX_NOTES = 12


def work_since_notes(path: Sequence[Event], notes: Sequence[Note]) -> list[Event]:
    """Return the conversation after the newest note, if it holds a request or a call to one of the agent's tools."""
    if not notes:
        return []
    written = max(note.at for note in notes)
    later = [event for event in path if event.seq > written and not event.tag and not event.block.is_our_tool]
    return later if any(event.is_agents_call or event.is_user_message for event in later) else []


def staleness(given: AnchorInput, quote: Quoter) -> str:
    """Warn that work followed the notes, or say that there are none."""
    if not given.notes:
        return "Notes: none written."
    if not (later := work_since_notes(given.path, given.notes)):
        return ""
    written = datetime.fromtimestamp(max(note.time for note in given.notes), UTC)
    warning = f"⚠️ STALE: {len(later)} events followed your notes of {written:%Y-%m-%d %H:%M}Z"
    calls = [
        f"{quote.line(call.block.name, given.max_chars // 30)} {datetime.fromtimestamp(call.time, UTC):%H:%M}Z"
        for call in [*islice((event for event in reversed(later) if event.is_agents_call), 3)][::-1]
    ]
    advice = "" if given.is_terse else " Check the notes against the facts below."
    return f"{warning} (last tools: {', '.join(calls)}).{advice}" if calls else f"{warning}.{advice}"


def from_the_user(given: AnchorInput, quote: Quoter, room: int) -> str:
    """Quote what a person asked this window to keep in mind, and what they wrote in the notes of a hand-over."""
    texts = [(f"The user's lines in “{quote.line(n.name, 40)}”", "\n".join(n.user_lines)) for n in given.user_notes]
    texts += [("The user asks you to keep in mind", given.focus)] if given.focus else []
    quotations = [Quotation(n, f"\n{title}: ", text, 1, 40, room, as_request) for n, (title, text) in enumerate(texts)]
    return _written(quotations, quote, room)


def from_the_model(given: AnchorInput, quote: Quoter, room: int) -> str:
    """Quote the newest notes, in the order written. Short ones stay whole and long ones share what is left."""
    newest = sorted(given.notes, key=lambda note: note.at, reverse=True)
    shown = newest[: min(max(room // 200, 1), _MAX_NOTES)]
    is_shortened = sum(len(note.text) + 60 for note in shown) > room > 300 and given.notes_tool
    quotations = []
    for note in shown:
        hint = f" (shortened; {given.notes_tool} has all of it)" * bool(
            is_shortened and len(note.text) > room // len(shown)
        )
        lead = f"\nYour note “{quote.line(note.name, 40)}”{hint}:\n{INDENT}"
        quotations.append(Quotation(note.at, lead, note.text, 1, 30, room, margin=INDENT))
    if others := ", ".join(note.name for note in newest[len(shown) :]):
        quotations.append(Quotation(newest[0].at + 1, "\nOlder notes: ", others, 0.2, 30, room // 8))
    return _written(quotations, quote, room)


def _written(quotations: Sequence[Quotation], quote: Quoter, room: int) -> str:
    part = Part("", 1, quotations)
    return "".join(f"\n{text}" for _, text in sorted(fit([part], max(room, 0), quote)[part]))
