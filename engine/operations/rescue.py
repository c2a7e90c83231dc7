"""Opening a window for a request that does not fit: the ladder, walked and written down."""

import logging
from collections.abc import Sequence

import msgspec
from django.utils.translation import gettext as _

from engine.archive import trees
from engine.archive.models import Rescue, Session
from engine.archive.plugin_state import plugin_of
from engine.archive.signals import rescue_recorded
from engine.archive.tree import Tree
from engine.context import ladder
from engine.context.adjustments import Cause
from engine.context.amounts import about
from engine.context.cut import Plan
from engine.context.errors import Fault, read_error
from engine.context.events import Trigger
from engine.context.ladder import Attempt, LadderResult, Reason
from engine.context.options import RescueOptions
from engine.context.snapshot import Snapshot
from engine.operations import receipts, refusals, rollover
from engine.operations.outcome import Outcome, or_unwritable
from engine.operations.snapshots import snapshot_at_head
from engine.operations.windows import open_window

log = logging.getLogger(__name__)

# By user, agent and upstream: the agent's own compaction was refused there.
compaction_blocked: set[tuple[int, str, str]] = set()
MANUAL = Cause("manual")


@or_unwritable
def rescue(session: Session, *, preview: bool = False) -> Outcome:
    return trees.transact(session, lambda tree: rescue_at(tree, snapshot_at_head(tree), preview=preview))


def rescue_at(tree: Tree, snapshot: Snapshot, *, preview: bool = False, fold_only: bool = False) -> Outcome:
    """Rescue a session because a person or the model asked for it."""
    if not (options := snapshot.budget.options.rescue).enabled:
        reason = _("Rescue is off, since config.toml has rescue.enabled = false.")
        return Outcome(False, receipts.failure(_("Not rescued"), reason), snapshot.window.number)
    if plugin_of(tree.session).is_alone:
        return _by_new_window(tree, snapshot, preview=preview, fold_only=fold_only)
    if not fold_only and (answer := refusals.answer(tree, snapshot, preview=preview)):
        return answer
    if not preview:
        tree.session.note_hopeless(0)
    refusal = None if fold_only else refusals.standing(tree, snapshot)
    if (
        refusal
        and refusal.status
        and not read_error(refusal.error, refusal.status, options.extra_patterns).is_about_size
    ):
        return carry_out(tree, snapshot, ladder.leave_history_out(snapshot), MANUAL, preview=preview)
    return carry_out(tree, snapshot, ladder.on_request(snapshot, fold_only=fold_only), MANUAL, preview=preview)


def _by_new_window(tree: Tree, snapshot: Snapshot, *, preview: bool, fold_only: bool) -> Outcome:
    """Rescue a session that has no gateway. All that a plugin can change of a request is its window."""
    session, options, number = tree.session, snapshot.budget.options, snapshot.window.number
    if fold_only or rollover.barred(session, options):
        return rollover.roll_over_at(tree, snapshot, Trigger.MANUAL, preview=preview)
    replied = next((event.seq for event in reversed(snapshot.lineage) if event.is_reply), 0)
    refusal = session.refusals.filter(at__gte=replied, window=number).order_by("id").last()
    quoted = refusals.quoted(refusal) if refusal else ""
    is_curable = refusal and new_window_may_cure(refusal.error, options.rescue)
    if not is_curable and session.used_tokens <= snapshot.budget.window * options.rescue.fit_ratio:
        headline = _("Not rescued · a new window would not help") if refusal else ""
        receipt = receipts.failure(headline or _("Nothing to rescue · the session fits its window"), quoted)
        return Outcome(False, receipt, number)
    if preview:
        return Outcome(True, receipts.success(_("Window #%d would open") % snapshot.next_number, quoted), number)
    return rollover.ask_plugin(tree, snapshot, Trigger.OVERFLOW)


def new_window_may_cure(error: str, options: RescueOptions) -> bool:
    """Whether a provider's error names the history as its cause: its size, one of its blocks, or its thinking."""
    said = read_error(error, 400, options.extra_patterns)  # an agent tells its plugin the words alone
    names_a_block = said.fault is Fault.REQUEST and bool(
        said.defects or said.thinking_rules or said.location or said.has_too_many_items
    )
    return options.acts and (said.is_about_size or names_a_block)


