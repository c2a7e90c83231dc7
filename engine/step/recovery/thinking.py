"""Remedies that change which of the model's earlier thoughts go upstream. Its name is only a first guess at its rules.

Each function that is named for a rule gives the traits that the rule calls for, or none if it cannot be the cause.
"""

from collections.abc import Callable, Mapping

from msgspec.structs import replace

from engine.context.adjustments import Adjustments
from engine.context.errors import ThinkingRule
from engine.context.events import Kind
from engine.context.traits import Facts
from engine.step import outgoing
from engine.step.recovery.refused import Refused
from engine.wire.edits import has_thinking_budget

Rule = Callable[[Refused], Facts]


def follow_named_rule(refused: Refused) -> Adjustments | None:
    """Follow a rule that the error names. If thinking is known to be bound already, drop all of it so far."""
    for named in refused.error.thinking_rules:
        if named in (ThinkingRule.BOUND, ThinkingRule.BAD_SIGNATURE) and refused.state.traits.binds_thinking:
            if refused.sent.rendering.total.thoughts:
                return replace(refused.tried, thoughts_after=refused.state.tree.session.last_seq)
        elif facts := _effective(refused, _NAMED[named]):
            return refused.tried.stating(**facts)
    return None


def guess(rule: Rule, refused: Refused) -> Adjustments | None:
    """Follow a rule that the error does not name."""
    return refused.tried.inferring(**facts) if (facts := _effective(refused, rule)) else None


def may_be_bound(refused: Refused) -> Facts:
    """Blame binding only on evidence: a signature that is refused may as well be another provider's."""
    return {"binds_thinking": True} if _has_moved_thoughts(refused) else {}


def is_bound_and_must_lead(refused: Refused) -> Facts:
    is_bound = refused.state.traits.binds_thinking or _has_moved_thoughts(refused)
    has_budget = has_thinking_budget(refused.state.incoming.request)
    return {"binds_thinking": True, "thinking_leads": True} if is_bound and has_budget else {}


def is_required(_: Refused) -> Facts:
    return {"binds_thinking": False, "refuses_thoughts": False, "needs_reasoning_field": True}


def is_unwanted(_: Refused) -> Facts:
    return {"refuses_thoughts": True, "needs_reasoning_field": False}


_NAMED: Mapping[ThinkingRule, Rule] = {
    ThinkingRule.MUST_LEAD: lambda _: {"binds_thinking": False, "thinking_leads": True},
    ThinkingRule.BOUND: lambda _: {"binds_thinking": True},
    ThinkingRule.REQUIRED: is_required,
    ThinkingRule.UNWANTED: is_unwanted,
    ThinkingRule.BAD_SIGNATURE: may_be_bound,
}


def _effective(refused: Refused, rule: Rule) -> Facts:
    """Return those of a rule's traits that are news, provided that they change the request."""
    state = refused.state
    if not (news := {name: value for name, value in rule(refused).items() if value != getattr(state.traits, name)}):
        return {}
    other = state.trying(refused.tried.inferring(**news))
    return news if outgoing.body(other, other.render()) != outgoing.body(state, refused.sent) else {}


def _has_moved_thoughts(refused: Refused) -> bool:
    """Whether the request has a thought that this very model signed after another prompt than it follows now."""
    state, sent = refused.state, refused.sent
    thoughts = (state.tree.events[e.seq] for e in sent.rendering.events if e.block.kind is Kind.THOUGHT)
    signed = (each for each in thoughts if each.block.extra and each.block.name == state.incoming.request.model)
    return any(thought.seq <= sent.window.at or thought.prefix_hash != sent.injected.hash for thought in signed)
