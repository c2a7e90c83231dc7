"""Keeping what helped a refused request as a lesson about its model, and putting guesses to the test."""

import time
from collections.abc import Sequence

from django.db import DatabaseError
from msgspec.structs import replace

from engine.archive import incidents, mends, traits
from engine.context.adjustments import Adjustments
from engine.context.traits import SIZE_SECONDS, STATED_SECONDS, Facts, Lesson, inferred
from engine.step.state import StepState


def keep(state: StepState) -> None:
    """Store the traits that were being tried, now that the provider has taken the request."""
    tried, session = state.adjustments, state.tree.session
    learn(state, tried.stated, SIZE_SECONDS if "ceiling_tokens" in tried.stated else STATED_SECONDS)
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


def _on_test(state: StepState) -> list[Lesson]:
    """List the session's guesses that this request goes without, to see whether they are still needed."""
    guesses = (lesson for lesson in state.lessons if lesson.retry_at is not None)
    return [lesson for lesson in guesses if getattr(state.traits, lesson.trait) != lesson.value]


def _has_mends_on_test(state: StepState) -> bool:
    """Whether this request goes without guessed mends. They outlast their lesson, as in a fork or after a pause."""
    made = () if state.traits.needs_guessed_mends else mends.mends_of(state.tree.session)
    return any(mend.guessed and mend.holds_for(state.model) for mend in made)


def learn(state: StepState, facts: Facts, seconds: int, session: int = 0) -> None:
    """Store traits for so long: for one session, or else for all of the account's."""
    if facts:
        state.known = replace(state.known, **facts)
        _store(state, [Lesson(*fact, int(time.time()) + seconds, session) for fact in facts.items()])


def _store(state: StepState, new: Sequence[Lesson], dropping: Sequence[Lesson] = ()) -> None:
    try:
        traits.store(state.model_key, new, dropping)
    except DatabaseError as error:  # the step goes on (law 7), and it is learned another time
        incidents.fault("Writing to the archive", error, state.tree.session)
    state.lessons = traits.lessons_of(state.tree.session, state.model_key)
