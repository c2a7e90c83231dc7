"""What the model is told about its budget: each tier and `grace`, once in a window."""

from collections.abc import Collection

from engine.context.budget import Budget

GRACE = "grace"
REMINDER_MARK, NOTICE_MARK = "[smart-compact reminder]", "[smart-compact notice]"


def is_about_budget(topic: str) -> bool:
    return topic == GRACE or topic.endswith("%")


def due(budget: Budget, used: int, given: Collection[str]) -> str | None:
    """Return the topic of the reminder to give now, if any. A step that passes several tiers gets the highest alone."""
    tiers = sorted(budget.options.rollover.reminder_tiers, reverse=True)
    for topic, start in [(GRACE, budget.grace), *((f"{tier:.0%}", tier * budget.size) for tier in tiers)]:
        if topic in given:
            return None
        if used >= start:
            return topic
    return None


def wording(topic: str, budget: Budget, used: int, notes_tool: str) -> str:
    if topic == GRACE:
        return (
            f"{REMINDER_MARK} This context window is nearly full, and rolls over in about "
            f"{max(0, budget.forced - used)} tokens. Save what you need to carry on with {notes_tool} now: "
            "the goal, decisions, progress and next steps. Then continue your work."
        )
    return (
        f"{REMINDER_MARK} This context window is over {topic} full ({used} of {budget.size} tokens). "
        f"Keep {notes_tool} current as you work. This needs no answer."
    )
