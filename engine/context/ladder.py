"""The rescue ladder: the cheapest step that brings a request under its target."""

from enum import StrEnum

from msgspec import Struct
from msgspec.structs import replace

from engine.context import view
from engine.context.cut import Plan, Snapshot, newest_request, plan_cut, plan_rollover, requests_of, tokens_of
from engine.context.events import Event, Kind, Role, Tag, Trigger

LARGE_OUTPUT_TOKENS = 200  # a pointer saves too little on anything shorter
MAX_POINTER_TOKENS = 32
MIN_EXCERPT_CHARS = 50
CEILING_RATIO = 0.98


class Rung(StrEnum):
    RESEND = "resend"
    RESERVE = "max_tokens"
    IMAGES = "images"
    POINTERS = "T1"
    SLOT = "T2"
    FOLD = "T3"
    EXCERPT = "T4"


class Reason(StrEnum):
    """Why a step was taken, or gave way to the next."""

    TAKEN = "taken"
    HANDED = "handed"  # to the agent's own compaction
    NOTHING = "nothing"  # there was nothing for it to work on
    NOT_ENOUGH = "not-enough"
    TOO_LITTLE = "too-little"  # less than min_fold_tokens
    OFF = "off"
    LANE_CLOSED = "lane-closed"
    NO_SMALLER = "no-smaller"  # the agent was asked before, and its next request had not shrunk
    ASSUMED = "assumed"  # the window is only a guess


class Attempt(Struct, frozen=True):
    rung: Rung
    why: Reason
    tokens: int = 0  # the request's size after it, as the provider counts


class Target(Struct, frozen=True):
    """In Turnleaf's own tokens."""

    tokens: int
    fit: int  # accepted where the target is out of reach, rather than leave a session stuck
    certain: bool = True  # that the request is too large: a provider said so, or the window is known
    agent_lane: Reason = Reason.OFF  # HANDED if T2 may ask the agent to compact
    ceiling: int = 0  # just under the window: the last resort, where the orders alone are past `fit`


class LadderResult(Struct, frozen=True):
    tried: tuple[Attempt, ...]
    plan: Plan | None = None

    @property
    def handed(self) -> bool:
        return any(step.why is Reason.HANDED for step in self.tried)


def descend(snapshot: Snapshot, target: Target) -> LadderResult:
    result = _descend(snapshot, target)
    if result.plan or result.handed or not target.fit < target.ceiling < snapshot.size(snapshot.window):
        return result
    return _descend(snapshot, replace(target, fit=target.ceiling))


def _descend(snapshot: Snapshot, target: Target) -> LadderResult:
    tried: list[Attempt] = []
    best = unchanged = _with_pointers(snapshot, [])
    for rung, attempt in ((Rung.POINTERS, _pointers), (Rung.SLOT, _slot), (Rung.FOLD, fold)):
        plan = attempt(snapshot, target)
        tried.append(_verdict(snapshot, rung, plan, target.tokens))
        if tried[-1].why is Reason.HANDED:
            return LadderResult(tuple(tried))
        if isinstance(plan, Plan):
            if plan.size <= target.tokens:
                return LadderResult(tuple(tried), plan)
            best = min(best, plan, key=lambda candidate: candidate.size)
    plan = _excerpts(snapshot, target, best)
    tried.append(_verdict(snapshot, Rung.EXCERPT, plan, target.fit))
    if isinstance(plan, Plan):
        return LadderResult(tuple(tried), plan if plan.size <= target.fit else None)
    if best.size > target.fit or best is unchanged:
        return LadderResult(tuple(tried))
    size = snapshot.budget.scaled(best.size)
    taken = next(i for i, step in enumerate(tried) if step.tokens == size)
    tried[taken] = replace(tried[taken], why=Reason.TAKEN)
    return LadderResult(tuple(tried), best)


def fold(snapshot: Snapshot, target: Target) -> Plan | Reason:
    """T3. The tail gives up steps where the target calls for it."""
    plan = plan_cut(snapshot, Trigger.OVERFLOW, snapshot.budget.fold_tail_tokens)
    if plan.size > target.tokens:
        tail = tokens_of(snapshot.path[view.tail_start(snapshot.path, plan.window) :])
        growth = snapshot.budget.anchor_chars // 3 - plan.anchor_tokens  # what is folded lengthens the anchor
        plan = plan_cut(snapshot, Trigger.OVERFLOW, tail - (plan.size - target.tokens) - max(0, growth))
    if not plan.gains:
        return Reason.NOTHING
    return plan if plan.tokens >= snapshot.budget.min_fold_tokens else Reason.TOO_LITTLE


def without_old_images(snapshot: Snapshot) -> Plan | Reason:
    """Leave out the oldest images until the request has half its bytes. The newest step keeps its own."""
    shown = snapshot.visible(snapshot.window)
    excess = sum(len(event.block.text) + len(event.block.media) for event in shown) // 2
    old = shown[: max(view.step_starts(shown), default=0)]
    chosen = []
    for event in old:
        if excess > 0 and event.block.media_tokens and event.block.kind in (Kind.IMAGE, Kind.RESULT):
            chosen.append(event)
            excess -= len(event.block.media)
    return _with_pointers(snapshot, chosen) if chosen else Reason.NOTHING


