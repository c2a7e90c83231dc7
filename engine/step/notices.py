"""What the person has to be told in a reply: that the model did not get all of their request (law 5)."""

from itertools import takewhile

from django.utils.translation import gettext as _

from engine.context.events import Event, Kind, Window
from engine.step.state import StepState


def cut_notice(state: StepState, window: Window) -> str:
    """Return the line about a request that this window cuts, until a reply with text has carried it. Else empty."""
    events = state.tree.events
    cuts = [(events[seq], chars) for seq, chars in window.excerpts if events[seq].is_user_message]
    if not cuts or not state.is_main:
        return ""
    seq = max(event.seq for event, _chars in cuts)
    while (earlier := state.tree.windows.get(window.previous)) and seq in dict(earlier.excerpts):
        window = earlier
    if any(map(_is_said, takewhile(lambda event: event.seq > window.at, reversed(state.path)))):
        return ""
    cuts = [(event, chars) for event, chars in cuts if event.seq not in dict(earlier.excerpts if earlier else ())]
    whole = sum(len(event.block.text) for event, _chars in cuts)
    kept = sum(min(len(event.block.text), 2 * chars) for event, chars in cuts)
    if kept == whole:
        return _("your message was too large for the model, so an attachment was left out of it.")
    return _(
        "your message was too long for the model, which got its start and its end: %(kept)s of %(whole)s characters. "
        "The rest is archived, and the model can look it up."
    ) % {"kept": f"{kept:,}", "whole": f"{whole:,}"}


def _is_said(event: Event) -> bool:
    return event.is_reply and event.block.kind is Kind.TEXT and bool(event.block.text)
