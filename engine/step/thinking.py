"""Remedies for a refusal that is about the model's earlier thinking."""

import re

from engine.step.refusal import Remedy, UpstreamError
from engine.step.state import StepState

_STALE_THINKING = re.compile(r"signature.{0,40}thinking|thinking.{0,80}(?:signature|bound to|cannot be modified)", re.I)


def remedy(state: StepState, error: UpstreamError) -> Remedy | None:
    """Change which thoughts go upstream, if the error asks for that. None if it is about something else."""
    session, has_thoughts = state.tree.session, state.render().rendering.total.thoughts
    if has_thoughts and session.thoughts_after < session.last_seq and _STALE_THINKING.search(error.text):
        session.drop_bound_thinking()
        return Remedy.CHANGED
    return None