def _pointers(snapshot: Snapshot, target: Target) -> Plan | Reason:
    """T1, oldest first and no further than needed. Outputs in the recent tail are left alone."""
    shown = snapshot.visible(snapshot.window)
    later = tokens_of(shown)
    excess = snapshot.prompt_tokens + later - target.tokens
    recent = min(snapshot.budget.fold_tail_tokens, target.tokens // 3)
    chosen = []
    for event in shown[: max(view.step_starts(shown), default=0)]:
        if excess <= 0 or later <= recent:
            break
        later -= event.tokens
        if event.block.kind is Kind.RESULT and event.tokens > LARGE_OUTPUT_TOKENS:
            chosen.append(event)
            excess -= event.tokens - MAX_POINTER_TOKENS
    return _with_pointers(snapshot, chosen) if chosen else Reason.NOTHING


def _slot(snapshot: Snapshot, target: Target) -> Plan | Reason:
    """T2: ask whoever holds the compaction slot."""
    options = snapshot.budget.options
    if options.rescue.mode == "fold":
        return Reason.OFF
    if options.rollover.enabled:
        plan = plan_rollover(snapshot, Trigger.OVERFLOW)
        return plan if plan.gains else Reason.NOTHING
    return (
        target.agent_lane
        if options.rescue.allow_model_compaction and not options.rescue.zero_model_only
        else Reason.OFF
    )


def _excerpts(snapshot: Snapshot, target: Target, base: Plan) -> Plan | Reason:
    """T4. The newest request is cut only if it cannot fit otherwise (law 5)."""
    if not snapshot.budget.options.rescue.trim_oversized_messages:
        return Reason.OFF
    if not target.certain:
        return Reason.ASSUMED
    whole = replace(base.window, excerpts=())
    shown = snapshot.visible(whole)
    newest = {event.seq for event in newest_request(requests_of(snapshot.lineage))}
    others = [event for event in shown if _may_excerpt(event) and event.seq not in newest]
    request = [event for event in shown if _may_excerpt(event) and event.seq in newest]
    size, chars = snapshot.prompt_tokens + tokens_of(shown), snapshot.budget.excerpt_chars
    lengths = [max(MIN_EXCERPT_CHARS, chars // divisor) for divisor in (1, 4, 16)]
    for candidates, length in [(events, length) for events in (others, others + request) for length in lengths]:
        cuts = _fewest_cuts(candidates, length, size - target.tokens)
        if size - sum(cuts.values()) <= target.fit:
            break
    if not cuts:
        return Reason.NOTHING
    window = replace(whole, excerpts=tuple((seq, length) for seq in cuts))
    return _unfolded(snapshot, target, window.excerpts) or replace(base, window=window, size=snapshot.size(window))


def _unfolded(snapshot: Snapshot, target: Target, excerpts: tuple[tuple[int, int], ...]) -> Plan | None:
    """With the huge texts cut, there may be no need to fold what came before them."""
    together = tuple((dict(snapshot.window.excerpts) | dict(excerpts)).items())
    lighter = replace(snapshot, window=replace(snapshot.window, excerpts=together))
    plans = (_with_pointers(lighter, []), _pointers(lighter, target))
    return next((plan for plan in plans if isinstance(plan, Plan) and plan.size <= target.tokens), None)


def _fewest_cuts(candidates: list[Event], chars: int, excess: int) -> dict[int, int]:
    """The tokens saved by seq, cutting from the front. A cut that a later one made needless is taken back."""
    cuts: dict[int, int] = {}
    for event in candidates:
        if excess > 0 and (saved := event.tokens - view.excerpt(event, chars).tokens) > 0:
            cuts[event.seq] = saved
            excess -= saved
    for seq, saved in reversed(list(cuts.items())):
        if excess + saved <= 0:
            del cuts[seq]
            excess += saved
    return cuts


def _may_excerpt(event: Event) -> bool:
    orders = event.tag is Tag.STANDING or event.block.role is Role.SYSTEM
    has_text = event.block.kind in (Kind.TEXT, Kind.RESULT, Kind.CALL)
    return bool(event.seq) and not orders and (has_text or event.block.role is Role.USER)


def _with_pointers(snapshot: Snapshot, events: list[Event]) -> Plan:
    pointers = (*snapshot.window.pointers, *(event.seq for event in events))
    window = snapshot.successor(replace(snapshot.window, pointers=pointers), Trigger.OVERFLOW)
    return Plan(window, snapshot.size(window), events)


def _verdict(snapshot: Snapshot, rung: Rung, plan: Plan | Reason, limit: int) -> Attempt:
    if isinstance(plan, Reason):
        return Attempt(rung, plan)
    return Attempt(rung, Reason.TAKEN if plan.size <= limit else Reason.NOT_ENOUGH, snapshot.budget.scaled(plan.size))
