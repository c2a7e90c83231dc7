"""Opening a window in time."""

from itertools import takewhile

from django.utils.translation import gettext as _
from msgspec.structs import replace

from engine.archive import plugin_state, trees
from engine.archive.models import Incident, Session
from engine.archive.plugin_state import Duty, Wish, plugin_of
from engine.archive.tree import Tree
from engine.context.commands import command_in
from engine.context.cut import Plan, plan_rollover
from engine.context.events import Tag, Trigger, Window
from engine.context.options import Options
from engine.context.snapshot import Snapshot
from engine.operations import receipts
from engine.operations.outcome import Outcome, or_unwritable
from engine.operations.snapshots import snapshot_at_head
from engine.operations.windows import open_window


@or_unwritable
def roll_over(session: Session, *, preview: bool = False) -> Outcome:
    return trees.transact(
        session, lambda tree: roll_over_at(tree, snapshot_at_head(tree), Trigger.MANUAL, preview=preview)
    )


def roll_over_at(tree: Tree, snapshot: Snapshot, trigger: Trigger, *, preview: bool = False) -> Outcome:
    return apply(tree, snapshot, plan_rollover(snapshot, trigger), preview=preview)


def apply(tree: Tree, snapshot: Snapshot, plan: Plan, *, preview: bool = False) -> Outcome:
    """Open a planned window, or have the session's plugin open it. One that gains nothing is refused."""
    if barred(tree.session, snapshot.budget.options) or not plan.gains:
        return decline(tree, snapshot, plan, preview=preview)
    if not preview and Duty.WINDOWS in plugin_of(tree.session).duties:
        return ask_plugin(tree, snapshot, plan.window.trigger or Trigger.MANUAL)
    receipt = receipts.opened(snapshot, plan, preview=preview)
    if not preview:
        open_window(tree, snapshot, plan, receipt)
    return Outcome(True, receipt, plan.window.number, plan.window.anchor)


def decline(tree: Tree, snapshot: Snapshot, plan: Plan, *, preview: bool = False) -> Outcome:
    bar = barred(tree.session, snapshot.budget.options)
    reason = bar or receipts.too_little(snapshot, plan)
    if not preview:
        note_declined(tree, reason)
    headline = _("No new window") if bar else _("No new window · too little to archive")
    return Outcome(False, receipts.failure(headline, reason), snapshot.window.number)


def ask_plugin(tree: Tree, snapshot: Snapshot, trigger: Trigger) -> Outcome:
    """Leave a rollover for the session's plugin, which takes it up with its next call."""
    session = tree.session
    plugin_state.update(session, wish=Wish(session.window_no, trigger, snapshot.focus))
    tree.save(touch=False)
    receipt = receipts.success(_("Window #%d opens before the agent's next step") % snapshot.next_number)
    return Outcome(True, receipt, snapshot.window.number)


def left_behind(tree: Tree, seq: int) -> Window | None:
    """Find a window that a person has just opened, if a history that ends at `seq` no longer runs through it.

    That happens when the client drops or edits the last exchange. To go back any further is a rewind.
    """
    index, session = tree.index, tree.session
    live = tree.windows[session.window_no]
    if live.trigger is not Trigger.MANUAL or index.window_at(seq).number == live.number:
        return None
    if any(event.is_reply for event in takewhile(lambda event: event.seq > live.at, index.ancestry(session.head))):
        return None  # it has been used
    asked = next((event for event in index.ancestry(live.at) if event.is_user_message), None)
    before = index.last_reply(asked.seq) if asked else None
    return live if before is None or index.leads_to(before, seq) else None


def open_again(tree: Tree, snapshot: Snapshot, lost: Window) -> Outcome:
    """Open a window in place of one that was left behind. Its anchor is written anew, of what the history now holds."""
    later = takewhile(lambda event: event.seq > lost.at, reversed(tree.index.events.values()))
    typed = (command_in(event.block, snapshot.budget.options) for event in later if event.tag is Tag.COMMAND)
    focus = next((command.text for command in typed if command and command.name == "smart-compact"), "")
    return roll_over_at(tree, replace(snapshot, focus=focus), Trigger.MANUAL)


def barred(session: Session, options: Options) -> str:
    """Say why no rollover can be had here, however much there is to archive. Empty if one can."""
    if not options.rollover.enabled:
        return _("Compaction is left to the agent, since config.toml has rollover.enabled = false.")
    if not session.managed:
        return _("The provider keeps this session's history, so Turnleaf cannot manage it.")
    if not plugin_of(session).has_opener:
        return _("Without the gateway only this agent itself can open a window. Type /compact in it.")
    return ""


def note_declined(tree: Tree, reason: str) -> None:
    """Replace the session's last refusal by this one: a pending `new_context` may be refused at every step."""
    refusals = tree.session.incidents.filter(kind=Incident.Kind.DECLINED)
    tree.on_save(refusals.delete)
    tree.on_save(lambda: refusals.create(session=tree.session, kind=Incident.Kind.DECLINED, text=reason))
    tree.save(touch=False)
