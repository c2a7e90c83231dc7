"""A session's bill: the price of each upstream call, and what it would have cost with the whole history."""

from collections.abc import Iterable
from contextlib import suppress
from functools import lru_cache

from django.conf import settings
from django.db import DatabaseError
from django.db.models import Count, F, Q, QuerySet, Sum
from django.utils.translation import gettext as _
from django.utils.translation import ngettext
from msgspec import Struct

from engine.archive import db
from engine.archive.models import Session, Upstream, UsageRecord
from engine.archive.tree import Tree
from engine.context import caching
from engine.context.budget import Usage
from engine.context.options import Options
from engine.context.prices import CostSource, Tariff
from engine.context.sizes import by_model


class Bill(Struct, frozen=True):
    """What a session has cost together with its sub-agents, in US dollars."""

    sessions: tuple[int, ...]
    calls: int
    unpriced_calls: int
    cost: float | None  # None while no call has had a known price
    whole_cost: float
    sub_agents_cost: float

    @property
    def basis(self) -> str:
        return basis(UsageRecord.calls.filter(session_id__in=self.sessions))


def charge(
    tree: Tree, record: UsageRecord, usage: Usage | None, upstream: str, options: Options, *, whole: int | None = None
) -> None:
    """Price a call, add it to the session's bill, and queue its record.

    `whole` is the size that it would have had with the whole history, if that is larger, or 0 for a call that only
    Turnleaf's tools caused.
    """
    session, before = tree.session, _last_record(tree)
    seconds = session.cache_seconds
    if usage:
        record.output, record.cached, record.written = usage.output, usage.cached, usage.written
        record.input, record.written_for_long = (usage.last_round or usage).input, usage.written_for_long
        record.tier, now = usage.tier, _call(record, usage)
        follows = before and before.input and before.time <= record.time and not record.aside
        earlier = _call(before, usage_of(before)) if before and follows else None
        if before and earlier:
            _note_break(tree, before, record, earlier, now)
        unmanaged = caching.with_whole_history(now, earlier, before.whole_input if before else 0, whole or 0)
        record.whole_input = before.whole_input if whole == 0 and before else unmanaged.input
        tariff = Tariff(record.model, url_of(upstream), options, record.time)
        if (cost := tariff.cost(usage)) is not None:
            record.cost_usd, record.whole_cost_usd = cost, 0 if whole == 0 else tariff.cost_if(usage, unmanaged)
            stated_by = CostSource.LOG if record.log_key else CostSource.PROVIDER
            record.cost_source = (tariff.source if usage.cost is None else stated_by).value
        seconds = seconds if record.aside else caching.lifetime(usage, record.model, seconds)
    session.note_cache_use(record.time, seconds)
    session.add_call(record.cost_usd, record.whole_cost_usd)
    tree.attach(record)
    tree.cache.last_usage, tree.cache.calls_at_last_usage = before if record.aside else record, session.calls


def price_unpriced(options: Options) -> None:
    """Apply the settings' prices to the stored calls that have their counts but no cost."""
    unpriced = UsageRecord.calls.filter(cost_usd=None, input__isnull=False)
    models = unpriced.values_list("model", flat=True).distinct() if options.prices else []
    waiting = unpriced.filter(model__in=[model for model in models if by_model(model, options.prices)])
    for pk in set(waiting.values_list("session_id", flat=True)):
        with db.writing():
            Session.objects.filter(pk=pk).update(version=F("version") + 1)  # first, so that other servers wait
            records = list(waiting.filter(session_id=pk))
            for record in records:
                usage, tariff = usage_of(record), Tariff(record.model, "", options, record.time)
                whole = caching.with_whole_history(_call(record, usage), None, 0, record.whole_input)
                record.cost_usd, record.whole_cost_usd = tariff.cost(usage), tariff.cost(whole)
                record.cost_source = CostSource.SETTINGS.value
            UsageRecord.calls.bulk_update(records, ["cost_usd", "whole_cost_usd", "cost_source"], batch_size=200)
            totals = UsageRecord.calls.filter(session_id=pk).aggregate(
                unpriced=Count("pk", filter=Q(cost_usd=None)), cost=Sum("cost_usd"), whole=Sum("whole_cost_usd")
            )
            Session.objects.filter(pk=pk).update(
                unpriced_calls=totals["unpriced"], cost_usd=totals["cost"], whole_cost_usd=totals["whole"]
            )


