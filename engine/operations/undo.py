"""Going back to the window before. Nothing is deleted: a new window takes the old one's shape."""

from django.utils.translation import gettext as _
from msgspec.structs import replace

from engine.archive import trees
from engine.archive.models import Session
from engine.archive.plugin_state import plugin_of
from engine.archive.tree import Tree
from engine.context.budget import Band
from engine.context.cut import Plan
from engine.context.events import Trigger
from engine.context.snapshot import Snapshot
from engine.operations import memory, receipts
from engine.operations.continuation import going_on_from
from engine.operations.outcome import Outcome, or_unwritable
from engine.operations.snapshots import snapshot_at_head
from engine.operations.windows import open_window


@or_unwritable
def undo(session: Session, *, preview: bool = False) -> Outcome:
    return trees.transact(session, lambda tree: undo_at(tree, snapshot_at_head(tree), preview=preview))


def undo_at(tree: Tree, snapshot: Snapshot, *, preview: bool = False) -> Outcome:
    live, budget = snapshot.window, snapshot.budget

    def refused(reason: str) -> Outcome:
        return Outcome(False, receipts.failure(_("Nothing undone"), reason), live.number)

    if not (before := tree.windows.get(live.previous)):
        return refused(_("The model already sees this session from its start."))
    if live.is_final or (not live.cut and plugin_of(tree.session).is_alone and _has_been_answered(snapshot)):
        reason = _("The agent has put this window in place of its own history, and cannot send the earlier one again.")
        return refused(reason)
    if live.by_plugin:  # the agent still has all of its history, which a gateway is not shown
        snapshot = replace(snapshot, path=snapshot.lineage)
    # An undo of an undo goes further back, and never past a compaction.
    previous = 0 if before.is_final else before.previous
    window = replace(snapshot.answered().successor(before, Trigger.UNDO), previous=previous)
    if plugin_of(tree.session).is_alone:  # which gives pins and notes as news, where no anchor holds them
        window = replace(window, memory=before.memory)
    size = snapshot.size(window)
    if budget.band(budget.scaled(size)) is Band.FORCED:
        reason = _("Window #%(old)d would hold %(size)d tokens now, and a rollover is forced at %(forced)d.")
        return refused(reason % {"old": before.number, "size": budget.scaled(size), "forced": budget.forced})
    first = (
        _("Window #%(new)d would open with all that #%(old)d held")
        if preview
        else _("Window #%(new)d opened with all that #%(old)d held")
    )
    receipt = receipts.success(
        first % {"new": window.number, "old": before.number}, receipts.budget_left(snapshot, size)
    )
    if not preview and live.anchor and not live.cut and not before.anchor:  # a hand-over, whose pins go with it
        with going_on_from(tree, None):
            open_window(tree, snapshot, Plan(replace(window, memory=memory.at_opening(tree, budget)), size), receipt)
    elif not preview:
        open_window(tree, snapshot, Plan(window, size), receipt)
    return Outcome(True, receipt, window.number, window.anchor)


def _has_been_answered(snapshot: Snapshot) -> bool:
    """Whether the model has replied in the live window, so that a plugin has given it the window's anchor."""
    return any(event.is_reply and event.seq > snapshot.window.at for event in snapshot.lineage)
