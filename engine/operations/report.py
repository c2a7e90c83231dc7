"""`/rescue status`: how a session stands against its window, and what a rescue would do."""

from django.utils.translation import gettext as _

from engine.archive import trees
from engine.archive.models import Session
from engine.archive.tree import Tree
from engine.context import ladder
from engine.context.snapshot import Snapshot
from engine.operations import meter, receipts, refusals, rescue
from engine.operations.outcome import Outcome
from engine.operations.snapshots import snapshot_at_head


def report(session: Session) -> Outcome:
    return trees.transact(session, lambda tree: report_at(tree, snapshot_at_head(tree)))


def report_at(tree: Tree, snapshot: Snapshot) -> Outcome:
    session, budget = tree.session, snapshot.budget
    used = session.used_tokens
    fits = used <= budget.window * budget.options.rescue.fit_ratio
    headline = _("Fits") if fits else _("Barely fits") if used <= budget.window else _("Does not fit")
    basis = _("from the provider's last report") if session.reported_tokens else _("estimated")
    result, last = ladder.on_request(snapshot), session.rescues.last()
    lanes = ", ".join(f"{agent or 'agent'} → {upstream}" for agent, upstream in sorted(rescue.closed_lanes))
    lines = (
        f"{headline} · {used:,} / {budget.window:,} ({used / budget.window:.0%})",
        _("Measured: %(own)d tokens. Request: %(used)d tokens, %(basis)s.")
        % {"own": meter.own_tokens(session), "used": used, "basis": basis},
        _("Window: %(window)d tokens, %(source)s.")
        % {"window": budget.window, "source": receipts.SOURCES[budget.source]},
        receipts.cap_line(budget),
        _("A rescue would do this:") if result.plan else _("A rescue would change nothing:"),
        rescue.what_changes(snapshot, result.plan) if result.plan else "",
        *map(receipts.step_line, result.attempts),
        _("Not asked to compact again, since it was refused: %s.") % lanes if lanes else "",
        _("Last rescue: %s") % (f"{last.created:%Y-%m-%d %H:%M} UTC, {last}" if last else _("none")),
    )
    if refusal := refusals.standing(tree, snapshot):
        refused = _("The last request was refused. %s") % refusals.quoted(refusal)
        return Outcome(True, receipts.failure(lines[0], refused, *lines[1:]), snapshot.window.number)
    receipt = receipts.success(*lines) if used <= budget.window else receipts.failure(*lines)
    return Outcome(True, receipt, snapshot.window.number)
