"""The text that opens a window, computed from the events that it replaces."""

from engine.context.anchor.input import Anchor, AnchorInput
from engine.context.anchor.notes import work_since_notes
from engine.context.anchor.writing import write_anchor

__all__ = ["Anchor", "AnchorInput", "work_since_notes", "write_anchor"]
