"""A session's bill: the price of each upstream call, and what it would have cost with the whole history."""

from functools import lru_cache

from django.conf import settings
from django.db import DatabaseError
from django.utils.translation import gettext as _
from django.utils.translation import ngettext

from engine.archive.models import Session, Upstream, UsageRecord
from engine.archive.tree import Tree
from engine.context import caching
from engine.context.budget import Usage
from engine.context.options import Options
from engine.context.prices import rates_for


def charge(
    tree: Tree, record: UsageRecord, usage: Usage | None, upstream: str, options: Options, *, whole: int | None = None
) -> None:
    """Price a call, add it to the session's bill, and queue its record.

    `whole` is the size that it would have had with the whole history, if that is larger, or 0 for a call that only
    Turnleaf's tools caused.
    """
    session, before = tree.session, _last_record(tree)
    if usage:
        record.output, record.cached, record.written = usage.output, usage.cached, usage.written
        record.input = (usage.last_round or usage).input
        now = _call(record, usage)
        earlier = _call(before, _usage(before)) if before and before.input and not record.aside else None
        if before and earlier and (missed := caching.missed_tokens(earlier.usage, usage.last_round or usage)):
            continues = any(event.seq == before.seq for event in tree.index.ancestry(record.seq))
            record.missed, record.cache_break = missed, caching.cause_of_break(earlier, now, continues=continues)
        unmanaged = caching.with_whole_history(now, earlier, before.whole_input if before else 0, whole or 0)
        record.whole_input = before.whole_input if whole == 0 and before else unmanaged.input
        if rates := rates_for(record.model, _url_of(upstream), options, record.time):
            record.cost_usd, record.whole_cost_usd = rates.cost(usage), 0 if whole == 0 else rates.cost(unmanaged)
    session.add_call(record.cost_usd, record.whole_cost_usd)
    tree.attach(record)
    tree.cache.last_usage, tree.cache.calls_at_last_usage = before if record.aside else record, session.calls


def dollars(amount: float) -> str:
    """Spell an amount of money, with two figures that count even below a cent."""
    return (
        f"${amount:,.2f}" if amount >= 0.1 or not amount else f"${amount:.3f}" if amount >= 0.01 else f"${amount:.4f}"
    )


def cost_lines(session: Session) -> list[str]:
    """Say what a session has cost, and what it would have."""
    if not session.calls:
        return []
    if session.cost_usd is None:
        return [_("Its cost is unknown: the provider reports no usage, or [prices] in config.toml lacks the model.")]
    lines = [_("It has cost %s at list prices.") % dollars(session.cost_usd)]
    if count := session.unpriced_calls:
        unpriced = ngettext(
            "That leaves out %d call of unknown cost.", "That leaves out %d calls of unknown cost.", count
        )
        lines.append(unpriced % count)
    if session.window_no > 1:
        estimate = _("With the whole history it would be about %s: an estimate that counts no extra re-reading.")
        lines.append(estimate % dollars(session.whole_cost_usd or 0))
    return [" ".join(lines)]


def _last_record(tree: Tree) -> UsageRecord | None:
    session = tree.session
    if tree.cache.calls_at_last_usage == session.calls:
        return tree.cache.last_usage
    try:
        return session.usage_records.order_by("id").last() if session.pk and session.calls else None
    except DatabaseError:
        return None


def _call(record: UsageRecord, usage: Usage) -> caching.Call:
    return caching.Call(usage, record.model, record.time, record.window, record.system_hash, record.tools_hash)


def _usage(record: UsageRecord) -> Usage:
    return Usage(record.input or 0, record.output, record.cached, record.written)


def _url_of(upstream: str) -> str:
    try:
        return settings.OPTIONS.upstreams.get(upstream) or (upstream and _registered_url(upstream))
    except (DatabaseError, Upstream.DoesNotExist):
        return ""


@lru_cache(maxsize=64)
def _registered_url(upstream: str) -> str:
    return Upstream.objects.get(name=upstream).url
