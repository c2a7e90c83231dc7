"""The Usage page: spend by day, project and model, and each break of the prompt cache."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from datetime import date, datetime, time, timedelta, tzinfo
from typing import Any

from django.contrib.auth.decorators import login_required
from django.core.paginator import Paginator
from django.db.models import Count, F, Q, QuerySet, Sum
from django.db.models.functions import Floor
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from msgspec import Struct

from dashboard.access import sessions_of
from dashboard.pages import days
from dashboard.pages.links import number_in
from dashboard.pages.words import percent
from engine.archive.models import UsageRecord

PERIODS = (7, 30, 90, 365)  # days
PAGE_BREAKS = 20
QUARTER_SECONDS = 900  # a day begins at a quarter of an hour in every time zone
SUMS = {
    "count": Count("pk"),
    "unpriced": Count("pk", filter=Q(cost_usd=None)),
    "sent": Sum("input", default=0),
    "hit": Sum("cached", default=0),
    "received": Sum("output", default=0),
    "cost": Sum("cost_usd", default=0.0),
    "whole": Sum("whole_cost_usd", default=0.0),
}


class Spend(Struct, frozen=True):
    """The sums over some calls: those of one day, project or model, or all."""

    key: object = None
    count: int = 0
    unpriced: int = 0
    sent: int = 0
    hit: int = 0
    received: int = 0
    cost: float = 0
    whole: float = 0

    @property
    def is_priced(self) -> bool:
        return self.unpriced < self.count


class Bar(Struct, frozen=True):
    """One day of the chart. Its lengths are percentages."""

    spend: Spend
    x: str
    width: str
    cost: str
    whole: str


@login_required
def usage_page(request: HttpRequest) -> HttpResponse:
    period, zone = number_in(request, "days"), days.zone_of(request)
    period = period if period in PERIODS else PERIODS[1]
    today = datetime.now(zone).date()
    dates = [today - timedelta(back) for back in reversed(range(period))]
    start, end = (datetime.combine(day, time.min, zone).timestamp() for day in (dates[0], today + timedelta(1)))
    calls = UsageRecord.calls.filter(session__in=sessions_of(request.user), time__gte=start, time__lt=end)
    by_day, breaks = _by_day(calls, zone), calls.exclude(cache_break="")
    top = max((max(spend.cost, spend.whole) for spend in by_day.values()), default=0)
    context = {
        "period": period,
        "periods": PERIODS,
        "dates": dates,
        "top": top,
        "total": Spend(**calls.aggregate(**SUMS)),
        "bars": [_bar(by_day[day], i, period, top) for i, day in enumerate(dates) if day in by_day],
        "by_day": [by_day[day] for day in sorted(by_day, reverse=True)],
        "by_project": _by(calls, "session__project"),
        "by_model": _by(calls, "model"),
        "causes": breaks.values("cache_break").annotate(count=Count("pk"), tokens=Sum("missed")).order_by("-tokens"),
        "breaks": Paginator(breaks.select_related("session").order_by("-time"), PAGE_BREAKS).get_page(
            request.GET.get("page")
        ),
    }
    return render(request, "pages/usage.html", context)


def _by(calls: QuerySet[UsageRecord], column: str) -> list[Spend]:
    rows = (Spend(**row) for row in calls.values(key=F(column)).annotate(**SUMS))
    return sorted(rows, key=lambda spend: (spend.cost, spend.sent), reverse=True)


def _by_day(calls: QuerySet[UsageRecord], zone: tzinfo) -> dict[date, Spend]:
    quarters = defaultdict(list)
    for row in calls.values(quarter=Floor(F("time") / QUARTER_SECONDS)).annotate(**SUMS):
        quarters[datetime.fromtimestamp(row["quarter"] * QUARTER_SECONDS, zone).date()].append(row)
    return {day: _added(day, rows) for day, rows in quarters.items()}


def _added(day: date, rows: Iterable[Mapping[str, Any]]) -> Spend:
    return Spend(day, **{name: sum(row[name] for row in rows) for name in SUMS})


def _bar(spend: Spend, place: int, places: int, top: float) -> Bar:
    x, width = percent(place + 0.15, places), percent(0.7, places)
    return Bar(spend, x, width, percent(spend.cost, top), percent(spend.whole, top))
