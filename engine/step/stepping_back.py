"""Remedies for a refusal that nothing explains: send less of Turnleaf's own, down to what the agent sent (law 7)."""

from functools import partial

from msgspec.structs import replace

from engine.archive import mends
from engine.context import view
from engine.context.budget import Source
from engine.context.events import Tag
from engine.context.mends import Defect
from engine.context.tokens import tokens_of
from engine.step import mending
from engine.step.refusal import Remedy
from engine.step.state import StepState
from engine.wire.prompt import prompt_of


def once_more(state: StepState) -> Remedy | None:
    """Send the same again if the model has taken this prompt before, so that a chance refusal teaches nothing."""
    if state.trial.resent or _is_agents_own(state) or not _took_this_prompt(state):
        return None
    state.trial.resent = True
    return Remedy.AS_IT_IS


def once_more_in_this_window(state: StepState) -> Remedy | None:
    """Do the same, but only if the model has taken this window too. A new one is likelier to have broken a rule."""
    taken = state.tree.session.usage_records.filter(window=state.render().window.number).exists()
    return once_more(state) if taken else None


def without_reminders(state: StepState) -> Remedy | None:
    sent = state.render()
    if not any(event.tag is Tag.REMINDER for event in view.as_sent(sent.rendering.events, sent.window)):
        return None
    state.suppose(refuses_reminders=True)
    return Remedy.AS_IT_IS


def without_briefing(state: StepState) -> Remedy | None:
    if state.traits.refuses_briefing or not state.render().injected.tools or _took_this_prompt(state):
        return None
    state.suppose(refuses_briefing=True)
    return Remedy.AS_IT_IS


def without_tools(state: StepState) -> Remedy | None:
    if not state.render().injected.tools:
        return None
    state.suppose(**{"refuses_added_tools" if state.brought_tools else "refuses_tools": True})
    return Remedy.AS_IT_IS


def as_it_came(state: StepState) -> Remedy | None:
    """Send the agent's own request, unless that is what was refused or it is known not to fit.

    If it is taken, that is remembered for this window alone: for a model it would end every session's rollovers.
    """
    if _is_agents_own(state) or (state.render().budget.source is not Source.ASSUMED and not _fits_alone(state)):
        return None
    mending.try_out(state, Defect.OUR_CHANGES, ())
    return Remedy.AS_IT_IS


def without_our_weight(state: StepState) -> Remedy | None:
    """Send the agent's own request, if it is only what Turnleaf adds that does not fit the window."""
    sent = state.render()
    too_large = sent.budget.source is not Source.ASSUMED and sent.used_tokens > sent.budget.window
    return as_it_came(state) if too_large else None


def back_to_windows(state: StepState) -> Remedy:
    """Stop sending the history as it comes, since it has outgrown the model."""
    session, before = state.tree.session, mends.mends_of(state.tree.session)
    mends.store(session, (replace(m, undone=True) if m.defect is Defect.OUR_CHANGES else m for m in before))
    state.trial.if_refused.append(partial(mends.store, session, before))
    return Remedy.CHANGED


def _is_agents_own(state: StepState) -> bool:
    """Whether what goes upstream is the agent's request, with nothing added and nothing left out."""
    sent = state.render()
    unchanged = not sent.injected.tools and sent.rendering.messages == state.incoming.request.messages
    return state.goes_as_it_came or unchanged


def _took_this_prompt(state: StepState) -> bool:
    session, prompt = state.tree.session, state.render().injected.prompt
    sent = {"model": session.model, "system_hash": prompt.system_hash, "tools_hash": prompt.tools_hash}
    return session.usage_records.filter(**sent).exists()


def _fits_alone(state: StepState) -> bool:
    prompt, budget = prompt_of(state.incoming.request), state.render().budget
    history = tokens_of([event for event in state.path if not event.is_ours])
    return budget.scaled(prompt.system_tokens + prompt.tools_tokens + history) <= budget.window
