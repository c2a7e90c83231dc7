"""Planning a new window: where to cut, what to keep, and whether it is worth it. A preview is a plan not applied."""

from collections import Counter
from collections.abc import Sequence
from itertools import accumulate, takewhile

from msgspec import Struct, field

from engine.context import standing, user_messages, view
from engine.context.anchor import AnchorInput, write_anchor
from engine.context.budget import Band, Budget
from engine.context.events import Event, Tag, Trigger, Window
from engine.context.notes import by_the_model
from engine.context.snapshot import Snapshot
from engine.context.tokens import count, tokens_of

ANCHOR_CHARS_PER_FREE_TOKEN, MIN_ANCHOR_CHARS = 0.6, 500
MATERIAL_RATIO = 0.6  # what was handed over with a request stays, if the window is then no fuller than this
MIN_TAIL_RATIO = 0.35  # of a request, past the window's opening, for a rollover that only a budget calls for
_CLEAN_PAGE = (Trigger.MANUAL, Trigger.COLD_CACHE, Trigger.COMPACTION)


class Plan(Struct, frozen=True):
    """A window that could be opened, and what opening it would do."""

    window: Window
    size: int  # of the request through that window
    left_out: Sequence[Event] = ()
    anchor_tokens: int = 0
    redactions: Counter[str] = field(default_factory=Counter)

    @property
    def events(self) -> int:
        """How many of the agent's own events it leaves out."""
        return sum(not event.is_ours for event in self.left_out)

    @property
    def tokens(self) -> int:
        return tokens_of(self.left_out)

    @property
    def gains(self) -> bool:
        """Whether it leaves out more than its anchor adds."""
        return self.events > 0 and self.tokens > self.anchor_tokens


def pressure_pays(budget: Budget, used: int, tail_ratio: float) -> bool:
    """Whether a full window is worth rolling over, when that share of it lies past its opening.

    Under a budget that the orders alone nearly fill, a new window at each step would cost more than it saves.
    """
    return tail_ratio >= MIN_TAIL_RATIO or budget.uncapped().band(used) is Band.FORCED


def plan_rollover(snapshot: Snapshot, trigger: Trigger, most_kept: int | None = None) -> Plan:
    """Plan a rollover. A person gets a clean page; the gateway and the model, being in mid-work, keep recent steps.

    `most_kept`, if given, limits the tokens of those.
    """
    budget, options = snapshot.budget, snapshot.budget.options.rollover
    if trigger not in _CLEAN_PAGE:
        tail = budget.share(options.retain_ratio)
        plan = plan_cut(snapshot, trigger, tail if most_kept is None else min(tail, most_kept))
        if plan.size < budget.share(options.threshold_ratio):  # or large orders would leave no room for new work
            return plan
    return plan_cut(snapshot, trigger, 0)


def plan_cut(snapshot: Snapshot, trigger: Trigger, tail_tokens: int) -> Plan:
    """Plan a window whose tail is the newest step, and as many more whole steps as fit in `tail_tokens`."""
    if not snapshot.path:
        return Plan(snapshot.window, snapshot.prompt_tokens)
    window, redactions = _next_window(
        snapshot.answered() if trigger is Trigger.MANUAL else snapshot, trigger, tail_tokens
    )
    after = snapshot.visible(window)
    tail = snapshot.path[view.tail_start(snapshot.path, window) :]
    staying = {0, *(event.seq for event in (*after, *tail))}
    left_out = [event for event in snapshot.visible(snapshot.window) if event.seq not in staying]
    added = tokens_of(event for event in after if not event.seq)  # the anchor, and the lines that go with it
    return Plan(window, snapshot.prompt_tokens + tokens_of(after), left_out, added, redactions)


def _next_window(snapshot: Snapshot, trigger: Trigger, tail_tokens: int) -> tuple[Window, Counter[str]]:
    """Choose a window's cut and what it keeps, and write its anchor. Also count what was redacted there."""
    start = _cut_index(snapshot, tail_tokens)
    tail = {event.seq for event in snapshot.path[start:]}
    before_cut, budget = standing.as_loaded(snapshot.path[:start], snapshot.archive), snapshot.budget
    taken = snapshot.prompt_tokens + tokens_of(standing.in_force(before_cut))
    spare = 0 if trigger in _CLEAN_PAGE else budget.share(MATERIAL_RATIO) - taken
    first, newest = (tuple(e.seq for e in said if e.seq not in tail) for said in user_messages.to_keep(snapshot, spare))
    cut, kept = snapshot.path[start].seq, {*first, *newest}
    anchor = write_anchor(
        AnchorInput(
            number=snapshot.next_number,
            path=snapshot.lineage,
            cut=cut,
            kept=kept,
            notes=by_the_model(snapshot.notes),
            tasks=snapshot.tasks,
            wordings=snapshot.wordings,
            is_subagent=snapshot.is_subagent,
            max_chars=_anchor_chars(snapshot),
            history_tool=snapshot.history_tool,
            notes_tool=snapshot.notes_tool,
            focus=snapshot.focus,
            inherited=snapshot.inherited,
        )
    )
    staying = tail | kept
    shape = Window(
        cut=cut,
        first=first,
        newest=newest,
        anchor=anchor.text,
        pointers=(
            *standing.crowded_out(before_cut, budget, snapshot.prompt_tokens),
            *(seq for seq in snapshot.window.pointers if seq in staying),
        ),
        excerpts=tuple(pair for pair in snapshot.window.excerpts if pair[0] in staying),
    )
    return snapshot.successor(shape, trigger), anchor.redactions


def _anchor_chars(snapshot: Snapshot) -> int:
    """Size an anchor. Beside a system prompt that nearly fills the model, it takes a fifth of what is left."""
    pinned = count(snapshot.memory.text) if snapshot.memory else 0
    free = snapshot.budget.window_share(1) - snapshot.prompt_tokens - pinned
    return min(snapshot.budget.anchor_chars, max(int(free * ANCHOR_CHARS_PER_FREE_TOKEN), MIN_ANCHOR_CHARS))


def _cut_index(snapshot: Snapshot, tail_tokens: int) -> int:
    live = view.tail_start(snapshot.path, snapshot.window)
    if live == len(snapshot.path):  # a plugin's window that kept nothing, before its first request
        return max(view.step_starts_near(snapshot.path, live - 1), default=0)
    events = snapshot.path[live:]
    fitting = takewhile(lambda tokens: tokens <= tail_tokens, accumulate(event.tokens for event in reversed(events)))
    earliest = len(snapshot.path) - len(list(fitting))
    starts = [i for i in view.step_starts_near(snapshot.path, earliest) if i >= live] or [live]
    summary = max((i for i, event in enumerate(events, live) if event.tag is Tag.SUMMARY), default=-1)
    starts = [i for i in starts if i > summary] or starts  # the new anchor takes the place of the agent's summary
    return next((i for i in starts if i >= earliest), starts[-1])
