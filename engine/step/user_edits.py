"""Telling the model what a person has pinned or written in its notes, at its next step."""

from collections.abc import Mapping, Sequence

from engine.context.events import Block, Kind, Label, Role, Tag, Window
from engine.context.notes import NoteHistory, histories
from engine.step.state import StepState, View
from engine.tools import specs
from engine.wire.arranging import takes_reminder

TOPIC = "user:"
MARK = "[smart-compact notice]"


def tell(state: StepState, view: View) -> View:
    """Append a notice, unless this window shows the newest of what a person wrote. Like a reminder, it then stays."""
    session, topics = state.tree.session, view.rendering.total.topics
    revision = session.pin_changes + sum(not version.by_model for version in state.tree.index.notes)
    topic = f"{TOPIC}{revision}"
    if not revision or topic in topics or not takes_reminder(state.incoming.request.protocol, state.path):
        return view
    told = any(earlier.startswith(TOPIC) for earlier in topics)
    parts = [
        *_of_pins(session.pins, session.former_pins, view.window, told=told),
        *_of_notes(histories(state.tree.index.notes), view, told=told),
    ]
    if not parts:
        return view
    state.append(Block(Role.USER, Kind.TEXT, f"{MARK} " + "\n\n".join(parts)), Label(Tag.REMINDER, topic))
    return state.render()


def _of_pins(pins: Sequence[str], former: Sequence[str], window: Window, *, told: bool) -> list[str]:
    """State the pins, if the anchor lacks one word for word, or the model may believe in one that is gone."""
    outdated = any(told or text in window.anchor for text in former if text not in pins)
    if not outdated and all(text in window.anchor for text in pins):
        return []
    if not pins:
        return ["The user has removed all pins. They no longer apply."]
    others = ", and no other pin does" if outdated else ""
    numbered = (f"{number}. {text}" for number, text in enumerate(pins, 1))
    return ["\n".join([f"The user has pinned the following. It applies from now on{others}:", *numbered])]


def _of_notes(notes: Mapping[str, NoteHistory], view: View, *, told: bool) -> list[str]:
    """Name the notes that a person edited in this window, and quote their lines unless the anchor does."""
    window, tool, parts = view.window, view.injected.name_of(specs.NOTES), []
    edits = {name: [v for v in history.versions if not v.by_model] for name, history in notes.items()}
    edited = [name for name in notes if edits[name]]
    for name in edited:
        lines, last = notes[name].user_lines(), edits[name][-1]
        unseen = any(line.strip() not in window.anchor for line in lines)
        if not (told or unseen or last.at >= window.at):
            continue
        whole = f" {tool} has the whole note as it is now." if tool else ""
        text, room = "\n".join(lines), view.budget.anchor_chars // (2 * len(edited))
        theirs = (
            f" These lines are the user's, and stay whatever you write:\n{text[:room]}{' […]' * (len(text) > room)}"
        )
        parts.append(f"The user has edited the note “{name}”.{whole}{theirs if lines else ' No line is theirs now.'}")
    return parts
