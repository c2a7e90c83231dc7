"""Remedies for a request that is too large: learn the sizes, and walk down the ladder."""

import logging
from dataclasses import dataclass

from engine.agents.agent import Purpose
from engine.context import ladder
from engine.context.budget import Source
from engine.context.identity import hashed
from engine.context.ladder import LadderResult, Progress, Reason, Rung
from engine.context.overflow import ErrorKind, Verdict, classify
from engine.context.snapshot import Snapshot
from engine.operations import meter, rescue
from engine.operations.rescue import Cause
from engine.step.refusal import Remedy, UpstreamError
from engine.step.state import StepState, View
from engine.wire.protocol import Reply
from engine.wire.request import Request

log = logging.getLogger(__name__)


@dataclass
class SizeRescue:
    """What has been tried to make one request of the agent's fit."""

    attempts: int = 0
    rungs: frozenset[Rung] = frozenset()
    output_limit: int = 0  # a lowered max_tokens

    def remedy(self, state: StepState, error: UpstreamError) -> Remedy | None:
        """Learn from an error about size, and make the change that it calls for. None if it is about something else."""
        incoming, options = state.incoming, state.incoming.options.rescue
        rescue.note_lane_refusal(incoming.agent.name, incoming.upstream, error.text, options)
        verdict = classify(error.text, error.status, options.extra_patterns)
        log.debug("Session %r: an error with status %s reads as %s.", state.tree.session.name, error.status, verdict)
        if verdict.kind is ErrorKind.OTHER and not error.certain:
            return None
        _learn_sizes(state, verdict)
        view = state.render()
        if not options.enabled or self.attempts >= options.max_attempts_per_turn or is_hopeless(state, view):
            return Remedy.NONE
        snapshot, limit = state.snapshot(), self.output_limit or incoming.request.output_limit
        progress = Progress(view.own_tokens, view.used_tokens, limit, self.rungs, _agent_lane(state, view))
        result = ladder.after_overflow(snapshot, verdict, progress)
        self.attempts += 1
        self.rungs |= {attempt.rung for attempt in result.attempts}
        self.output_limit = result.output_limit or self.output_limit
        cause = Cause(ErrorKind.OVERFLOW if verdict.kind is ErrorKind.OTHER else verdict.kind, error.text)
        return _carry_out(state, view, snapshot, result, cause)


def preflight(state: StepState, view: View) -> View:
    """Rescue a request that is known not to fit. The agent is asked to compact only after a real refusal."""
    snapshot = state.snapshot()
    result = ladder.descend(snapshot, ladder.target_for_window(snapshot.budget, _agent_lane(state, view)))
    if not result.handed:
        _carry_out(state, view, snapshot, result, Cause("preflight"))
    return state.render()


def silent_overflow(request: Request, sent: View, reply: Reply) -> UpstreamError | None:
    """Return the error that an empty reply stands for, if it ran out of room: some providers overflow that way."""
    if any(block.text for block in reply.blocks):
        return None
    overflowed = reply.overflowed or (reply.ran_out and not _met_output_limit(request, sent, reply))
    return (
        UpstreamError(f"The reply was empty, with the stop reason {reply.stop}.", certain=True) if overflowed else None
    )


def is_hopeless(state: StepState, view: View) -> bool:
    """Whether a rescue of this very request has failed before."""
    return state.tree.session.hopeless == _state_hash(state, view)


def _met_output_limit(request: Request, sent: View, reply: Reply) -> bool:
    """Whether max_tokens explains an empty reply: 0 only warms the cache, and unseen reasoning can use up any other."""
    if reply.usage:
        return bool(reply.usage.output) or any(request.get(name) == 0 for name in request.protocol.OUTPUT_LIMITS)
    return sent.budget.source is not Source.ASSUMED and sent.used_tokens < sent.budget.window // 2


def _state_hash(state: StepState, view: View) -> int:
    return hashed(view.budget.window, view.window.number, view.injected.hash, state.history_end.key)


def _learn_sizes(state: StepState, verdict: Verdict) -> None:
    view = state.render()
    facts = {"window_tokens": verdict.window_tokens, "counts_output": verdict.counts_output}
    if news := {name: value for name, value in facts.items() if value and value != getattr(state.traits, name)}:
        state.learn(**news)
    # Where the error gives a window alone, the request is at least that large.
    overflowed = verdict.window_tokens if verdict.kind is ErrorKind.OVERFLOW else 0
    if size := verdict.request_tokens or (overflowed if overflowed and overflowed > view.used_tokens else 0):
        meter.record_refused_size(state.tree.session, size, view.own_tokens, is_main=state.is_main)


def _agent_lane(state: StepState, view: View) -> Reason:
    """Return HANDED if the agent may be asked to compact, and else why it may not."""
    if state.incoming.caller.purpose is not Purpose.MAIN:
        return Reason.OFF
    if (state.incoming.agent.name, state.incoming.upstream) in rescue.closed_lanes:
        return Reason.LANE_CLOSED
    return Reason.NO_SMALLER if 0 < state.tree.session.handed_tokens <= view.own_tokens else Reason.HANDED


def _carry_out(state: StepState, view: View, snapshot: Snapshot, result: LadderResult, cause: Cause) -> Remedy:
    session = state.tree.session
    handed = result.handed and state.incoming.options.rescue.mode != "diagnose"
    if handed:
        session.note_handed_over(view.own_tokens)
    elif result.plan is None and not result.keeps_history:
        session.note_hopeless(_state_hash(state, view))
    outcome = rescue.carry_out(state.tree, snapshot, result, cause)
    if result.keeps_history:
        return Remedy.AS_IT_IS
    return Remedy.HAND_OVER if handed else Remedy.CHANGED if outcome.ok else Remedy.NONE
