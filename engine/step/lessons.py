"""Learning about a model from the requests that its provider refuses and takes."""

import time
from collections.abc import Sequence
from itertools import accumulate

from django.db import DatabaseError
from django.db.models import Max
from msgspec.structs import replace

from engine.archive import incidents, mends, traits
from engine.archive.models import Session, UsageRecord
from engine.context.adjustments import Adjustments
from engine.context.budget import MAX_JUMP, Usage, is_inflated
from engine.context.errors import ErrorKind, ProviderError
from engine.context.sizes import bound_between
from engine.context.traits import SIZE_SECONDS, STATED_SECONDS, Facts, Lesson, inferred
from engine.operations import meter
from engine.step.state import StepState, View


def learn_sizes(state: StepState, sent: View, error: ProviderError, output_limit: int) -> None:
    """Remember the window that an overflow states for every request, and take its count of this one."""
    if not error.ceiling and not error.condition:
        facts = {"window_tokens": error.window_tokens, "counts_output": error.counts_output}
        _learn(state, {name: value for name, value in facts.items() if value}, STATED_SECONDS)
    # Where the error gives a window alone, the request takes at least what the reply leaves of it.
    least = (error.window_tokens or 0) - output_limit * error.counts_output if error.kind is ErrorKind.OVERFLOW else 0
    if size := error.request_tokens or (least if least > sent.used_tokens else 0):
        is_live = state.is_main and state.adjustments.window is None
        meter.record_refused_size(state.tree.session, size, sent.own_tokens, is_main=is_live)


def keep(state: StepState) -> None:
    """Store the traits that were being tried, now that the provider has taken the request."""
    tried, session = state.adjustments, state.tree.session
    _learn(state, tried.stated, SIZE_SECONDS if "ceiling_tokens" in tried.stated else STATED_SECONDS)
    state.known = replace(state.known, **tried.inferred)
    if tried.inferred and state.is_main:
        _store(state, inferred(state.lessons, tried.inferred, session.pk, session.calls, int(time.time())))


def drop_disproved(state: StepState) -> None:
    """Forget the session's guesses that a request has just been taken without."""
    if state.is_main and (disproved := _on_test(state)):
        _store(state, [], dropping=disproved)
    if state.is_main and _has_mends_on_test(state):
        mends.undo_guessed(state.tree.session, state.model)


def reapplied(state: StepState) -> Adjustments | None:
    """Adjust a request by the session's guesses that it went without. Only the table's own row sends it as it came."""
    facts = {lesson.trait: lesson.value for lesson in _on_test(state) if lesson.trait != "refused_window"}
    if _has_mends_on_test(state):
        facts["needs_guessed_mends"] = True
    return state.adjustments.inferring(**facts) if facts else None


def take_usage(state: StepState, sent: View, usage: Usage | None, replied: int) -> None:
    """Set the meter by the provider's count of a request that it took, if that can be true, and learn from its size."""
    session, taken = state.tree.session, sent.used_tokens
    if usage and _is_credible(session, sent, context := usage.last_round or usage):
        meter.record_usage(session, context, sent.own_tokens, replied)
        taken = context.input
    _bound_window(state, taken)


def _on_test(state: StepState) -> list[Lesson]:
    """List the session's guesses that this request goes without, to see whether they are still needed."""
    guesses = (lesson for lesson in state.lessons if lesson.retry_at is not None)
    return [lesson for lesson in guesses if getattr(state.traits, lesson.trait) != lesson.value]


def _has_mends_on_test(state: StepState) -> bool:
    """Whether this request goes without guessed mends. They outlast their lesson, as in a fork or after a pause."""
    made = () if state.traits.needs_guessed_mends else mends.mends_of(state.tree.session)
    return any(mend.guessed and mend.holds_for(state.model) for mend in made)


def _learn(state: StepState, facts: Facts, seconds: int, session: int = 0) -> None:
    if facts:
        state.known = replace(state.known, **facts)
        _store(state, [Lesson(*fact, int(time.time()) + seconds, session) for fact in facts.items()])


def _store(state: StepState, new: Sequence[Lesson], dropping: Sequence[Lesson] = ()) -> None:
    try:
        traits.store(state.model_key, new, dropping)
    except DatabaseError as error:  # the step goes on (law 7), and it is learned another time
        incidents.fault("Writing to the archive", error, state.tree.session)
    state.lessons = traits.lessons_of(state.tree.session, state.model_key)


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
    session, known, facts = state.tree.session, state.known, {}
    if refused := round(state.adjustments.refused_tokens * session.scale):
        state.adjustments = replace(state.adjustments, refused_tokens=0)
        if (largest := max(taken, _largest_taken(state))) < refused:  # or it was a passing fault
            facts = {"bound_tokens": bound_between(largest, refused), "bound_refused": refused}
    elif taken > known.bound_tokens > 0:
        facts = {"bound_tokens": taken if taken < known.bound_refused else 0}
    _learn(state, facts, SIZE_SECONDS, session.pk)


def _largest_taken(state: StepState) -> int:
    sessions = Session.objects.filter(**state.model_key._asdict())
    recent = UsageRecord.objects.filter(session__in=sessions, time__gt=time.time() - SIZE_SECONDS)
    try:
        return recent.aggregate(largest=Max("input"))["largest"] or 0
    except DatabaseError as error:
        incidents.fault("Reading the archive", error, state.tree.session)
        return 0
