"""The text that opens a window: where the work stands, the notes, the digest, and how to recall."""

from itertools import islice

from engine.context.anchor import notes
from engine.context.anchor.digest import write_digest
from engine.context.anchor.input import Anchor, AnchorInput
from engine.context.anchor.record import Record
from engine.context.anchor.task import last_action, task
from engine.context.events import ANCHOR_HEADER

_USERS_SHARE = 0.6  # of the room: for a person's words to this window
_NOTES_SHARE = 0.45  # of the rest, if the model's notes and the digest both want more
_MIN_DIGEST = 900  # characters that a digest may have, however little it replaces
_ENOUGH = 2000  # events that are worth a full digest, however short each is


def write_anchor(given: AnchorInput) -> Anchor:
    """Brief a model that is about to lose sight of everything before the cut."""
    record, size = Record(given), _size(given)
    quote, width = record.quote, min(size // 10, 300)
    lines = (
        _header(given),
        f"Task: {task(record, width)}",
        f"Last action: {last_action(record, width)}",
        notes.staleness(given, quote),
    )
    top, bottom = "\n".join(filter(None, lines)), _recall(given)
    room = size - len(top) - len(bottom)
    pinned = notes.from_the_user(given, quote, int(room * _USERS_SHARE))
    room -= len(pinned)
    reserved = min(sum(len(note.text) + 100 for note in given.notes), int(room * _NOTES_SHARE))
    digest = write_digest(record, min(room - reserved, _worth(record)))
    noted = notes.from_the_model(given, quote, room - len(digest))
    text = (top + pinned + noted + digest + bottom)[: given.max_chars]
    return Anchor(text, quote.redactions_in(text))


def _size(given: AnchorInput) -> int:
    """Make some way for long requests that are kept beside the anchor."""
    kept = sum(len(event.block.text) for event in given.path if event.seq in given.kept)
    return given.max_chars - (0 if given.is_terse else min(kept, given.max_chars // 4))


def _worth(record: Record) -> int:
    """Limit a digest to a third of what it replaces, and more by what the user wrote, which it should quote whole."""
    given = record.given
    if given.session:  # it replaces nothing
        return given.max_chars
    gone = (event for event in reversed(given.path) if given.leaves(event) and not event.is_ours)
    replaced = sum(len(event.block.text) for event in islice(gone, _ENOUGH))
    asked = sum(len(said.text) for said in record.conversation.requests if given.leaves(said.event))
    return _MIN_DIGEST + replaced // 3 + min(asked, replaced // 3) + len(given.inherited) // 2


def _header(given: AnchorInput) -> str:
    opened = f"{ANCHOR_HEADER}{given.number} opened."
    if given.is_terse:
        return opened
    past = "Earlier events are archived in full. This briefing quotes them"
    if given.session:
        past = "You take over from an earlier session, maybe in another agent with other tools. This briefing quotes it"
    return (
        f"{opened} {past}: [n] is an event's seq, "
        "… marks a gap, ↵ a line break in a command, and > text from a tool or a file. Much is left out."
    )


def _recall(given: AnchorInput) -> str:
    tool = given.history_tool
    if not tool:
        return ""
    if given.session:
        return f'\n\nRecall: {tool} with session="{given.session}" searches that session, and reads any [seq] of it.'
    if given.is_terse:
        return f"\n\nRecall: {tool} reads any [seq]."
    return (
        f"\n\nRecall: {tool} has every event verbatim (op=read with a seq, or op=search with a query). "
        "Look there before you guess, redo work or ask the user again."
    )
