"""Learning a model's limits from the requests that its provider refuses and takes."""

import time
from itertools import accumulate

from django.db import DatabaseError
from django.db.models import Max

from engine.archive import incidents
from engine.archive.models import Session, UsageRecord
from engine.archive.sessions import stored_model
from engine.context.budget import MAX_JUMP, Usage, is_inflated
from engine.context.errors import Ceiling, ErrorKind, ProviderError
from engine.context.sizes import LAPSE_SECONDS, bound_between
from engine.operations import meter
from engine.step.state import StepState, View


def learn_stated(state: StepState, error: ProviderError, output_limit: int) -> None:
    """Remember the window that an overflow states, and take its count of the request."""
    facts = {"window_tokens": error.window_tokens, "counts_output": error.counts_output}
    if news := {name: value for name, value in facts.items() if value and value != getattr(state.traits, name)}:
        state.learn(**news)
    view, window = state.render(), error.window_tokens or 0
    # Where the error gives a window alone, the request takes at least what the reply leaves of it.
    least = window - output_limit * error.counts_output if error.kind is ErrorKind.OVERFLOW else 0
    if size := error.request_tokens or (least if least > view.used_tokens else 0):
        _take_count(state, view, size)


def suppose_ceiling(state: StepState, ceiling: Ceiling, output_limit: int) -> ProviderError:
    """Try an account's ceiling as a budget, and return the overflow that it amounts to for this request."""
    view = state.render()
    counts_output = ceiling.requested - view.used_tokens > output_limit / 2 > 0 and ceiling.requested > output_limit
    size = ceiling.requested - output_limit * counts_output
    state.suppose(
        ceiling_tokens=ceiling.limit,
        ceiling_counts_output=counts_output,
        ceiling_until=int(time.time()) + LAPSE_SECONDS,
    )
    _take_count(state, view, size)
    kind = ErrorKind.OUTPUT_RESERVE if size < ceiling.limit else ErrorKind.OVERFLOW
    return ProviderError(kind, size, ceiling.limit, counts_output, ceiling)


def take_usage(state: StepState, sent: View, usage: Usage | None, replied: int) -> None:
    """Set the meter by the provider's count of a request that it took, if that can be true, and learn from its size."""
    session, taken = state.tree.session, sent.used_tokens
    if usage and _is_credible(session, sent, context := usage.last_round or usage):
        meter.record_usage(session, context, sent.own_tokens, replied)
        taken = context.input
    _bound_window(state, taken)


def _is_credible(session: Session, sent: View, usage: Usage) -> bool:
    if usage.input > max(sent.budget.window, sent.used_tokens * MAX_JUMP) and not sent.budget.source.is_guess:
        return False
    if not is_inflated(usage.input, sent.own_tokens, session.reported_tokens, session.reported_own):
        return True
    # An attachment may count for far more than Turnleaf can tell.
    unreported, events = sent.own_tokens - session.reported_own * bool(session.reported_tokens), sent.rendering.events
    sizes = accumulate((event.tokens for event in reversed(events)), initial=0)
    return any(e.block.media_tokens for e, size in zip(reversed(events), sizes, strict=False) if size < unreported)


def _bound_window(state: StepState, taken: int) -> None:
    """Bound the window by a request of so many tokens that was taken, and by one that was refused without a number."""
    traits, now = state.traits, int(time.time())
    if refused := round(state.refused_tokens * state.tree.session.scale):
        state.refused_tokens = 0
        if (largest := max(taken, _largest_taken(state, now - LAPSE_SECONDS))) < refused:  # or it was a passing fault
            bound = bound_between(largest, refused)
            state.learn(bound_tokens=bound, bound_refused=refused, bound_until=now + LAPSE_SECONDS)
    elif traits.bound_until > now and taken > traits.bound_tokens > 0:
        state.learn(bound_tokens=taken if taken < traits.bound_refused else 0)


def _take_count(state: StepState, view: View, size: int) -> None:
    is_live = state.is_main and state.tried_window is None
    meter.record_refused_size(state.tree.session, size, view.own_tokens, is_main=is_live)


def _largest_taken(state: StepState, since: int) -> int:
    incoming = state.incoming
    usage_records = UsageRecord.objects.filter(
        session__upstream=incoming.upstream, session__model=stored_model(incoming.request.model), time__gt=since
    )
    try:
        return usage_records.aggregate(largest=Max("input"))["largest"] or 0
    except DatabaseError as error:
        incidents.fault("Reading the archive", error, state.tree.session)
        return 0
