"""Writing a planned window to the archive."""

import logging
from functools import partial

from engine.archive import counters, records
from engine.archive.compression import printable
from engine.archive.models import Session
from engine.archive.signals import window_opened
from engine.archive.tree import Tree
from engine.context.cut import Plan
from engine.context.events import Trigger
from engine.context.snapshot import Snapshot
from engine.operations import meter

log = logging.getLogger(__name__)


def open_window(tree: Tree, snapshot: Snapshot, plan: Plan, receipt: str) -> None:
    """Save a planned window and set the meter by it, in one transaction, so that a crash leaves it open or not."""
    session, window = tree.session, plan.window
    row = records.window_row(session, window)
    row.receipt, row.redactions = printable(receipt), dict(plan.redactions)
    row.archived_events, row.archived_tokens = plan.events, snapshot.budget.scaled(plan.tokens)
    row.tokens_before, row.tokens_after = session.used_tokens, snapshot.budget.scaled(plan.size)
    totals = {f"redaction:{kind}": count for kind, count in plan.redactions.items()}
    totals["rollovers"] = int(window.trigger is not Trigger.UNDO)
    meter.record_window(session, snapshot, window)
    try:
        tree.save_with(row, partial(counters.add, totals))
    except BaseException:
        meter.record_window(session, snapshot, snapshot.window)
        raise
    window_opened.send_robust(Session, trigger=window.trigger)
    redacted = ", ".join(f"{count} {kind}" for kind, count in plan.redactions.items()) or "nothing"
    log.info("Session %r: window #%d opened (%s), redacted %s.", session.name, window.number, window.trigger, redacted)
