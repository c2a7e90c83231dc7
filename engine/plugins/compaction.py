"""Answering an agent's compaction with a new window, at no model call."""

from itertools import takewhile
from typing import Literal

from django.utils.translation import gettext as _
from msgspec import Struct
from msgspec.structs import replace

from engine.agents import agent_named, labels
from engine.archive import plugin_state
from engine.archive.traits import traits_of
from engine.archive.tree import Tree
from engine.context import view
from engine.context.cut import Plan, plan_rollover
from engine.context.events import Event, Kind, Trigger, Window
from engine.context.identity import squashed
from engine.context.memory import PROJECT_TOPIC, USER_TOPIC
from engine.context.reminders import NOTICE_MARK
from engine.context.snapshot import Snapshot
from engine.context.tokens import tokens_of
from engine.context.user_messages import rewound_to
from engine.operations import cold_cache, receipts, rescue, rollover
from engine.operations.snapshots import snapshot_at, snapshot_at_head
from engine.operations.windows import open_window
from engine.plugins.due import note_told
from engine.plugins.messages import Cause, Compact
from engine.plugins.opening import Wanted, as_one_message

TRIGGERS = {
    Cause.DUE: Trigger.PRESSURE,
    Cause.MANUAL: Trigger.MANUAL,
    Cause.AUTO: Trigger.PRESSURE,
    Cause.OVERFLOW: Trigger.OVERFLOW,
    Cause.REFUSED: Trigger.OVERFLOW,
}


class Decision(Struct, frozen=True):
    action: Literal["open", "skip", "own"]
    receipt: str = ""
    window: Window | None = None


def decide(tree: Tree, call: Compact) -> Decision:
    """Open the window that a compaction is to leave, unless it would gain nothing or the settings forbid it."""
    _follow_rewind(tree, call.last_reply or "")
    session, snapshot = tree.session, snapshot_at_head(tree)
    live, options = snapshot.window, snapshot.budget.options
    if call.trigger is Cause.SUMMARISED:
        return _beside_summary(tree, snapshot, call)
    if rollover.barred(session, options) or not snapshot.path:
        return Decision("skip" if call.trigger in (Cause.DUE, Cause.REFUSED) else "own")
    if call.trigger is Cause.REFUSED and not rescue.new_window_may_cure(call.text or "", options.rescue):
        return Decision("skip")

    trigger, focus = TRIGGERS[call.trigger], (call.text or "").strip() if call.trigger is Cause.MANUAL else ""
    if trigger is not Trigger.OVERFLOW and (wish := plugin_state.wish_of(session)):
        trigger, focus = wish.trigger, focus or wish.focus
    elif call.trigger is Cause.DUE and cold_cache.is_due(session, options):
        trigger = Trigger.COLD_CACHE
    is_unchanged = live.by_plugin and live.at == snapshot.at
    if is_unchanged and not (focus or call.splices or trigger is Trigger.OVERFLOW or _has_arrived(snapshot, call)):
        return Decision("open", session.windows.get(number=live.number).receipt, live)  # the first answer was lost

    # A refused block may lie in the newest step, and so may what overflows a window that has just opened.
    keeps = trigger is not Trigger.OVERFLOW or (call.trigger is Cause.OVERFLOW and not is_unchanged)
    plan = _plan(tree, replace(snapshot, focus=focus), call, trigger, keeps=keeps)
    if call.trigger is not Cause.AUTO and trigger is not Trigger.OVERFLOW and not plan.gains:
        plugin_state.update(session, wish=None)
        return Decision("skip", rollover.decline(tree, snapshot, plan).receipt)
    receipt = "\n".join(filter(None, [receipts.opened(snapshot, plan, preview=False), _cut_warning(snapshot, plan)]))
    open_window(tree, snapshot, plan, receipt)
    return Decision("open", receipt, plan.window)


def _follow_rewind(tree: Tree, last_reply: str) -> None:
    """Move the head back if the agent's history ends earlier. A rewind shows in no log until the next message."""
    later, ending = list[Event](), squashed(last_reply)
    for event in tree.index.ancestry(tree.session.head if ending else 0):
        if event.is_reply and (event.block.call_id == last_reply or squashed(event.block.text[-400:]).endswith(ending)):
            if place := rewound_to(event, later[::-1]):
                tree.session.move_head(place)
            return
        later.append(event)


def _has_arrived(snapshot: Snapshot, call: Compact) -> bool:
    return not call.gateway and view.carrier(snapshot.path, snapshot.window) is not None


def _plan(tree: Tree, snapshot: Snapshot, call: Compact, trigger: Trigger, *, keeps: bool) -> Plan:
    """Plan a window whose tail the agent can keep, and the provider will take."""
    keeps, most = keeps and call.tail != "none", None
    if call.tail == "verbatim":
        # A reminder would be false in the new window. A gateway takes out bound thinking, which a provider refuses.
        steps = list(takewhile(lambda event: event.topic != labels.REMINDER.topic, reversed(snapshot.path)))
        most = tokens_of(steps)
        keeps = keeps and (call.gateway or not _has_bound_thinking(tree, snapshot))
    if call.tail == "agent" or trigger is Trigger.OVERFLOW or not keeps:
        most = 0
    wanted = Wanted(
        texts=agent_named(call.agent).restored(snapshot.lineage, call.facts or {}),
        keeps=keeps,
        unseen=call.gateway and trigger is not Trigger.OVERFLOW,
        chooses=call.tail == "agent",
        mark=call.mark or "",
    )
    plan = as_one_message(snapshot, plan_rollover(snapshot, trigger, most), wanted)
    return replace(plan, window=replace(plan.window, held=not call.splices))


def _has_bound_thinking(tree: Tree, snapshot: Snapshot) -> bool:
    live = takewhile(lambda event: event.seq >= snapshot.window.cut, reversed(snapshot.lineage))
    binds = traits_of(tree.session).binds_thinking
    return binds and any(event.block.kind is Kind.THOUGHT for event in live)


def _beside_summary(tree: Tree, snapshot: Snapshot, call: Compact) -> Decision:
    """Write the opening for a window that the agent's own summary has opened. It comes as a notice."""
    live = snapshot.window
    if live.trigger is not Trigger.COMPACTION or not live.at or not snapshot.budget.options.rollover.enabled:
        return Decision("skip")
    before = snapshot_at(tree, tree.index.lineage(live.at), live.at, snapshot.budget.options)
    before = replace(before, window=tree.windows.get(live.previous, Window()), next_number=live.number)
    window = _plan(tree, before, call, Trigger.COMPACTION, keeps=False).window
    if window.memory:
        note_told(tree, [f"{live.number}:{PROJECT_TOPIC}", f"{live.number}:{USER_TOPIC}{window.memory.revision}"])
    receipt = receipts.success(_("Window #%d opened by the agent's own compaction") % live.number)
    return Decision("open", receipt, replace(window, anchor=f"{NOTICE_MARK}\n{window.anchor}"))


def _cut_warning(snapshot: Snapshot, plan: Plan) -> str:
    if not any(snapshot.archive[seq].is_user_message for seq, _chars in plan.window.excerpts):
        return ""
    return _("⚠️ A message of yours was too large to keep whole. It is archived, and the model can look it up.")
