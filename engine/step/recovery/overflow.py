"""The remedy for a request that is too large: a walk down the ladder.

A window that answers a refusal is only tried at first. It is written to the archive once the provider has taken the
request, and else it is dropped, so that history is given up only on evidence (law 10).
"""

import logging

from django.db import DatabaseError
from msgspec.structs import replace

from engine.agents.agent import Purpose
from engine.archive import incidents
from engine.context import ladder
from engine.context.adjustments import Adjustments, Cause, PendingRescue
from engine.context.budget import Source
from engine.context.errors import Ceiling, ErrorKind, ProviderError
from engine.context.events import Kind, Window
from engine.context.identity import hashed
from engine.context.ladder import LadderResult, Progress, Reason
from engine.context.sizes import bound_between
from engine.context.snapshot import Snapshot
from engine.operations import rescue
from engine.step import outgoing, sizing
from engine.step.recovery.refused import Refused
from engine.step.state import StepState, View
from engine.wire.protocol import Reply
from engine.wire.request import Request

log = logging.getLogger(__name__)
ESTIMATE_ERROR = 1.15  # by which Turnleaf's count may be above the provider's
UNPAID_FROM = 200_000  # the lowest size past which a provider is known to want payment
SMALL_OUTPUT_LIMIT = 1024  # tokens that a model may well spend on thought alone


def note_refusal(state: StepState, error: ProviderError) -> None:
    """Take in the sizes that an error states, and whether it bars the agent's own compaction."""
    incoming = state.incoming
    log.debug("Session %r: an error with status %s reads as %s.", state.tree.session.name, error.status, error.kind)
    rescue.note_blocked_compaction(incoming.route, error.body, incoming.options.rescue)
    if error.is_about_size:
        sent = state.render()
        sizing.take_overflow(state, sent, _as_overflow(state, sent, error), _output_asked(state, sent))


def walk_ladder(refused: Refused) -> Adjustments | None:
    """Walk down the ladder from where the last walk ended. None if no walk is allowed or worth it."""
    state, sent, tried = refused.state, refused.sent, refused.tried
    options, error = state.incoming.options.rescue, _as_overflow(state, sent, refused.error)
    if not options.enabled or is_hopeless(state, sent) or refused.tries >= options.max_attempts_per_turn:
        return None
    snapshot = state.snapshot()
    if error.window_tokens and (error.ceiling or error.condition):  # for this one request, it is the limit
        budget = replace(sent.budget.uncapped(), window=error.window_tokens, source=Source.STATED)
        snapshot = replace(snapshot, budget=budget)
    result = ladder.after_overflow(snapshot, error, _progress(refused))
    is_stuck = options.mode == "diagnose" or not (result.plan or result.keeps_history)
    pending = PendingRescue(snapshot, Cause("ceiling" if error.ceiling else error.kind, error.body), result, is_stuck)
    if tried.rescue and not result.handed:
        pending = replace(tried.rescue, result=tried.rescue.result.followed_by(result), is_stuck=is_stuck)
    if error.ceiling and not error.condition:
        tried = tried.stating(ceiling_tokens=error.ceiling.limit, ceiling_counts_output=error.counts_output)
    return replace(
        tried,
        rescue=pending,
        output_limit=result.output_limit or tried.output_limit,
        window=result.plan.window if result.plan else tried.window,
        refused_tokens=sent.own_tokens if result.plan and _bounds_the_window(sent, error) else tried.refused_tokens,
    )


def new_window(refused: Refused) -> Adjustments | None:
    """Leave all but the newest step out, since something in the history is refused that cannot be placed."""
    if refused.tried.window or refused.tried.as_it_came or not refused.state.incoming.options.rescue.acts:
        return None
    snapshot = refused.state.snapshot()
    if not (result := ladder.leave_history_out(snapshot)).plan:
        return None
    pending = PendingRescue(snapshot, Cause(refused.error.kind, refused.error.body), result, is_stuck=False)
    return replace(refused.tried, window=result.plan.window, rescue=pending)


