"""Rolling over once the provider's cache has expired, when the whole window is about to be paid for again."""

import math
import time

from django.db import DatabaseError
from django.utils.translation import gettext as _
from msgspec.structs import replace

from engine.archive.models import Session
from engine.context import caching
from engine.context.amounts import about
from engine.context.cut import Plan, plan_rollover
from engine.context.events import Trigger
from engine.context.options import Options
from engine.context.prices import CostSource, Tariff
from engine.context.snapshot import Snapshot
from engine.operations import billing, meter
from engine.operations.rollover import barred


def is_due(session: Session, options: Options) -> bool:
    """Whether the settings ask for a rollover on a cold cache, and the session's is cold. That needs no plan."""
    return _is_automatic(options) and time.time() > _expiry(session)


def plan(session: Session, snapshot: Snapshot) -> Plan | None:
    """Plan the rollover that is due, unless the window is too small to gain by it or the person has just undone one."""
    if snapshot.window.trigger is Trigger.UNDO and not session.reported_tokens:
        return None
    fresh = plan_rollover(snapshot, Trigger.COLD_CACHE)
    return fresh if snapshot.size(snapshot.window) > caching.WORTH_ROLLING * fresh.size else None


def cold_at(session: Session, options: Options) -> float | None:
    """Return the time from which a rollover makes the next message cheaper. None if no pause would."""
    is_large = session.used_tokens > caching.WORTH_ROLLING * _fresh_tokens(session, options)
    return expiry if is_large and (expiry := _expiry(session)) < math.inf and not barred(session, options) else None


def advice(session: Session, options: Options) -> str:
    """Say what the next message will cost with a rollover and without, once the cache is cold. Else nothing."""
    if (since := cold_at(session, options)) is None or time.time() < since:
        return ""
    sizes = session.used_tokens, _fresh_tokens(session, options)
    costs = [_input_cost(session, size, options) for size in sizes]
    now, fresh = (
        _("%s tokens") % about(size) if cost is None else f"~{billing.dollars(cost)}"
        for size, cost in zip(sizes, costs, strict=True)
    )
    if _is_automatic(options):
        text = _("The cache has expired, so your next message opens a new window: %(fresh)s in place of %(now)s.")
    else:
        text = _("The cache has expired: your next message costs %(now)s, or %(fresh)s if you roll over first.")
    return text % {"now": now, "fresh": fresh}


def _is_automatic(options: Options) -> bool:
    return options.rollover.enabled and options.rollover.auto and options.rollover.when_cache_is_cold


def _expiry(session: Session) -> float:
    return session.last_call + caching.cold_after(session.cache_seconds)


def _fresh_tokens(session: Session, options: Options) -> int:
    """Estimate a new window from the meter alone, since a list of sessions cannot afford a plan for each."""
    budget, prompt = meter.last_budget(session, options), session.system_tokens + session.tools_tokens
    kept = meter.own_tokens(session) - session.spare_tokens if session.spare_tokens else prompt
    return budget.scaled(kept) + round(budget.anchor_chars / caching.CHARS_PER_TOKEN)


def _input_cost(session: Session, size: int, options: Options) -> float | None:
    """Price an input of this size with no cache to read from, on the terms of the newest call."""
    try:
        last = session.usage_records.filter(input__gt=0).order_by("id").last()
    except DatabaseError:
        return None
    if last is None:
        return None
    usage = billing.usage_of(last)
    if last.cost_source in (CostSource.PROVIDER, CostSource.LOG):
        usage = replace(usage, cost=last.cost_usd)
    tariff = Tariff(last.model, billing.url_of(session.upstream), options, time.time())
    return tariff.cost_if(usage, replace(caching.resized(usage, size, 0), output=0))
