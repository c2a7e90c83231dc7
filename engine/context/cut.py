"""Planning a new window: where to cut, what to keep, and whether it is worth it. A preview is a plan not applied."""

from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import accumulate, takewhile

from msgspec import Struct, field

from engine.context import view
from engine.context.anchor import Handover, write_anchor
from engine.context.events import Cue, Event, Kind, Role, Tag, Trigger, Window
from engine.context.notes import by_author
from engine.context.snapshot import Snapshot
from engine.context.tokens import tokens_of

CROWDING_RATIO = 0.1  # a first request larger than this share of the window is left to the digest
CUES_RATIO = 0.25  # likewise for the cues that followed the newest request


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


def plan_rollover(snapshot: Snapshot, trigger: Trigger) -> Plan:
    """Plan a rollover. A person gets a clean page; the gateway and the model, being in mid-work, keep recent steps."""
    budget, options = snapshot.budget, snapshot.budget.options.rollover
    if trigger not in (Trigger.MANUAL, Trigger.COMPACTION):
        plan = plan_cut(snapshot, trigger, budget.share(options.retain_ratio))
        if plan.size < budget.share(options.threshold_ratio):  # or large orders would leave no room for new work
            return plan
    return plan_cut(snapshot, trigger, 0)


def plan_cut(snapshot: Snapshot, trigger: Trigger, tail_tokens: int) -> Plan:
    """Plan a window whose tail is the newest step, and as many more whole steps as fit in `tail_tokens`."""
    if not snapshot.path:
        return Plan(snapshot.window, snapshot.prompt_tokens)
    start = _cut_index(snapshot, tail_tokens)
    tail = {event.seq for event in snapshot.path[start:]}
    first, newest = (tuple(e.seq for e in request if e.seq not in tail) for request in _requests_to_keep(snapshot))
    cut, kept = snapshot.path[start].seq, {*first, *newest}
    models_notes, user_notes = by_author(snapshot.notes)
    anchor = write_anchor(
        Handover(
            number=snapshot.next_number,
            path=snapshot.lineage,
            cut=cut,
            kept=kept,
            notes=models_notes,
            user_notes=user_notes,
            pins=snapshot.pins,
            tasks=snapshot.tasks,
            max_chars=snapshot.budget.anchor_chars,
            history_tool=snapshot.history_tool,
            notes_tool=snapshot.notes_tool,
            focus=snapshot.focus,
        )
    )
    staying = tail | kept
    shape = Window(
        cut=cut,
        first=first,
        newest=newest,
        anchor=anchor.text,
        pointers=tuple(seq for seq in snapshot.window.pointers if seq in staying),
        excerpts=tuple(pair for pair in snapshot.window.excerpts if pair[0] in staying),
    )
    window = snapshot.successor(shape, trigger)
    after = snapshot.visible(window)
    staying |= {0, *(event.seq for event in after)}
    left_out = [event for event in snapshot.visible(snapshot.window) if event.seq not in staying]
    added = tokens_of(event for event in after if not event.seq)  # the anchor, and the first request's mark
    return Plan(window, snapshot.prompt_tokens + tokens_of(after), left_out, added, anchor.redactions)


def requests_of(path: Iterable[Event]) -> list[list[Event]]:
    """Group what the user asked by turn. One request may be several texts and images."""
    turns: list[list[Event]] = [[]]
    for event in path:
        if event.is_request:
            turns[-1].append(event)
        elif event.block.role is Role.ASSISTANT and turns[-1]:
            turns.append([])
    return [turn for turn in turns if turn]


def newest_request(turns: Sequence[list[Event]]) -> list[Event]:
    """Return the newest request. If that is an image alone, which gives no orders, add the last words before it."""
    worded = next((turn for turn in reversed(turns) if any(e.block.kind is Kind.TEXT for e in turn)), [])
    return worded + turns[-1] if turns and turns[-1] is not worded else worded


def _cut_index(snapshot: Snapshot, tail_tokens: int) -> int:
    live = view.tail_start(snapshot.path, snapshot.window)
    starts = [i for i in view.step_starts(snapshot.path) if i >= live] or [live]
    summary = max((i for i, event in enumerate(snapshot.path) if event.tag is Tag.SUMMARY), default=-1)
    starts = [i for i in starts if i > summary] or starts  # the new anchor takes the place of the agent's summary
    before = [0, *accumulate(event.tokens for event in snapshot.path)]
    return next((i for i in starts if before[-1] - before[i] <= tail_tokens), starts[-1])


def _requests_to_keep(snapshot: Snapshot) -> tuple[list[Event], list[Event]]:
    turns = requests_of(snapshot.lineage) or [[]]
    first, newest = turns[0], newest_request(turns)
    roomy = tokens_of(first) <= snapshot.budget.share(CROWDING_RATIO)
    pinned = first[:1] != newest[:1] and roomy and snapshot.budget.options.rescue.pin_first_user_message
    return first if pinned else [], newest + _cues(snapshot)


def _cues(snapshot: Snapshot) -> list[Event]:
    """Find what the agent set the model to do since the user last spoke: the newest of each kind that fits."""
    since = takewhile(lambda event: not event.is_request, reversed(snapshot.lineage))
    topics, room, cues = set(Cue), snapshot.budget.share(CUES_RATIO), []
    for event in since:
        if event.tag is Tag.INJECTED and event.topic in topics:
            topics -= {event.topic}
            if event.tokens <= room:
                cues.append(event)
                room -= event.tokens
    return cues[::-1]
