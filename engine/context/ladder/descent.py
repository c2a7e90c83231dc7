"""Walking down the ladder: which rungs are tried, and in what order."""

from msgspec import Struct
from msgspec.structs import replace

from engine.context.cut import Plan, plan_cut
from engine.context.errors import ErrorKind, ProviderError
from engine.context.events import Trigger
from engine.context.ladder.results import Attempt, LadderResult, Reason, Rung
from engine.context.ladder.rungs import (
    compact,
    excerpt_huge_texts,
    fold,
    point_to_outputs,
    with_pointers,
    without_old_images,
)
from engine.context.ladder.targets import Target, target_after_refusal, target_for_window
from engine.context.snapshot import Snapshot

UNCOUNTED_MARGIN = 1.5  # by which a provider that has reported nothing yet may count more than Turnleaf


class Progress(Struct, frozen=True):
    """A refused request's sizes, and what its earlier refusals have led to."""

    own_tokens: int
    used_tokens: int  # the same, as the provider counts
    output_limit: int  # the max_tokens that it was sent with, or 0
    rungs: frozenset[Rung]  # tried before
    agent_may_compact: Reason
    is_counted: bool = True  # the provider has counted this window, so `used_tokens` is no mere estimate
    may_pass: bool = False  # the refusal could be a passing fault of the server's


def after_overflow(snapshot: Snapshot, error: ProviderError, progress: Progress) -> LadderResult:
    """Walk the whole ladder for a request that the provider refused as too large."""
    budget = snapshot.budget
    if budget.options.rescue.mode != "diagnose" and (result := _at_no_cost(error, progress)):
        return result
    earlier: tuple[Attempt, ...] = ()
    if error.kind is ErrorKind.TOO_LARGE and Rung.IMAGES not in progress.rungs:
        if (result := _only(snapshot, Rung.IMAGES, without_old_images(snapshot))).plan:
            return result
        earlier = result.attempts
    stated = bool(error.window_tokens)
    if not stated:  # the window is smaller than the refused request, so the anchor and the tail must be small too
        snapshot = replace(snapshot, budget=budget.capped(budget.scaled(progress.own_tokens), budget.cap_source))
    result = descend(
        snapshot, target_after_refusal(budget, progress.own_tokens, progress.agent_may_compact, window_stated=stated)
    )
    return replace(result, attempts=earlier + result.attempts)


def on_request(snapshot: Snapshot, *, fold_only: bool = False) -> LadderResult:
    """Walk the ladder because someone asked. A request that is under its target already is folded."""
    target = target_for_window(snapshot.budget)
    if snapshot.size(snapshot.window) > target.tokens and not fold_only:
        return descend(snapshot, target)
    return _only(snapshot, Rung.FOLD, fold(snapshot, target))


def leave_history_out(snapshot: Snapshot) -> LadderResult:
    """Fold all but the newest step, for a refusal that is due to the history and not to its size."""
    plan = plan_cut(snapshot, Trigger.OVERFLOW, 0)
    return _only(snapshot, Rung.FOLD, plan if plan.events else Reason.NOTHING)


def output_room(window: int, used: int) -> int:
    """Count what a window leaves for the reply, less a margin for what is only estimated. 0 if next to nothing."""
    room = window - int(used * 1.02) - 16
    return room if room >= window // 50 else 0


def _at_no_cost(error: ProviderError, progress: Progress) -> LadderResult | None:
    """Lower max_tokens if only that is too high, or send again if the error's own figures say that it fits."""
    asked, window, used = progress.output_limit, error.window_tokens, progress.used_tokens
    room = output_room(window, used) if window else 0
    # Some servers stop counting at the first token too many, so Turnleaf's own count has to tell what is too high.
    uncounted = error.counts_output and not error.request_tokens
    if uncounted and window and not progress.is_counted:
        room = output_room(window, int(used * UNCOUNTED_MARGIN))
    is_reserve = error.kind is ErrorKind.OUTPUT_RESERVE or (uncounted and _leaves_plenty(window or 0, room, asked))
    if asked and is_reserve and (not window or (room and Rung.RESERVE not in progress.rungs) or 0 < room < asked):
        limit = room if 0 < room < asked else asked // 2
        return LadderResult((Attempt(Rung.RESERVE, Reason.TAKEN, used),), output_limit=limit)
    fits = window and error.request_tokens and error.request_tokens <= window and not error.counts_output
    if (fits or (progress.may_pass and not window)) and Rung.RESEND not in progress.rungs:
        return LadderResult((Attempt(Rung.RESEND, Reason.TAKEN, used),))
    return None


def _leaves_plenty(window: int, room: int, asked: int) -> bool:
    """Whether a lower max_tokens would leave the reply more than an error in the estimate could take from it."""
    return window // 10 < room < asked


def descend(snapshot: Snapshot, target: Target) -> LadderResult:
    """Take the first rung that reaches the target; failing that, the best that fits."""
    result = _descend(snapshot, target)
    if result.plan or result.handed or not target.fit < target.ceiling < snapshot.size(snapshot.window):
        return result
    return _descend(snapshot, replace(target, fit=target.ceiling))


def _descend(snapshot: Snapshot, target: Target) -> LadderResult:
    attempts: list[Attempt] = []
    best = unchanged = with_pointers(snapshot, [])
    for rung, try_rung in ((Rung.POINTERS, point_to_outputs), (Rung.COMPACT, compact), (Rung.FOLD, fold)):
        plan = try_rung(snapshot, target)
        attempts.append(_judge(snapshot, rung, plan, target.tokens))
        if attempts[-1].why is Reason.HANDED:
            return LadderResult(tuple(attempts))
        if isinstance(plan, Plan):
            if plan.size <= target.tokens:
                return LadderResult(tuple(attempts), plan)
            best = min(best, plan, key=lambda candidate: candidate.size)
    plan = excerpt_huge_texts(snapshot, target, best)
    attempts.append(_judge(snapshot, Rung.EXCERPT, plan, target.fit))
    if isinstance(plan, Plan):
        return LadderResult(tuple(attempts), plan if plan.size <= target.fit else None)
    if best.size > target.fit or best is unchanged:
        return LadderResult(tuple(attempts))
    size = snapshot.budget.scaled(best.size)
    taken = next(i for i, attempt in enumerate(attempts) if attempt.tokens == size)
    attempts[taken] = replace(attempts[taken], why=Reason.TAKEN)
    return LadderResult(tuple(attempts), best)


def _only(snapshot: Snapshot, rung: Rung, plan: Plan | Reason) -> LadderResult:
    """Report a walk of one rung, which is taken whatever size it reaches."""
    if isinstance(plan, Reason):
        return LadderResult((Attempt(rung, plan),))
    return LadderResult((Attempt(rung, Reason.TAKEN, snapshot.budget.scaled(plan.size)),), plan)


def _judge(snapshot: Snapshot, rung: Rung, plan: Plan | Reason, limit: int) -> Attempt:
    if isinstance(plan, Reason):
        return Attempt(rung, plan)
    return Attempt(rung, Reason.TAKEN if plan.size <= limit else Reason.NOT_ENOUGH, snapshot.budget.scaled(plan.size))
