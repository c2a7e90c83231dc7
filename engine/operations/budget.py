"""A session's own budget: the size that a person wants its windows to stay under."""

from django.utils.translation import gettext as _

from engine.archive import trees
from engine.archive.models import Session
from engine.archive.traits import traits_of
from engine.archive.tree import Tree
from engine.context.amounts import MAX_BUDGET, MIN_BUDGET, about, parse_budget
from engine.context.budget import Budget, Cap
from engine.context.snapshot import Snapshot
from engine.operations import meter, receipts
from engine.operations.outcome import Outcome, or_unwritable
from engine.operations.snapshots import budget_of, snapshot_at_head


@or_unwritable
def set_budget(session: Session, size: str) -> Outcome:
    """Set a session's budget from what a person typed: a size, `off`, or `default` for that of config.toml."""
    return trees.transact(session, lambda tree: set_budget_at(tree, snapshot_at_head(tree), size))


def set_budget_at(tree: Tree, snapshot: Snapshot, size: str) -> Outcome:
    """Set the budget and move the bands. With no size, say what it is."""
    session, budget = tree.session, snapshot.budget
    if size.strip():
        try:
            session.set_budget(None if size.strip().lower() == "default" else parse_budget(size))
        except ValueError:
            advice = _("Give a size from %(least)s to %(most)s tokens, such as 120k, or off, or default.")
            advice %= {"least": f"{MIN_BUDGET:,}", "most": f"{MAX_BUDGET:,}"}
            return Outcome(False, receipts.failure(_("Budget unchanged"), advice), snapshot.window.number)
        budget = budget_of(session, traits_of(session), budget.options)
        meter.update_totals(session, budget)
        tree.save()
    return Outcome(True, _receipt(session, budget, snapshot.prompt_tokens), snapshot.window.number)


def _receipt(session: Session, budget: Budget, prompt_tokens: int) -> str:
    rollover = budget.options.rollover
    wanted = session.budget_or(rollover.budget_tokens)
    lines = [_("Budget: %s tokens") % f"{wanted:,}" if wanted else _("No budget")]
    if not (rollover.enabled and rollover.auto):
        return receipts.success(*lines, _("Automatic rollovers are off in config.toml, so only the bands move."))
    if wanted and budget.cap_source is not Cap.BUDGET:
        lines.append(_("Windows end sooner than that anyway."))
    figures = {"used": about(session.used_tokens), "forced": about(budget.forced)}
    lines.append(_("This window holds %(used)s tokens, and rolls over at %(forced)s.") % figures)
    if budget.cap_source is Cap.BUDGET and prompt_tokens > budget.share(1 / 2):
        warning = _("⚠️ The system prompt and the tools alone take %s tokens, so windows will be short.")
        lines.append(warning % about(budget.scaled(prompt_tokens)))
    return receipts.success(*lines)
