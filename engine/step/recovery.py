"""After a provider has refused a request: learn from the error, and change what has to change."""

import logging
import re
from enum import Enum, auto

from msgspec import Struct

from engine.agents.agent import Purpose
from engine.context import ladder
from engine.context.budget import Source, scale_of
from engine.context.identity import hashed
from engine.context.ladder import Attempt, LadderResult, Reason, Rung, Target
from engine.context.overflow import ErrorKind, Verdict, classify, refuses_tools
from engine.operations import receipts, rescue
from engine.operations.rescue import Cause
from engine.step.state import StepState
from engine.wire.protocol import Reply

log = logging.getLogger(__name__)
UNSTATED_TARGET, UNSTATED_FIT = 1 / 3, 0.9  # of the refused request, where the error gives no window
_STALE_THINKING = re.compile(r"signature.{0,40}thinking|thinking.{0,80}(?:signature|bound to|cannot be modified)", re.I)


class Remedy(Enum):
    NONE = auto()  # the agent gets the provider's own error
    CHANGED = auto()  # something is different now, so measure and send again
    AS_IT_IS = auto()  # send again, and spend no history on it
    HAND_OVER = auto()  # the agent gets an overflow in the wording that makes it compact


class UpstreamError(Struct, frozen=True):
    text: str
    status: int | None = None
    certain: bool = False  # an overflow, whatever the text says


class Recovery:
    """What one request of the agent's has tried."""

    def __init__(self) -> None:
        self.attempts = 0
        self.taken: set[Rung] = set()
        self.output_limit = 0

    def remedy(self, cursor: StepState, refused: UpstreamError) -> Remedy:
        options = cursor.budget.options.rescue
        rescue.note_lane_refusal(cursor.incoming.agent.name, cursor.incoming.upstream, refused.text)
        verdict = classify(refused.text, refused.status, options.extra_patterns)
        log.debug("Session %r: an error with status %s reads as %s.", cursor.tree.session.name, refused.status, verdict)
        if verdict.kind is ErrorKind.OTHER and not refused.certain:
            return _mend(cursor, refused.text)
        _learn(cursor, verdict)
        if not options.enabled or self.attempts >= options.max_attempts_per_turn or is_hopeless(cursor):
            return Remedy.NONE
        self.attempts += 1
        cause = Cause(ErrorKind.OVERFLOW if verdict.kind is ErrorKind.OTHER else verdict.kind, refused.text)
        if options.mode != "diagnose" and (rung := self._free_step(cursor, verdict)):
            self.taken.add(rung)
            tried = Attempt(rung, Reason.TAKEN, cursor.used_tokens)
            receipt = receipts.success(receipts.step_line(tried))
            rescue.record(cursor.tree, rescue.row_for(cursor.tree.session, cause, [tried], receipt, ok=True))
            return Remedy.AS_IT_IS
        return self._descend(cursor, verdict, cause)

    def _free_step(self, cursor: StepState, verdict: Verdict) -> Rung | None:
        """A step that costs no history."""
        asked, window = self.output_limit or cursor.incoming.request.output_limit, verdict.window_tokens
        if verdict.kind is ErrorKind.OUTPUT_RESERVE and asked:
            room = output_room(window, cursor.used_tokens) if window else 0
            if not window or (room and Rung.RESERVE not in self.taken) or 0 < room < asked:
                self.output_limit = room if 0 < room < asked else asked // 2
                return Rung.RESERVE
        fits = window and verdict.request_tokens and verdict.request_tokens <= window and not verdict.counts_output
        return Rung.RESEND if fits and Rung.RESEND not in self.taken else None

    def _descend(self, cursor: StepState, verdict: Verdict, cause: Cause) -> Remedy:
        snapshot = cursor.snapshot()
        tried: tuple[Attempt, ...] = ()
        if verdict.kind is ErrorKind.TOO_LARGE and Rung.IMAGES not in self.taken:
            self.taken.add(Rung.IMAGES)
            if (images := rescue.one_step(snapshot, Rung.IMAGES, ladder.without_old_images(snapshot))).plan:
                return _carry_out(cursor, images, cause)
            tried = images.tried
        result = ladder.descend(snapshot, _aim(cursor, stated=bool(verdict.window_tokens)))
        return _carry_out(cursor, LadderResult(tried + result.tried, result.plan), cause)


def preflight(cursor: StepState) -> None:
    """The agent's own compaction is asked only after the provider's own refusal."""
    snapshot, lane = cursor.snapshot(), _agent_lane(cursor)
    result = ladder.descend(snapshot, rescue.aim_at_window(snapshot, agent_lane=lane))
    if not result.handed:
        _carry_out(cursor, result, Cause("preflight"))
        cursor.look()


