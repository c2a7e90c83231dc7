"""Learning how much a model reads: from its server's own list, from its counts, and from refusals that give no size."""

import time
from itertools import accumulate

from django.db import DatabaseError
from django.db.models import Max
from msgspec.structs import replace

from engine.archive import incidents
from engine.archive.models import Session, UsageRecord
from engine.context.budget import MAX_JUMP, Source, Usage, is_inflated, was_truncated
from engine.context.catalogue import listed_limit
from engine.context.errors import ErrorKind, ProviderError
from engine.context.events import Kind
from engine.context.sizes import bound_between
from engine.context.tokens import tokens_of
from engine.context.traits import INFERRED_SECONDS, SIZE_SECONDS, STATED_SECONDS
from engine.operations import meter
from engine.step.lessons import learn
from engine.step.state import StepState, View
from engine.wire.protocol import Reply

MIN_WINDOW = 1800  # no server is set to read less, so a smaller count has another cause
MIN_GROWTH = 300  # tokens, by which a prompt cannot grow unnoticed


def take_listing(state: StepState) -> None:
    """Remember the size at which the server says that it runs the model. It replaces all that was learned before."""
    listing, model = state.incoming.listing, state.incoming.request.model
    if not (listing and (size := listing.size_of(model))):
        return
    if not listing.is_local:  # a hosted provider's figure includes the reply
        size = min(size, listed_limit(model) or size)
    if size != state.known.served_tokens:
        outdated = {name: 0 for name in ("window_tokens", "bound_tokens") if getattr(state.known, name)}
        learn(state, outdated | {"served_tokens": size}, STATED_SECONDS)


def take_overflow(state: StepState, sent: View, error: ProviderError, output_limit: int) -> None:
    """Remember the window that an overflow states for every request, and take its count of this one."""
    if not error.ceiling and not error.condition:
        facts = {"window_tokens": error.window_tokens, "counts_output": error.counts_output}
        learn(state, {name: value for name, value in facts.items() if value}, STATED_SECONDS)
    # Where the error gives a window alone, the request takes at least what the reply leaves of it.
    least = (error.window_tokens or 0) - output_limit * error.counts_output if error.kind is ErrorKind.OVERFLOW else 0
    if size := error.request_tokens or (least if least > sent.used_tokens else 0):
        is_live = state.is_main and state.adjustments.window is None
        meter.record_refused_size(state.tree.session, size, sent.own_tokens, is_main=is_live)


def take_usage(state: StepState, sent: View, reply: Reply, replied: int) -> None:
    """Set the meter by the provider's count of a request that it took, if that can be true, and learn from its size."""
    session, taken, usage = state.tree.session, sent.used_tokens, reply.usage
    if usage and _is_credible(session, sent, usage := usage.last_round or usage):
        is_short = was_truncated(usage.input, sent.own_tokens, session.scale)
        is_edited = reply.cleared or (is_short and any(e.block.is_compaction for e in sent.rendering.events))
        is_cut = not is_edited and (is_short or _has_stopped_growing(state, sent, usage))
        meter.record_usage(session, usage, sent.own_tokens, replied, is_cut=is_cut, is_edited=is_edited)
        if is_cut or (reply.ran_out and reply.stopped_early(state.incoming.request.output_limit)):
            _bound_by_count(state, sent, usage.input + usage.output * reply.ran_out)
            return
        taken = usage.input
    _bound_by_refusal(state, taken)


def by_its_size(state: StepState, error: ProviderError) -> ProviderError:
    """Take a local server's 500 for an overflow, if it has never taken a request so large.

    Such a server may cut the prompt, and then fail on what its chat template misses.
    """
    if error.status != 500 or error.is_about_size or error.defects or not state.incoming.is_nearby:
        return error
    sent = state.render()
    fits = sent.budget.forced if _is_known(sent) else max(MIN_WINDOW, largest_taken(state))
    return replace(error, kind=ErrorKind.OVERFLOW, is_presumed=True) if sent.used_tokens > fits else error


def largest_taken(state: StepState) -> int:
    """Find the largest request that the provider has lately counted for this model and account."""
    sessions = Session.objects.filter(**state.model_key._asdict())
    recent = UsageRecord.objects.filter(session__in=sessions, time__gt=time.time() - SIZE_SECONDS)
    try:
        return recent.aggregate(largest=Max("input"))["largest"] or 0
    except DatabaseError as error:
        incidents.fault("Reading the archive", error, state.tree.session)
        return 0


def _is_known(sent: View) -> bool:
    """Whether the window is this server's own. The catalogue knows only what the model could be run at."""
    return sent.budget.source in (Source.CONFIGURED, Source.STATED, Source.SERVED)


def _is_credible(session: Session, sent: View, usage: Usage) -> bool:
    if usage.input > max(sent.budget.window, sent.used_tokens * MAX_JUMP) and not sent.budget.source.is_guess:
        return False
    if not is_inflated(usage.input, sent.own_tokens, session.reported_tokens, session.reported_own):
        return True
    # An attachment may count for far more than Turnleaf can tell.
    unreported, events = sent.own_tokens - session.reported_own * bool(session.reported_tokens), sent.rendering.events
    sizes = accumulate((event.tokens for event in reversed(events)), initial=0)
    return any(e.block.media_tokens for e, size in zip(reversed(events), sizes, strict=False) if size < unreported)


def _has_stopped_growing(state: StepState, sent: View, usage: Usage) -> bool:
    """Whether a local server counts no more than the last time, though the prompt has grown by more than thoughts."""
    session = state.tree.session
    has_grown = session.reported_tokens and sent.own_tokens - session.reported_own > MIN_GROWTH
    if not (has_grown and MIN_WINDOW < usage.input <= session.reported_tokens) or not state.incoming.is_nearby:
        return False
    thoughts = tokens_of(event for event in sent.rendering.events if event.block.kind is Kind.THOUGHT)
    before = UsageRecord.objects.filter(session=session, window=sent.window.number).order_by("-id").first()
    return before is not None and usage.input <= (before.input or 0) - 2 * thoughts


def _bound_by_count(state: StepState, sent: View, counted: int) -> None:
    """Take the size at which a local server cut a prompt or a reply for its window, unless that is known."""
    if _is_known(sent) or not state.incoming.is_nearby or counted < MIN_WINDOW:
        return
    size = max(counted, largest_taken(state))
    if 2 * counted >= size:  # a prompt that was cut still fills much of the window
        facts = {"bound_tokens": size, "bound_refused": max(sent.used_tokens, size + 1)}
        learn(state, facts, INFERRED_SECONDS, state.tree.session.pk)


def _bound_by_refusal(state: StepState, taken: int) -> None:
    """Bound the window by a request of so many tokens that was taken, and by one that was refused without a number."""
    session, known, facts = state.tree.session, state.known, {}
    if refused := round(state.adjustments.refused_tokens * session.scale):
        state.adjustments = replace(state.adjustments, refused_tokens=0)
        if (largest := max(taken, largest_taken(state))) < refused:  # or it was a passing fault
            facts = {"bound_tokens": bound_between(largest, refused), "bound_refused": refused}
    elif taken > known.bound_tokens > 0:
        facts = {"bound_tokens": taken if taken < known.bound_refused else 0}
    learn(state, facts, SIZE_SECONDS, session.pk)
