"""A session that `turnleaf run --from` starts goes on from another before its first step."""

from engine.operations.continuation import continue_at
from engine.operations.rollover import note_declined
from engine.step.state import StepState

HEADER = "x-turnleaf-from"


def continue_if_asked(state: StepState) -> None:
    """Hand over to a new session. The header comes with every request, also a sub-agent's or a resumed session's."""
    session, source = state.tree.session, state.incoming.continues
    if not source or session.continued_from or session.parent_name:
        return
    if any(event.is_reply for event in state.path):
        return
    if not (outcome := continue_at(state.tree, state.snapshot(), source)).ok:
        note_declined(state.tree, outcome.receipt)
