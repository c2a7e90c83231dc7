"""The rungs that cost history. Each plans a window, or says why it cannot."""

from msgspec.structs import replace

from engine.context import view
from engine.context.cut import Plan, plan_cut, plan_rollover
from engine.context.events import Event, Kind, Role, Tag, Trigger
from engine.context.ladder.results import Reason
from engine.context.ladder.targets import Target
from engine.context.snapshot import Snapshot
from engine.context.standing import is_loaded
from engine.context.tokens import tokens_of
from engine.context.user_messages import open_requests, turns_of
from engine.context.wordings import Meaning

LARGE_OUTPUT_TOKENS = 200  # a pointer saves too little on anything shorter
MAX_POINTER_TOKENS = 32
MIN_EXCERPT_CHARS = 50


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
    return with_pointers(snapshot, chosen) if chosen else Reason.NOTHING


def point_to_outputs(snapshot: Snapshot, target: Target) -> Plan | Reason:
    """Replace large tool outputs by pointers, oldest first and no further than needed. The recent tail stays."""
    shown = snapshot.visible(snapshot.window)
    later = tokens_of(shown)
    excess = snapshot.prompt_tokens + later - target.tokens
    recent = min(snapshot.budget.fold_tail_tokens, target.tokens // 3)
    chosen = []
    for event in shown[: max(view.step_starts_near(shown, len(shown) - 1), default=0)]:
        if excess <= 0 or later <= recent:
            break
        later -= event.tokens
        if event.block.kind is Kind.RESULT and event.tokens > LARGE_OUTPUT_TOKENS and not _comes_once(snapshot, event):
            chosen.append(event)
            excess -= event.tokens - MAX_POINTER_TOKENS
    return with_pointers(snapshot, chosen) if chosen else Reason.NOTHING


def _comes_once(snapshot: Snapshot, result: Event) -> bool:
    """Whether a result holds what no repeated call gives again: instructions, or the id of a running job."""
    return is_loaded(result) or snapshot.wordings.find(Meaning.JOB, snapshot.archive[result.seq].block) is not None


def compact(snapshot: Snapshot, target: Target) -> Plan | Reason:
    """Roll over, or where rollover is off, ask the agent to compact its own history."""
    options = snapshot.budget.options
    if options.rescue.mode == "fold":
        return Reason.OFF
    if options.rollover.enabled:
        plan = plan_rollover(snapshot, Trigger.OVERFLOW)
        return plan if plan.gains else Reason.NOTHING
    return (
        target.agent_may_compact
        if options.rescue.allow_model_compaction and not options.rescue.zero_model_only
        else Reason.OFF
    )


def fold(snapshot: Snapshot, target: Target) -> Plan | Reason:
    """Fold the oldest range into a digest. The tail gives up steps where the target calls for it."""
    plan = plan_cut(snapshot, Trigger.OVERFLOW, snapshot.budget.fold_tail_tokens)
    if plan.size > target.tokens:
        tail = tokens_of(snapshot.path[view.tail_start(snapshot.path, plan.window) :])
        growth = snapshot.budget.anchor_chars // 3 - plan.anchor_tokens  # what is folded lengthens the anchor
        plan = plan_cut(snapshot, Trigger.OVERFLOW, tail - (plan.size - target.tokens) - max(0, growth))
    if not plan.gains:
        return Reason.NOTHING
    return plan if plan.tokens >= snapshot.budget.min_fold_tokens else Reason.TOO_LITTLE


def excerpt_huge_texts(snapshot: Snapshot, target: Target, base: Plan) -> Plan | Reason:
    """Cut huge texts to head and tail. The newest request is cut only if it cannot fit otherwise (law 5)."""
    if not snapshot.budget.options.rescue.trim_oversized_messages:
        return Reason.OFF
    if not target.certain:
        return Reason.ASSUMED
    whole = replace(base.window, excerpts=())
    shown = snapshot.visible(whole)
    newest = {event.seq for event in open_requests(turns_of(snapshot.lineage), snapshot.budget)}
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
    kept = dict.fromkeys(cuts, length)
    if "excerpt_chars" not in snapshot.budget.options.rescue.model_fields_set:
        room = max(target.request_room, target.tokens) - (size - sum(cuts.values()))
        kept |= _longest_excerpts([event for event in request if event.seq in cuts], length, room)
    window = replace(whole, excerpts=tuple(kept.items()))
    return _unfolded(snapshot, target, window.excerpts) or replace(base, window=window, size=snapshot.size(window))


def _longest_excerpts(cut: list[Event], chars: int, room: int) -> dict[int, int]:
    """Lengthen the excerpts of a request's texts until they take up so many more tokens."""

    def size(length: int) -> int:
        return tokens_of(view.excerpt(event, length) for event in cut)

    texts = [event.block.text for event in cut if len(event.block.text) > 2 * chars]
    if room <= 0 or not texts:
        return {}
    allowed = size(chars) + room
    length = chars + int(room / tokens_of(cut) * sum(map(len, texts)) / len(texts) / 2)
    while length > chars and (taken := size(length)) > allowed:  # its ends may be denser than its middle
        length = int(length * allowed / taken * 0.99)
    return dict.fromkeys((event.seq for event in cut), max(chars, length))


def _unfolded(snapshot: Snapshot, target: Target, excerpts: tuple[tuple[int, int], ...]) -> Plan | None:
    """Plan the same excerpts without a fold, if they make it needless."""
    together = tuple((dict(snapshot.window.excerpts) | dict(excerpts)).items())
    lighter = replace(snapshot, window=replace(snapshot.window, excerpts=together))
    plans = (with_pointers(lighter, []), point_to_outputs(lighter, target))
    return next((plan for plan in plans if isinstance(plan, Plan) and plan.size <= target.tokens), None)


def _fewest_cuts(candidates: list[Event], chars: int, excess: int) -> dict[int, int]:
    """Choose texts to cut, oldest first, and return the tokens saved by seq. A cut made needless is taken back."""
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


def with_pointers(snapshot: Snapshot, events: list[Event]) -> Plan:
    """Plan the live window again, with pointers in place of these events."""
    pointers = (*snapshot.window.pointers, *(event.seq for event in events))
    window = snapshot.successor(replace(snapshot.window, pointers=pointers), Trigger.OVERFLOW)
    return Plan(window, snapshot.size(window), events)
