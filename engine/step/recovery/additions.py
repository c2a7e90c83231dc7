"""Remedies that send less of Turnleaf's own, down to what the agent sent (law 7)."""

from msgspec.structs import replace

from engine.context.adjustments import Adjustments
from engine.context.budget import Source
from engine.context.events import Tag
from engine.context.memory import is_memory
from engine.step.recovery.refused import Refused


def without_reminders(refused: Refused) -> Adjustments | None:
    has_reminder = any(event.tag is Tag.REMINDER and not is_memory(event.topic) for event in refused.sent.shown)
    return refused.tried.inferring(refuses_reminders=True) if has_reminder else None


def without_briefing(refused: Refused) -> Adjustments | None:
    is_briefed = refused.sent.injected.tools and not refused.state.traits.refuses_briefing
    return refused.tried.inferring(refuses_briefing=True) if is_briefed else None


def without_tools(refused: Refused) -> Adjustments | None:
    """Leave out Turnleaf's tools, and with them the briefing, the reminders and their earlier calls."""
    if not refused.sent.injected.tools:
        return None
    if refused.state.brought_tools:
        return refused.tried.inferring(refuses_added_tools=True)
    return (refused.tried.stating if refused.error.refuses_tools else refused.tried.inferring)(refuses_tools=True)


def without_any(refused: Refused) -> Adjustments | None:
    return without_tools(refused) or without_reminders(refused)


def as_it_came(refused: Refused) -> Adjustments | None:
    """Send the agent's own request, if that fits the budget."""
    return _agents_own(refused) if refused.state.fits_as_it_came(refused.sent.budget) else None


def without_our_weight(refused: Refused) -> Adjustments | None:
    """Send the agent's own request, if it is only what Turnleaf adds that does not fit the window."""
    budget = refused.sent.budget
    is_too_large = budget.source is not Source.ASSUMED and refused.sent.used_tokens > budget.window
    return _agents_own(refused) if is_too_large and refused.state.fits_as_it_came(budget.uncapped()) else None


def back_to_windows(refused: Refused) -> Adjustments | None:
    """Stop sending the history as it comes, since it has outgrown the model."""
    return replace(refused.tried, as_it_came=False).inferring(refused_window=0) if refused.tried.as_it_came else None


def _agents_own(refused: Refused) -> Adjustments | None:
    state, sent = refused.state, refused.sent
    is_unchanged = not sent.injected.tools and sent.rendering.messages == state.incoming.request.messages
    if refused.tried.as_it_came or is_unchanged:
        return None
    return replace(refused.tried, as_it_came=True).inferring(refused_window=sent.window.number)
