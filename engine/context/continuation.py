"""The anchor with which one session hands its work over to another."""

from collections.abc import Mapping

from engine.context.anchor import Anchor, AnchorInput, write_anchor
from engine.context.events import Window
from engine.context.notes import by_the_model
from engine.context.snapshot import Snapshot


def inherited_anchor(source: Snapshot, heir: Snapshot, name: str) -> Anchor:
    """Write the anchor of all of the session `name`, to the size of its heir's window and for its heir's tools."""
    given = AnchorInput(
        number=heir.next_number,
        path=source.lineage,
        cut=source.at + 1,
        kept=(),
        notes=by_the_model(source.notes),
        user_notes=[note for note in source.notes if note.user_lines],
        tasks=source.tasks,
        wordings=source.wordings,
        is_subagent=source.is_subagent,
        max_chars=heir.budget.anchor_chars,
        history_tool=heir.history_tool,
        notes_tool="",  # the heir's notes are its own
        session=name,
        inherited=source.inherited,
    )
    return write_anchor(given)


def inherited_by(window: Window, windows: Mapping[int, Window]) -> str:
    """Find the anchor that a session was handed on the way to a window: the only kind that comes with no cut."""
    while window.cut and (before := windows.get(window.previous)) and before.number < window.number:
        window = before
    return "" if window.cut else window.anchor