def carry_out(tree: Tree, snapshot: Snapshot, result: LadderResult, cause: Cause, *, preview: bool = False) -> Outcome:
    """Open the window that the ladder found, unless the mode is only to diagnose, and record what was tried."""
    plan, before = result.plan, tree.session.used_tokens
    options = snapshot.budget.options.rescue
    diagnoses = options.mode == "diagnose"
    receipt = _receipt(snapshot, result, cause, before, preview=preview or diagnoses)
    if diagnoses:
        headline = _("Not rescued, since rescue.mode is diagnose")
        plan, receipt = None, receipts.failure(headline, receipt.partition(" ")[2])
    if not preview:
        helped = not diagnoses and (plan is not None or result.handed or result.keeps_history)
        row = _row(tree.session, cause, result.attempts, receipt, ok=helped)
        if plan:
            row.tokens_after, row.window_no = snapshot.budget.scaled(plan.size), plan.window.number
            open_window(tree, snapshot, plan, receipt)
        _record(tree, row, options)
    return Outcome(plan is not None, receipt, (plan or snapshot).window.number, plan.window.anchor if plan else "")


def _row(session: Session, cause: Cause, tried: Sequence[Attempt], receipt: str, *, ok: bool) -> Rescue:
    return Rescue(
        session=session,
        cause=cause.kind,
        error=refusals.stored_error(cause.error),
        steps=msgspec.to_builtins(tried),
        ok=ok,
        tokens_before=session.used_tokens,
        tokens_after=session.used_tokens,
        window_tokens=session.window_tokens,
        receipt=receipt,
    )


def _record(tree: Tree, row: Rescue, options: RescueOptions) -> None:
    tree.attach(row)
    tree.save()
    rescue_recorded.send_robust(Rescue, ok=row.ok)
    if options.verbose:
        log.info("Session %r, %s: %s", tree.session.name, row.cause, row.receipt)


def note_blocked_compaction(route: tuple[int, str, str], response: str, options: RescueOptions) -> None:
    """Stop asking an agent to compact at an upstream, if this response says that it refuses that."""
    if any(pattern.search(response) for pattern in options.lane_refusal_patterns):
        compaction_blocked.add(route)


def what_changes(snapshot: Snapshot, plan: Plan) -> str:
    """Say what a plan folds, points to and excerpts, by seq."""
    old, new, lines = snapshot.window, plan.window, []
    if new.cut != old.cut and plan.left_out:
        seqs = [event.seq for event in plan.left_out]
        figures = {"events": receipts.events(plan.events), "first": min(seqs), "last": max(seqs)}
        lines.append(_("Folded: %(events)s, seq %(first)d to %(last)d.") % figures)
    if pointers := set(new.pointers) - set(old.pointers):
        lines.append(_("Replaced by pointers: %s.") % receipts.events(len(pointers)))
    if excerpts := [str(seq) for seq, chars in new.excerpts if (seq, chars) not in old.excerpts]:
        lines.append(_("Excerpted: seq %s.") % ", ".join(excerpts))
    return "\n".join(lines)


def _receipt(snapshot: Snapshot, result: LadderResult, cause: Cause, before: int, *, preview: bool) -> str:
    steps = map(receipts.step_line, result.attempts)
    if result.keeps_history:
        return receipts.success(_("Rescued · no history was left out"), *steps)
    if result.handed:
        return receipts.success(_("Handed to the agent's own compaction"), *steps)
    if (plan := result.plan) is None:
        fits = cause is MANUAL and snapshot.size(snapshot.window) <= ladder.target_for_window(snapshot.budget).fit
        headline = _("Nothing to rescue · the session fits its window") if fits else _("Not rescued")
        return receipts.failure(headline, _why_not(snapshot, result), *steps)
    first = (
        _("Window #%(new)d would open · %(before)s → %(after)s tokens")
        if preview
        else _("Rescued · window #%(new)d opened · %(before)s → %(after)s tokens")
    )
    after = about(snapshot.budget.scaled(plan.size))
    headline = first % {"new": plan.window.number, "before": about(before), "after": after}
    return receipts.success(headline, what_changes(snapshot, plan), *steps)


def _why_not(snapshot: Snapshot, result: LadderResult) -> str:
    budget = snapshot.budget
    if snapshot.prompt_tokens < budget.window_share(budget.options.rescue.fit_ratio):
        in_vain = any(attempt.why is Reason.IN_VAIN for attempt in result.attempts)
        return _("Nothing that was tried helped, so the session keeps all of its history.") if in_vain else ""
    return _(
        "The system prompt and the tools alone take %(prompt)d of %(window)d tokens. "
        "Shorten them, or choose a model with a larger window."
    ) % {"prompt": budget.scaled(snapshot.prompt_tokens), "window": budget.window}
