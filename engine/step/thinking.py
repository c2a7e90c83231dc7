"""Learning a model's rules about its earlier thinking from what the provider refuses. Its name is only a first guess.

Each remedy supposes one rule, which is remembered if the provider then takes the request.
"""

from collections.abc import Callable
from dataclasses import replace as copied
from functools import partial

from msgspec.structs import replace

from engine.context.errors import ProviderError, ThinkingRule
from engine.context.events import Kind
from engine.step import outgoing
from engine.step.refusal import Remedy
from engine.step.state import StepState
from engine.wire.edits import has_thinking_budget

Guess = Callable[[StepState], Remedy | None]  # None if it would change nothing


def remedy(state: StepState, error: ProviderError) -> Remedy | None:
    """Change which thoughts go upstream, if the error asks for that. None if it is about something else."""
    guesses = (_BY_RULE[rule] for rule in error.thinking_rules)
    return next(filter(None, (guess(state) for guess in guesses)), None)


def thinking_is_bound(state: StepState) -> Remedy | None:
    """Drop the thoughts whose prompt has changed. If that was done already, drop all so far."""
    if not state.traits.binds_thinking:
        return _suppose(state, binds_thinking=True)
    session = state.tree.session
    if not state.render().rendering.total.thoughts:
        return None
    state.trial.if_refused.append(partial(session.drop_bound_thinking, session.thoughts_after))
    session.drop_bound_thinking(session.last_seq)
    return Remedy.AS_IT_IS


def thinking_may_be_bound(state: StepState) -> Remedy | None:
    return thinking_is_bound(state) if not state.traits.binds_thinking and _has_moved_thoughts(state) else None


def thinking_is_bound_and_must_lead(state: StepState) -> Remedy | None:
    if has_thinking_budget(state.incoming.request) and (state.traits.binds_thinking or _has_moved_thoughts(state)):
        return _suppose(state, binds_thinking=True, thinking_leads=True)
    return None


def thinking_is_needed(state: StepState) -> Remedy | None:
    return _suppose(state, binds_thinking=False, refuses_thoughts=False, needs_reasoning_field=True)


def thinking_must_lead(state: StepState) -> Remedy | None:
    return _suppose(state, binds_thinking=False, thinking_leads=True)


def thinking_is_unwanted(state: StepState) -> Remedy | None:
    return _suppose(state, refuses_thoughts=True, needs_reasoning_field=False)


def _suppose(state: StepState, **facts: bool) -> Remedy | None:
    """Put traits on trial, if they change the request."""
    news = {name: value for name, value in facts.items() if value != getattr(state.traits, name)}
    if not news or _body(copied(state, traits=replace(state.traits, **news))) == _body(state):
        return None
    state.suppose(**news)
    return Remedy.AS_IT_IS


def _has_moved_thoughts(state: StepState) -> bool:
    """Whether the request has a thought that this very model signed after another prompt than it follows now."""
    sent, model = state.render(), state.incoming.request.model
    thoughts = (state.tree.events[e.seq] for e in sent.rendering.events if e.block.kind is Kind.THOUGHT)
    signed = (thought for thought in thoughts if thought.block.extra and thought.block.name == model)
    return any(thought.seq <= sent.window.at or thought.prefix_hash != sent.injected.hash for thought in signed)


def _body(state: StepState) -> bytes:
    return outgoing.body(state, state.render(), 0, forbid_tools=False)


def _signature_is_refused(state: StepState) -> Remedy | None:
    """Blame binding only on evidence: the signature may as well be another provider's."""
    return thinking_is_bound(state) if state.traits.binds_thinking else thinking_may_be_bound(state)


_BY_RULE: dict[ThinkingRule, Guess] = {
    ThinkingRule.MUST_LEAD: thinking_must_lead,
    ThinkingRule.BOUND: thinking_is_bound,
    ThinkingRule.REQUIRED: thinking_is_needed,
    ThinkingRule.UNWANTED: thinking_is_unwanted,
    ThinkingRule.BAD_SIGNATURE: _signature_is_refused,
}
# For any other wording.
GUESSES = (thinking_may_be_bound, thinking_is_unwanted, thinking_is_needed, thinking_is_bound_and_must_lead)