def give_up(refused: Refused, walked: Adjustments | None, start: Adjustments) -> bool:
    """End a rescue that leads nowhere, and say whether the agent is to be asked to compact.

    An empty reply becomes such an overflow too, unless a smaller request has just fared no better.
    """
    state, sent, error, session = refused.state, refused.sent, refused.error, refused.state.tree.session
    options, has_shrunk = state.incoming.options.rescue, refused.tried.window is not None
    pending = walked.rescue if walked else None
    if pending and (pending.result.handed or options.mode == "diagnose"):
        record_in_vain(state)
        state.adjustments = start
        return _conclude_at_once(state, state.snapshot(), pending.result, pending.cause)
    state.adjustments = walked or state.adjustments
    record_in_vain(state)
    state.adjustments = start
    if pending and (sent.budget.source.is_guess or not _is_server_fault(error)):
        session.note_hopeless(_state_hash(state, state.render()))
    elif not pending and has_shrunk and not error.window_tokens and not _is_server_fault(error):
        session.note_refused(sent.own_tokens)  # so that the agent's retry gets further
    return error.is_silent and options.enabled and not (has_shrunk and sent.budget.source.is_guess)


def record_in_vain(state: StepState) -> None:
    """Record the walks so far as ones that did not help, and drop their window."""
    if pending := state.adjustments.rescue:
        state.adjustments = replace(state.adjustments, rescue=None, window=None)
        rescue.carry_out(state.tree, pending.snapshot, pending.result.in_vain(), pending.cause)


def keep(state: StepState) -> Window | None:
    """Write the rescue that helped. If its window cannot be saved, return that for the rest of the step."""
    tree, pending = state.tree, state.adjustments.rescue
    if pending is None:
        return state.adjustments.window
    result = pending.result
    if plan := result.plan:
        if tree.index.window_at(state.last_event.seq).number != pending.snapshot.window.number:
            return None  # someone has opened another meanwhile, which stands
        result = replace(result, plan=replace(plan, window=replace(plan.window, number=max(tree.windows) + 1)))
    try:
        rescue.carry_out(tree, pending.snapshot, result, pending.cause)
    except DatabaseError as error:
        incidents.fault("Writing to the archive", error, tree.session)
        return state.adjustments.window
    return None


def preflight(state: StepState, view: View) -> View:
    """Rescue a request that is known not to fit. The agent is asked to compact only after a real refusal."""
    snapshot = state.snapshot()
    result = ladder.descend(snapshot, ladder.target_for_window(snapshot.budget, _agent_may_compact(state, view)))
    if not result.handed and not _cuts_on_a_guess(state, view, result):
        _conclude_at_once(state, snapshot, result, Cause("preflight"))
    return state.render()


def is_hopeless(state: StepState, view: View) -> bool:
    """Whether a rescue of this very request has failed before."""
    return state.tree.session.hopeless == _state_hash(state, view)


def silent_overflow(request: Request, sent: View, reply: Reply) -> ProviderError | None:
    """Return the error that a reply of thoughts at most stands for, if it ran out of room. Some servers overflow so."""
    if any(block.text for block in reply.blocks if block.kind is not Kind.THOUGHT):
        return None
    overflowed = reply.overflowed or (reply.ran_out and not _met_output_limit(request, sent, reply))
    text = f"The reply was empty, with the stop reason {reply.stop}."
    return ProviderError(ErrorKind.OVERFLOW, text=text, body=text, is_silent=True) if overflowed else None


def _met_output_limit(request: Request, sent: View, reply: Reply) -> bool:
    """Whether max_tokens explains an empty reply: 0 only warms the cache, and unseen reasoning can use up any other."""
    if any(request.get(name) == 0 for name in request.protocol.OUTPUT_LIMITS):
        return True
    if reply.usage and reply.usage.output:
        return not reply.stopped_early(request.output_limit)
    if any(block.text for block in reply.blocks):  # with no count, its thoughts may be of any length
        return True
    if sent.budget.source is Source.ASSUMED:
        return reply.usage is None and 0 < request.output_limit <= SMALL_OUTPUT_LIMIT
    return max(sent.used_tokens, reply.usage.input if reply.usage else 0) < sent.budget.window // 2


