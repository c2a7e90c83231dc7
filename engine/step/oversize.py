"""Remedies for a request that is too large: learn the sizes, and walk down the ladder.

A window that answers a refusal is only tried at first. It is written to the archive once the provider has taken the
request, and else it is dropped, so that history is given up only on evidence (law 10).
"""

import logging
from dataclasses import dataclass
from functools import partial

from django.db import DatabaseError
from msgspec import Struct
from msgspec.structs import replace

from engine.agents.agent import Purpose
from engine.archive import incidents
from engine.context import ladder
from engine.context.budget import Cap, Source, Usage
from engine.context.errors import ErrorKind, ProviderError, read_error
from engine.context.identity import hashed
from engine.context.ladder import LadderResult, Progress, Reason
from engine.context.snapshot import Snapshot
from engine.operations import rescue
from engine.operations.rescue import Cause
from engine.step import limits
from engine.step.charges import charge_step
from engine.step.refusal import Remedy, UpstreamError
from engine.step.state import StepState, View
from engine.wire.protocol import Reply
from engine.wire.request import Request

log = logging.getLogger(__name__)
ESTIMATE_ERROR = 1.15  # by which Turnleaf's count may be above the provider's
SMALL_OUTPUT_LIMIT = 1024  # tokens that a model may well spend on thought alone


class _EmptyReplyError(UpstreamError, frozen=True):
    """A reply that stands for an overflow. It is billed like any other."""

    usage: Usage | None = None


class _Rescue(Struct):
    """The walks down the ladder for one request, until it is known whether they helped."""

    snapshot: Snapshot  # of the session before them
    cause: Cause
    result: LadderResult
    unstated_size: int = 0  # of the smallest request that was refused without a number, by Turnleaf's own count


