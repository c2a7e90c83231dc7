"""The meter on a session's row: the figures that the engine acts on and the dashboard shows."""

from engine.archive.models import Session
from engine.context.budget import Budget, Usage, scale_of, used_tokens, was_truncated
from engine.context.cut import Snapshot, tokens_of
from engine.context.events import Kind, Window


def own_tokens(session: Session) -> int:
    return session.system_tokens + session.tools_tokens + session.message_tokens + session.result_tokens


def enter(session: Session, window: Window) -> None:
    """A report on one window says nothing of another."""
    if session.window_no != window.number:
        session.window_no, session.reported_tokens, session.spare_tokens = window.number, 0, 0


def read(session: Session, budget: Budget) -> None:
    session.used_tokens = used_tokens(own_tokens(session), session.scale, session.reported_tokens, session.reported_own)
    session.window_tokens, session.window_source = budget.window, budget.source.value
    session.band = budget.band(session.used_tokens).value


def measure(session: Session, snapshot: Snapshot, window: Window) -> None:
    """Set the meter for a window, without a request."""
    shown = snapshot.visible(window)
    enter(session, window)
    session.result_tokens = tokens_of(event for event in shown if event.block.kind is Kind.RESULT)
    session.message_tokens = tokens_of(shown) - session.result_tokens
    read(session, snapshot.budget)


def calibrate(session: Session, usage: Usage, sent: int) -> None:
    """Take the provider's word on a request that Turnleaf counted as `sent`. The caller adds the reply's own count."""
    session.truncated = was_truncated(usage.input, sent, session.scale)
    if session.truncated:
        session.reported_tokens = 0
    else:
        session.scale = scale_of(usage.input, sent)
        session.reported_tokens, session.reported_own = usage.input + usage.output, sent