def _as_overflow(state: StepState, sent: View, error: ProviderError) -> ProviderError:
    """Return the overflow that an account's ceiling amounts to for this request. Any other error stays as it is."""
    if error.is_unpaid_size and not error.ceiling:
        between = bound_between(min(sizing.largest_taken(state), sent.used_tokens - 1), sent.used_tokens)
        error = replace(
            error, ceiling=Ceiling(UNPAID_FROM if sent.used_tokens > UNPAID_FROM else between, sent.used_tokens)
        )
    if not (ceiling := error.ceiling):
        return error
    asked = _output_asked(state, sent)
    counts_output = ceiling.requested - sent.used_tokens > asked / 2 > 0 and ceiling.requested > asked
    size = ceiling.requested - asked * counts_output
    kind = ErrorKind.OUTPUT_RESERVE if size < ceiling.limit else ErrorKind.OVERFLOW
    return replace(error, kind=kind, request_tokens=size, window_tokens=ceiling.limit, counts_output=counts_output)


def _output_asked(state: StepState, sent: View) -> int:
    """Return the max_tokens that the refused request was sent with, or 0."""
    return outgoing.output_limit(state, sent) or state.incoming.request.output_limit


def _progress(refused: Refused) -> Progress:
    state, sent, pending = refused.state, refused.sent, refused.tried.rescue
    session, has_walks_to_spare = (
        state.tree.session,
        refused.tries + 1 < sent.budget.options.rescue.max_attempts_per_turn,
    )
    return Progress(
        own_tokens=min(sent.own_tokens, session.refused_tokens or sent.own_tokens),
        used_tokens=sent.used_tokens,
        output_limit=_output_asked(state, sent),
        rungs=frozenset(attempt.rung for attempt in (pending.result.attempts if pending else ())),
        agent_may_compact=_agent_may_compact(state, sent),
        is_counted=bool(session.reported_tokens),
        may_pass=has_walks_to_spare
        and (refused.error.is_presumed or (_is_server_fault(refused.error) and not sent.budget.source.is_guess)),
    )


def _cuts_on_a_guess(state: StepState, view: View, result: LadderResult) -> bool:
    """Whether a plan would cut the user's words though the provider's own count might find room for them."""
    cut = (state.tree.events[seq] for seq, _ in (result.plan.window.excerpts if result.plan else ()))
    return view.used_tokens <= view.budget.window * ESTIMATE_ERROR and any(event.is_user_message for event in cut)


def _is_server_fault(error: ProviderError) -> bool:
    """Whether the provider blames itself, as a server does whose cache other users have filled for a while."""
    return (error.status or 0) >= 500


def _bounds_the_window(view: View, error: ProviderError) -> bool:
    """Whether a refusal tells how many tokens are too many. Not if images may have been counted by their bytes."""
    if error.kind is not ErrorKind.OVERFLOW or error.window_tokens or error.condition:
        return False
    has_heavy_media = sum(len(event.block.media) for event in view.rendering.events) > view.own_tokens
    return not has_heavy_media and (view.budget.source.is_guess or error.is_presumed or not _is_server_fault(error))


def _state_hash(state: StepState, view: View) -> int:
    return hashed(view.budget.window, view.window.number, view.injected.hash, state.history_end.key)


def _agent_may_compact(state: StepState, view: View) -> Reason:
    """Return HANDED if the agent may be asked to compact, and else why it may not."""
    if state.incoming.caller.purpose is not Purpose.MAIN:
        return Reason.OFF
    if state.incoming.route in rescue.compaction_blocked:
        return Reason.COMPACTION_BLOCKED
    return Reason.NO_SMALLER if 0 < state.tree.session.handed_tokens <= view.own_tokens else Reason.HANDED


def _conclude_at_once(state: StepState, snapshot: Snapshot, result: LadderResult, cause: Cause) -> bool:
    """Carry out a walk before sending, one that asks the agent, or a mere diagnosis. True if the agent is asked."""
    session, view = state.tree.session, state.render()
    handed = result.handed and state.incoming.options.rescue.mode != "diagnose"
    if handed:
        session.note_handed_over(view.own_tokens)
    elif result.plan is None:
        session.note_hopeless(_state_hash(state, view))
    rescue.carry_out(state.tree, snapshot, result, cause)
    return handed