def silent_overflow(cursor: StepState, reply: Reply) -> UpstreamError | None:
    """Some providers answer an overflow with an empty reply that ran out of room."""
    if any(block.text for block in reply.blocks):
        return None
    ran_out = reply.stop in ("length", "max_tokens") and not _met_output_limit(cursor, reply)
    overflowed = ran_out or reply.stop == "model_context_window_exceeded"
    return (
        UpstreamError(f"The reply was empty, with the stop reason {reply.stop}.", certain=True) if overflowed else None
    )


def _met_output_limit(cursor: StepState, reply: Reply) -> bool:
    """A limit of 0 only warms the prompt cache, and unseen reasoning can use up any other."""
    request, budget = cursor.incoming.request, cursor.budget
    if reply.usage:
        return bool(reply.usage.output) or any(request.get(name) == 0 for name in request.protocol.OUTPUT_LIMITS)
    return budget.source is not Source.ASSUMED and cursor.used_tokens < budget.window // 2


def is_hopeless(cursor: StepState) -> bool:
    return cursor.tree.session.hopeless == _plight(cursor)


def output_room(window: int, used: int) -> int:
    """What a window leaves for the reply, less a margin for what is only estimated. 0 if that is next to nothing."""
    room = window - int(used * 1.02) - 16
    return room if room >= window // 50 else 0


def _plight(cursor: StepState) -> int:
    return hashed(cursor.budget.window, cursor.window.number, cursor.outfit.hash, cursor.place.key)


def _mend(cursor: StepState, error: str) -> Remedy:
    """Errors that Turnleaf's own part in a request can cause."""
    session = cursor.tree.session
    if cursor.rendering.total.thoughts and session.thoughts_after < session.last_seq and _STALE_THINKING.search(error):
        session.thoughts_after = session.last_seq
        return Remedy.CHANGED
    if cursor.outfit.tools and not cursor.brought_tools and refuses_tools(error):
        cursor.learn(refuses_tools=True)
        return Remedy.CHANGED
    return Remedy.NONE


def _learn(cursor: StepState, verdict: Verdict) -> None:
    facts = {"window_tokens": verdict.window_tokens, "counts_output": verdict.counts_output}
    if news := {name: value for name, value in facts.items() if value and value != getattr(cursor.known, name)}:
        cursor.learn(**news)
    session = cursor.tree.session
    # Where the error gives a window alone, the request is at least that large.
    overflowed = verdict.window_tokens if verdict.kind is ErrorKind.OVERFLOW else 0
    if size := verdict.request_tokens or (overflowed if overflowed and overflowed > cursor.used_tokens else 0):
        session.scale = scale_of(size, cursor.own_tokens)
        if cursor.is_main:
            session.reported_tokens, session.reported_own = size, cursor.own_tokens
    cursor.look()


def _aim(cursor: StepState, *, stated: bool) -> Target:
    """Whatever the figures say, this request was refused: the next must be clearly smaller."""
    budget, lane = cursor.budget, _agent_lane(cursor)
    options, refused = budget.options.rescue, cursor.own_tokens
    target, fit = budget.share(options.target_ratio), budget.share(options.fit_ratio)
    if stated:
        target, fit = min(target, int(refused * options.target_ratio)), min(fit, int(refused * UNSTATED_FIT))
        return Target(target, fit, True, lane, int(min(budget.share(1), refused) * ladder.CEILING_RATIO))
    if budget.source is Source.ASSUMED:
        target = fit = refused
    return Target(min(target, int(refused * UNSTATED_TARGET)), min(fit, int(refused * UNSTATED_FIT)), True, lane)


def _agent_lane(cursor: StepState) -> Reason:
    session = cursor.tree.session
    if cursor.incoming.caller.purpose is not Purpose.MAIN:
        return Reason.OFF
    if (cursor.incoming.agent.name, cursor.incoming.upstream) in rescue.closed_lanes:
        return Reason.LANE_CLOSED
    return Reason.NO_SMALLER if 0 < session.handed_tokens <= cursor.own_tokens else Reason.HANDED


def _carry_out(cursor: StepState, result: LadderResult, cause: Cause) -> Remedy:
    session = cursor.tree.session
    handed = result.handed and cursor.budget.options.rescue.mode != "diagnose"
    if handed:
        session.handed_tokens = cursor.own_tokens
    elif result.plan is None:
        session.hopeless = _plight(cursor)
    outcome = rescue.carry_out(cursor.tree, cursor.snapshot(), result, cause)
    return Remedy.HAND_OVER if handed else Remedy.CHANGED if outcome.ok else Remedy.NONE