@dataclass
class SizeRescue:
    """What has been tried to make one request of the agent's fit."""

    attempts: int = 0
    output_limit: int = 0  # a lowered max_tokens
    pending: _Rescue | None = None

    def remedy(self, state: StepState, error: UpstreamError) -> Remedy | None:
        """Learn from an error about size, and make the change that it calls for. None if it is about something else."""
        remedy = self._remedy(state, error)
        if isinstance(error, _EmptyReplyError) and remedy is not Remedy.NONE:  # or it is passed on, and charged then
            charge_step(state, state.render(), error.usage, state.last_event.seq, aside=True)
        return remedy

    def _remedy(self, state: StepState, error: UpstreamError) -> Remedy | None:
        incoming, options = state.incoming, state.incoming.options.rescue
        rescue.note_lane_refusal(incoming.agent.name, incoming.upstream, error.text, options)
        verdict = read_error(error.text, error.status, options.extra_patterns)
        log.debug("Session %r: an error with status %s reads as %s.", state.tree.session.name, error.status, verdict)
        if verdict.ceiling:
            verdict = limits.suppose_ceiling(state, verdict.ceiling, self._output_asked(state))
        elif verdict.kind is not ErrorKind.OTHER:
            limits.learn_stated(state, verdict, self._output_asked(state))
        elif error.certain:
            verdict = ProviderError(ErrorKind.OVERFLOW)
        else:
            return None
        view = state.render()
        if not options.enabled or is_hopeless(state, view):
            return self._give_up(state, error)
        if self.attempts < options.max_attempts_per_turn:
            return self._walk(state, view, verdict, error)
        if state.tried_window and not verdict.window_tokens and not _is_server_fault(error):
            state.tree.session.note_refused(view.own_tokens)  # so that the agent's retry gets further
        return self._give_up(state, error)

    def _walk(self, state: StepState, view: View, verdict: ProviderError, error: UpstreamError) -> Remedy:
        session, snapshot = state.tree.session, state.snapshot()
        if verdict.ceiling:  # for this one request, it is the limit
            budget = replace(view.budget.uncapped(), window=verdict.ceiling.limit, source=Source.STATED)
            snapshot = replace(snapshot, budget=budget)
        result = ladder.after_overflow(snapshot, verdict, self._progress(state, view, error))
        self.attempts += 1
        cause = Cause("ceiling" if verdict.ceiling else verdict.kind, error.text)
        if result.handed or snapshot.budget.options.rescue.mode == "diagnose":
            state.trial.take_back()
            return _conclude_at_once(state, state.snapshot(), result, cause)
        if self.pending is None:
            self.pending = _Rescue(snapshot, cause, result)
            state.trial.if_taken.append(partial(self._keep, state))
            state.trial.if_refused.append(partial(self._drop, state))
        else:
            self.pending.result = self.pending.result.followed_by(result)
        self.output_limit = result.output_limit or self.output_limit
        if result.keeps_history:
            return Remedy.AS_IT_IS
        if result.plan is None:
            remedy = self._give_up(state, error)
            if view.budget.source.is_guess or not _is_server_fault(error):
                session.note_hopeless(_state_hash(state, state.render()))
            return remedy
        if _bounds_the_window(view, verdict, error):
            self.pending.unstated_size = view.own_tokens
        state.tree.save()  # all that the window leaves out (law 1)
        state.tried_window = result.plan.window
        return Remedy.CHANGED

    def _progress(self, state: StepState, view: View, error: UpstreamError) -> Progress:
        session, tried = state.tree.session, self.pending.result.attempts if self.pending else ()
        has_attempts_to_spare = self.attempts + 1 < state.incoming.options.rescue.max_attempts_per_turn
        return Progress(
            own_tokens=min(view.own_tokens, session.refused_tokens or view.own_tokens),
            used_tokens=view.used_tokens,
            output_limit=self._output_asked(state),
            rungs=frozenset(attempt.rung for attempt in tried),
            agent_lane=_agent_lane(state, view),
            is_counted=bool(session.reported_tokens),
            may_pass=_is_server_fault(error) and not view.budget.source.is_guess and has_attempts_to_spare,
        )

    def _output_asked(self, state: StepState) -> int:
        """Return the max_tokens that the refused request was sent with, or 0."""
        return output_limit(state, state.render(), self.output_limit) or state.incoming.request.output_limit

    def _give_up(self, state: StepState, error: UpstreamError) -> Remedy:
        """End the rescue. An empty reply becomes an overflow, unless a smaller request has just fared no better."""
        options = state.incoming.options.rescue
        disproved = state.tried_window is not None and state.render().budget.source.is_guess
        state.trial.take_back()
        return Remedy.HAND_OVER if error.certain and options.enabled and not disproved else Remedy.NONE

    def _keep(self, state: StepState) -> None:
        """Write the rescue that helped, with its window."""
        if (done := self.pending) is None:
            return
        tree, result, self.pending = state.tree, done.result, None
        if plan := result.plan:
            if tree.index.window_at(state.last_event.seq).number != done.snapshot.window.number:
                state.tried_window = None
                return  # someone has opened another meanwhile, which stands
            window = replace(plan.window, number=max(tree.windows) + 1)
            result = replace(result, plan=replace(plan, window=window))
        try:
            rescue.carry_out(tree, done.snapshot, result, done.cause)
        except DatabaseError as error:  # the rest of this step goes through the window all the same
            incidents.fault("Writing to the archive", error, tree.session)
        else:
            state.tried_window, state.refused_tokens = None, done.unstated_size

    def _drop(self, state: StepState) -> None:
        """Leave the session as it was, and record what was tried."""
        done, self.pending, self.output_limit, state.tried_window = self.pending, None, 0, None
        if done:
            rescue.carry_out(state.tree, done.snapshot, done.result.in_vain(), done.cause)


def preflight(state: StepState, view: View) -> View:
    """Rescue a request that is known not to fit. The agent is asked to compact only after a real refusal."""
    snapshot = state.snapshot()
    result = ladder.descend(snapshot, ladder.target_for_window(snapshot.budget, _agent_lane(state, view)))
    if not result.handed and not _cuts_on_a_guess(state, view, result):
        _conclude_at_once(state, snapshot, result, Cause("preflight"))
    return state.render()


