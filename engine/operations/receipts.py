"""What a person is told of a rollover, an undo or a rescue. A first line is short, since agents cut it."""

from collections.abc import Mapping

import msgspec
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy, ngettext

from engine.context.amounts import about
from engine.context.anchor import work_since_notes
from engine.context.budget import Budget, Cap, Source
from engine.context.cut import Plan
from engine.context.ladder import Attempt, Reason, Rung
from engine.context.snapshot import Snapshot

RUNGS = {
    Rung.RESEND: gettext_lazy("Send it again as it is"),
    Rung.RESERVE: gettext_lazy("Lower max_tokens"),
    Rung.IMAGES: gettext_lazy("Leave out the oldest images"),
    Rung.POINTERS: gettext_lazy("Replace old tool outputs by pointers"),
    Rung.COMPACT: gettext_lazy("Roll over, or have the agent compact"),
    Rung.FOLD: gettext_lazy("Fold the oldest range into a digest"),
    Rung.EXCERPT: gettext_lazy("Cut huge texts to head and tail"),
}
REASONS = {
    Reason.TAKEN: gettext_lazy("taken"),
    Reason.HANDED: gettext_lazy("handed to the agent's own compaction"),
    Reason.IN_VAIN: gettext_lazy("tried, and the provider still refused"),
    Reason.NOTHING: gettext_lazy("nothing to work on"),
    Reason.NOT_ENOUGH: gettext_lazy("not enough"),
    Reason.TOO_LITTLE: gettext_lazy("would fold less than min_fold_tokens"),
    Reason.OFF: gettext_lazy("not allowed by the settings"),
    Reason.COMPACTION_BLOCKED: gettext_lazy(
        "the agent's compaction was refused, so it is not asked again until restart"
    ),
    Reason.NO_SMALLER: gettext_lazy("the agent was asked, and its request has not shrunk"),
    Reason.ASSUMED: gettext_lazy("not on an assumed window"),
}
SOURCES = {
    Source.CONFIGURED: gettext_lazy("set in config.toml"),
    Source.STATED: gettext_lazy("stated by the provider"),
    Source.SERVED: gettext_lazy("as its server lists it"),
    Source.CATALOGUE: gettext_lazy("from the catalogue"),
    Source.FAMILY: gettext_lazy("as the newest listed model of its family"),
    Source.BOUNDED: gettext_lazy("between the largest request taken and one refused or cut"),
    Source.AGENT: gettext_lazy("as the agent has it"),
    Source.ASSUMED: gettext_lazy("assumed"),
}
CAPS = {
    Cap.BUDGET: gettext_lazy("the budget"),
    Cap.AGENT: gettext_lazy("where the agent would compact by itself"),
    Cap.ACCOUNT: gettext_lazy("the largest request that the account may send"),
}


def success(*lines: str) -> str:
    return "✅ " + "\n".join(filter(None, lines))


def failure(*lines: str) -> str:
    return "❌ " + "\n".join(filter(None, lines))


def opened(snapshot: Snapshot, plan: Plan, *, preview: bool) -> str:
    first = (
        _("Window #%(new)d would open · would archive #%(old)d (%(events)s, %(tokens)s tokens)")
        if preview
        else _("Window #%(new)d opened · archived #%(old)d (%(events)s, %(tokens)s tokens)")
    )
    tokens = about(snapshot.budget.scaled(plan.tokens))
    figures = {
        "new": plan.window.number,
        "old": snapshot.window.number,
        "events": events(plan.events),
        "tokens": tokens,
    }
    return success(first % figures, budget_left(snapshot, plan.size), _notes_warning(snapshot))


def too_little(snapshot: Snapshot, plan: Plan) -> str:
    return _(
        "Too little to archive: a new window would leave out %(events)s (%(tokens)d tokens), "
        "and its anchor would add %(anchor)d."
    ) % {
        "events": events(plan.events),
        "tokens": snapshot.budget.scaled(plan.tokens),
        "anchor": snapshot.budget.scaled(plan.anchor_tokens),
    }


def events(count: int) -> str:
    return ngettext("%d event", "%d events", count) % count


def budget_left(snapshot: Snapshot, size: int) -> str:
    budget = snapshot.budget
    left = about(max(0, budget.size - budget.scaled(size)))
    return _("Budget left: %(left)s of %(window)s tokens.") % {"left": left, "window": f"{budget.size:,}"}


def cap_line(budget: Budget) -> str:
    """Say what ends a window before the model's limit does. Empty if nothing does."""
    if not budget.cap:
        return ""
    figures = {"size": f"{budget.cap:,}", "cause": CAPS[budget.cap_source], "window": f"{budget.window:,}"}
    return _("%(size)s tokens is %(cause)s. The model takes %(window)s.") % figures


def step_line(step: Attempt | Mapping[str, object]) -> str:
    """Word one rung of a rescue, fresh or as its row stores it."""
    tried = msgspec.convert(step, Attempt)
    size = _(" (%s tokens)") % about(tried.tokens) if tried.tokens else ""
    return f"{RUNGS[tried.rung]}: {REASONS[tried.why]}{size}"


def _notes_warning(snapshot: Snapshot) -> str:
    if not snapshot.notes:
        return _("⚠️ The model wrote no notes, so it carries on from the anchor's digest.")
    if later := work_since_notes(snapshot.lineage, snapshot.notes):
        return _("⚠️ The notes are stale: %s came after them.") % events(len(later))
    return ""


def project_written() -> str:
    return _("The model wrote to the project's notes, which open its later sessions. See them under Projects.")
