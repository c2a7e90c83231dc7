"""The rescue ladder: the cheapest change that brings a request under its target."""

from engine.context.ladder.descent import Progress, after_overflow, descend, leave_history_out, on_request, output_room
from engine.context.ladder.results import Attempt, LadderResult, Reason, Rung
from engine.context.ladder.rungs import without_old_images
from engine.context.ladder.targets import Target, target_for_window

__all__ = [
    "Attempt",
    "LadderResult",
    "Progress",
    "Reason",
    "Rung",
    "Target",
    "after_overflow",
    "descend",
    "leave_history_out",
    "on_request",
    "output_room",
    "target_for_window",
    "without_old_images",
]