def output_limit(state: StepState, view: View, lowered: int) -> int:
    """Return the max_tokens to send in place of the agent's, or 0. `lowered` is what a rescue has lowered it to."""
    traits, budget = state.traits, view.budget
    windows = (
        traits.window_tokens if traits.counts_output else 0,
        traits.ceiling_tokens if traits.ceiling_counts_output and budget.cap_source is Cap.ACCOUNT else 0,
    )
    rooms = (ladder.output_room(window, view.used_tokens) for window in windows if window)
    limit = min(filter(None, (*rooms, lowered)), default=0)
    return limit if limit < state.incoming.request.output_limit else 0


def silent_overflow(request: Request, sent: View, reply: Reply) -> UpstreamError | None:
    """Return the error that an empty reply stands for, if it ran out of room: some providers overflow that way."""
    if any(block.text for block in reply.blocks):
        return None
    overflowed = reply.overflowed or (reply.ran_out and not _met_output_limit(request, sent, reply))
    text = f"The reply was empty, with the stop reason {reply.stop}."
    return _EmptyReplyError(text, certain=True, usage=reply.usage) if overflowed else None


def is_hopeless(state: StepState, view: View) -> bool:
    """Whether a rescue of this very request has failed before."""
    return state.tree.session.hopeless == _state_hash(state, view)


def _met_output_limit(request: Request, sent: View, reply: Reply) -> bool:
    """Whether max_tokens explains an empty reply: 0 only warms the cache, and unseen reasoning can use up any other."""
    if any(request.get(name) == 0 for name in request.protocol.OUTPUT_LIMITS) or (reply.usage and reply.usage.output):
        return True
    if sent.budget.source is Source.ASSUMED:
        return reply.usage is None and 0 < request.output_limit <= SMALL_OUTPUT_LIMIT
    return max(sent.used_tokens, reply.usage.input if reply.usage else 0) < sent.budget.window // 2


def _cuts_on_a_guess(state: StepState, view: View, result: LadderResult) -> bool:
    """Whether a plan would cut the user's words though the provider's own count might find room for them."""
    cut = (state.tree.events[seq] for seq, _ in (result.plan.window.excerpts if result.plan else ()))
    return view.used_tokens <= view.budget.window * ESTIMATE_ERROR and any(event.is_user_message for event in cut)


def _is_server_fault(error: UpstreamError) -> bool:
    """Whether the provider blames itself, as a server does whose cache other users have filled for a while."""
    return (error.status or 0) >= 500


def _bounds_the_window(view: View, verdict: ProviderError, error: UpstreamError) -> bool:
    """Whether a refusal tells how many tokens are too many. Not if images may have been counted by their bytes."""
    if verdict.kind is not ErrorKind.OVERFLOW or verdict.window_tokens:
        return False
    has_heavy_media = sum(len(event.block.media) for event in view.rendering.events) > view.own_tokens
    return not has_heavy_media and (view.budget.source.is_guess or not _is_server_fault(error))


def _state_hash(state: StepState, view: View) -> int:
    return hashed(view.budget.window, view.window.number, view.injected.hash, state.history_end.key)


def _agent_lane(state: StepState, view: View) -> Reason:
    """Return HANDED if the agent may be asked to compact, and else why it may not."""
    if state.incoming.caller.purpose is not Purpose.MAIN:
        return Reason.OFF
    if (state.incoming.agent.name, state.incoming.upstream) in rescue.closed_lanes:
        return Reason.LANE_CLOSED
    return Reason.NO_SMALLER if 0 < state.tree.session.handed_tokens <= view.own_tokens else Reason.HANDED


def _conclude_at_once(state: StepState, snapshot: Snapshot, result: LadderResult, cause: Cause) -> Remedy:
    """Carry out a walk that needs no trial: one before sending, one that asks the agent, or a mere diagnosis."""
    session, view = state.tree.session, state.render()
    handed = result.handed and state.incoming.options.rescue.mode != "diagnose"
    if handed:
        session.note_handed_over(view.own_tokens)
    elif result.plan is None:
        session.note_hopeless(_state_hash(state, view))
    rescue.carry_out(state.tree, snapshot, result, cause)
    return Remedy.HAND_OVER if handed else Remedy.NONE