def bill_of(session: Session) -> Bill:
    """Add up a session's bill and those of its sub-agents, at any depth."""
    rows = {session.name: (session.pk, session.calls, session.unpriced_calls, session.cost_usd, session.whole_cost_usd)}
    parents, columns = [session.name], ("name", "pk", "calls", "unpriced_calls", "cost_usd", "whole_cost_usd")
    with suppress(DatabaseError):
        while parents:
            children = Session.objects.filter(user_id=session.user_id, parent_name__in=parents).values_list(*columns)
            found = {row[0]: row[1:] for row in children if row[0] not in rows}  # agents name them, so they may ring
            rows, parents = rows | found, list(found)
    pks, calls, unpriced, costs, wholes = zip(*rows.values(), strict=True)
    cost = sum(filter(None, costs)) if sum(unpriced) < sum(calls) else None
    return Bill(pks, sum(calls), sum(unpriced), cost, sum(filter(None, wholes)), sum(filter(None, costs[1:])))


def basis(calls: QuerySet[UsageRecord]) -> str:
    """Say whose figures the costs of some calls are."""
    with suppress(DatabaseError):
        return basis_of(calls.exclude(cost_usd=None).values_list("cost_source", flat=True).distinct())
    return basis_of(())


def basis_of(sources: Iterable[str]) -> str:
    wordings = {
        CostSource.PROVIDER: _("as the provider states"),
        CostSource.LOG: _("as the agent's log states"),
        CostSource.SETTINGS: _("at the prices in config.toml"),
        CostSource.LIST: _("at list prices"),
    }
    present = {source or CostSource.LIST for source in sources} or {CostSource.LIST}
    return _(" and ").join(text for source, text in wordings.items() if source in present)


def subscription_note(session: Session) -> str:
    """Say that a plan pays for a session, or that one may: most agents' logs do not tell."""
    if session.subscription:
        return _("Your subscription pays for it, so that is what the API would have charged.")
    return "" if session.upstream else _("On a subscription, that is what the API would have charged.")


def dollars(amount: float) -> str:
    """Spell an amount of money, with two figures that count even below a cent."""
    return (
        f"${amount:,.2f}" if amount >= 0.1 or not amount else f"${amount:.3f}" if amount >= 0.01 else f"${amount:.4f}"
    )


def cost_lines(session: Session) -> list[str]:
    """Say what a session has cost, and what it would have."""
    if not (bill := bill_of(session)).calls:
        return []
    if bill.cost is None:
        return [_("Its cost is unknown: the provider reports no usage, or [prices] in config.toml lacks the model.")]
    cost = _("It has cost %(cost)s %(basis)s.") % {"cost": dollars(bill.cost), "basis": bill.basis}
    lines = [cost, subscription_note(session)]
    if bill.sub_agents_cost:
        lines.append(_("Its sub-agents account for %s of that.") % dollars(bill.sub_agents_cost))
    if count := bill.unpriced_calls:
        unpriced = ngettext(
            "That leaves out %d call of unknown cost.", "That leaves out %d calls of unknown cost.", count
        )
        lines.append(unpriced % count)
    if session.window_no > 1:
        estimate = _("With the whole history it would be about %s: an estimate that counts no extra re-reading.")
        lines.append(estimate % dollars(bill.whole_cost))
    return [" ".join(filter(None, lines))]


def _note_break(tree: Tree, before: UsageRecord, record: UsageRecord, earlier: caching.Call, now: caching.Call) -> None:
    """Record what a call paid for again though the one before had cached it, and why."""
    was_miss = before.cache_break not in ("", caching.Break.MODEL)
    if missed := caching.missed_tokens(earlier.usage, now.usage.last_round or now.usage, before_missed=was_miss):
        continues = any(event.seq == before.seq for event in tree.index.ancestry(record.seq))
        cause = caching.cause_of_break(earlier, now, continues=continues)
        record.missed, record.cache_break = missed, cause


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


def usage_of(record: UsageRecord) -> Usage:
    counts = (record.input or 0, record.output, record.cached, record.written, record.written_for_long)
    return Usage(*counts, tier=record.tier)


def url_of(upstream: str) -> str:
    try:
        return settings.OPTIONS.upstreams.get(upstream) or (upstream and _registered_url(upstream))
    except (DatabaseError, Upstream.DoesNotExist):
        return ""


@lru_cache(maxsize=64)
def _registered_url(upstream: str) -> str:
    return Upstream.objects.get(name=upstream).url
