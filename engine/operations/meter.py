"""The meter on a session's row: the figures that the engine acts on and the dashboard shows. Only this writes them."""

from collections.abc import Sequence

from engine.archive.models import Session
from engine.context import budget as rules
from engine.context.budget import Budget, Cap, Source, Usage
from engine.context.events import Event, Kind, Window
from engine.context.options import Options
from engine.context.snapshot import Snapshot
from engine.context.tokens import tokens_of
from engine.wire.prompt import Prompt
from engine.wire.render import Rendering

SHORT_REPLY_TOKENS = 100  # two counts of such a reply may differ by any factor


def own_tokens(session: Session) -> int:
    """Return the size of the live window by Turnleaf's own count."""
    return session.system_tokens + session.tools_tokens + session.message_tokens + session.result_tokens


def last_budget(session: Session, options: Options) -> Budget:
    """Return the sizes that the meter was last set by."""
    window, source = session.window_tokens or options.rescue.window_fallback, session.window_source or Source.ASSUMED
    return Budget(window, Source(source), options, session.scale, session.cap_tokens, Cap(session.cap_source))


def used_tokens(session: Session, window: Window, own: int) -> int:
    """Work out what the provider would count for a request of the main conversation."""
    reported = session.reported_tokens if session.window_no == window.number else 0
    return rules.used_tokens(own, session.scale, reported, session.reported_own)


def enter_window(session: Session, number: int) -> None:
    """Make a window the live one. The provider's report on another says nothing of it."""
    if session.window_no != number:
        session.window_no, session.reported_tokens, session.spare_tokens = number, 0, 0


def record_request(session: Session, prompt: Prompt, rendering: Rendering, budget: Budget) -> None:
    """Set the meter by a request as it goes upstream."""
    enter_window(session, rendering.key.window.number)
    record_prompt(session, prompt.system_tokens, prompt.tools_tokens)
    session.message_tokens, session.result_tokens = rendering.total.message_tokens, rendering.total.result_tokens
    session.spare_tokens = rendering.spare_tokens
    update_totals(session, budget)


def record_window(session: Session, snapshot: Snapshot, window: Window) -> None:
    """Set the meter for a window, without a request."""
    record_shown(session, snapshot.visible(window), window.number, snapshot.budget)


def record_shown(session: Session, shown: Sequence[Event], window_no: int, budget: Budget) -> None:
    """Set the meter by the events that a window shows."""
    enter_window(session, window_no)
    session.result_tokens = tokens_of(event for event in shown if event.block.kind is Kind.RESULT)
    session.message_tokens = tokens_of(shown) - session.result_tokens
    update_totals(session, budget)


def record_prompt(session: Session, system_tokens: int, tools_tokens: int) -> None:
    session.system_tokens, session.tools_tokens = system_tokens, tools_tokens


def record_usage(
    session: Session, usage: Usage, sent: int, replied: int, *, is_cut: bool = False, is_edited: bool = False
) -> None:
    """Take the provider's count of a request and its reply, which Turnleaf counted as `sent` and `replied`.

    The count of a prompt that the provider cut is of no use. That of one which it says that it has edited is true, but
    says nothing of how it counts.
    """
    session.truncated = is_cut
    if is_cut:
        forget_report(session)
    else:
        session.scale = session.scale if is_edited else rules.scale_of(usage.input, sent)
        # An output far below the reply's size is not believed, and the reply then counts among what came since.
        is_too_low = replied > SHORT_REPLY_TOKENS and 2 * usage.output < replied * session.scale
        output, counted = (0, 0) if is_too_low else (usage.output, replied)
        session.reported_tokens, session.reported_own = usage.input + output, sent + counted


def record_refused_size(session: Session, size: int, sent: int, *, is_main: bool) -> None:
    """Take the size that an error states for a request that Turnleaf counted as `sent`."""
    session.scale = rules.scale_of(size, sent)
    if is_main:
        session.reported_tokens, session.reported_own = size, sent


def forget_report(session: Session) -> None:
    session.reported_tokens = 0


def start_at_scale(session: Session, scale: float = 1.0) -> None:
    """Start counting anew, as for another model or a fork."""
    session.scale, session.reported_tokens = scale, 0


def update_totals(session: Session, budget: Budget) -> None:
    """Work out the used tokens and the band from the meter's parts."""
    session.used_tokens = rules.used_tokens(
        own_tokens(session), session.scale, session.reported_tokens, session.reported_own
    )
    session.window_tokens, session.window_source = budget.window, budget.source.value
    session.cap_tokens, session.cap_source = budget.cap, budget.cap_source.value
    session.band = budget.band(session.used_tokens).value
