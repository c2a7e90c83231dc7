"""What the person has to be told in a reply, where no plugin can show it."""

from itertools import takewhile

from django.utils.translation import gettext as _

from engine.context.events import Event, Kind, Window
from engine.operations import receipts
from engine.step.state import StepState
from engine.tools.notes import SAVED_TO_PROJECT


def due(state: StepState, window: Window) -> str:
    """Return the line for the next reply that has text, or none."""
    return " ".join(filter(None, (_of_cut(state, window) if window.excerpts else "", _of_project_write(state))))


def _of_project_write(state: StepState) -> str:
    if state.tree.session.plugin or not state.tree.session.project:
        return ""
    since = takewhile(lambda event: not _is_said(event) and not event.is_user_message, reversed(state.path))
    wrote = any(event.is_ours and event.block.text.startswith(SAVED_TO_PROJECT) for event in since)
    return receipts.project_written() if wrote else ""


def _of_cut(state: StepState, window: Window) -> str:
    """Say that the model does not get all of a request (law 5), until a reply with text has carried that."""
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
