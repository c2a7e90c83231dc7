"""What `turnleaf status` tells: a line for each session, and the probe of the engine. Neither reads a history."""

from datetime import datetime
from importlib.metadata import version

from django.conf import settings
from django.contrib.auth.models import User
from django.utils.translation import gettext as _
from msgspec import Struct

from engine.archive import counters, incidents
from engine.archive.models import Incident, Session, UsageRecord, Window
from engine.context import reminders, tokens
from engine.context.amounts import about
from engine.context.events import Trigger
from engine.operations import billing

DEGRADED_AFTER = 5  # failed measurements in a row


def meter_line(session: Session, advice: str = "") -> str:
    """Give the fill, the window's number, any known cost with the sub-agents', and any advice."""
    used, size = session.used_tokens, session.full_tokens
    figures = {"share": f"{used / (size or 1):.0%}", "size": about(size).removeprefix("~")}
    parts = (
        _("%(share)s of %(size)s") % figures if size else "",
        _("window #%d") % session.window_no,
        "" if (cost := billing.bill_of(session).cost) is None else f"${cost:,.2f}",
        advice,
    )
    return " · ".join(filter(None, parts)) if session.managed else _("not managed: the provider keeps the history")


class Probe(Struct, frozen=True):
    """What `/api/engine` and `turnleaf status` tell of the engine as a whole."""

    version: str
    engine_mounted: bool
    auto: bool
    rollover_count: int
    last_rollover_at: datetime | None
    last_rollover_trigger: str | None
    last_rollover_refused_at: datetime | None
    last_rollover_refused_reason: str | None
    budget_degraded: bool
    reminder_observed: dict[str, int]
    tokenizer: str  # `cl100k_base`, or `estimate` until its vocabulary is loaded
    last_fault_at: datetime | None
    last_fault: str | None


class Measurements:
    """The steps of this process that could not be measured at all."""

    failed_in_a_row = 0
    failed = 0

    @classmethod
    def note(cls, *, ok: bool) -> None:
        cls.failed_in_a_row = 0 if ok else cls.failed_in_a_row + 1
        cls.failed += not ok


def probe(user: User) -> Probe:
    """Gather the whole server's counts, and the user's own last rollover, refusal and fault."""
    rollover = settings.OPTIONS.rollover
    last = (
        Window.objects.filter(session__user=user).exclude(trigger=Trigger.UNDO).exclude(receipt="").defer("body").last()
    )
    refusal, fault = incidents.newest(Incident.Kind.DECLINED, user), incidents.newest(Incident.Kind.FAULT, user)
    reports = list(UsageRecord.objects.order_by("-id").values_list("input", flat=True)[:DEGRADED_AFTER])
    given = counters.totals("reminder:")
    return Probe(
        version=version("turnleaf"),
        engine_mounted=rollover.enabled,
        auto=rollover.enabled and rollover.auto,
        rollover_count=counters.totals("rollovers").get("", 0),
        last_rollover_at=last.created if last else None,
        last_rollover_trigger=last.trigger if last else None,
        last_rollover_refused_at=refusal.created if refusal else None,
        last_rollover_refused_reason=refusal.text if refusal else None,
        budget_degraded=reports == [None] * DEGRADED_AFTER or Measurements.failed_in_a_row >= DEGRADED_AFTER,
        reminder_observed={
            "briefing": given.get("briefing", 0),
            "tier": sum(count for topic, count in given.items() if topic.endswith("%")),
            "grace": given.get(reminders.GRACE, 0),
            "passFailures": Measurements.failed,
        },
        tokenizer="cl100k_base" if tokens.has_vocabulary() else "estimate",
        last_fault_at=fault.created if fault else None,
        last_fault=fault.text if fault else None,
    )
