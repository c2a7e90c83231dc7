"""The Usage page: spend by session, day, project and model, and each break of the prompt cache."""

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
from engine.archive.compression import printable
from engine.archive.models import Session, UsageRecord
from engine.operations import billing

EPOCH = date(1970, 1, 1)
PERIODS = (7, 30, 90, 365)  # days
PAGE_SESSIONS, PAGE_BREAKS = 10, 20
FILTERS = {"project": "session__project", "model": "model"}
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
    """The sums over some calls: those of one session, day, project or model, or all."""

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
    zone, sessions = days.zone_of(request), sessions_of(request.user)
    today = datetime.now(zone).date()
    first, last = _period(request, today)
    start, end = (datetime.combine(day, time.min, zone).timestamp() for day in (first, last + timedelta(1)))
    filters = {key: value for key in FILTERS if (value := printable(request.GET.get(key, "")))}
    calls = UsageRecord.calls.filter(session__in=sessions, time__gte=start, time__lt=end)
    calls = calls.filter(**{FILTERS[key]: value for key, value in filters.items()})
    length = (last - first).days + 1
    by_day, breaks = _by_day(calls, zone), calls.exclude(cache_break="")
    top = max((max(spend.cost, spend.whole) for spend in by_day.values()), default=0)
    context = {
        "period": length if last == today else 0,
        "periods": PERIODS,
        "first": first,
        "last": last,
        "filters": filters,
        "basis": billing.basis(calls),
        "top": top,
        "total": Spend(**calls.aggregate(**SUMS)),
        "bars": [_bar(spend, (day - first).days, length, top) for day, spend in by_day.items()],
        "by_session": Paginator(_by_session(calls, sessions), PAGE_SESSIONS).get_page(request.GET.get("rank")),
        "by_day": [by_day[day] for day in sorted(by_day, reverse=True)],
        "by_project": _by(calls, "session__project"),
        "by_model": _by(calls, "model"),
        "causes": breaks.values("cache_break").annotate(count=Count("pk"), tokens=Sum("missed")).order_by("-tokens"),
        "breaks": Paginator(breaks.select_related("session").order_by("-time"), PAGE_BREAKS).get_page(
            request.GET.get("page")
        ),
    }
    return render(request, "pages/usage.html", context)


def _period(request: HttpRequest, today: date) -> tuple[date, date]:
    """Return the first and the last day: `?from=` and `?to=`, or so many `?days=` up to today."""
    last = days.day_in(request, "to") or today
    length = min(number_in(request, "days") or PERIODS[1], (last - EPOCH).days + 1)
    first = days.day_in(request, "from") or last - timedelta(length - 1)
    return min(first, last), max(first, last)


def _by_session(calls: QuerySet[UsageRecord], sessions: QuerySet[Session]) -> list[Spend]:
    """Rank the sessions by their cost in these calls. A sub-agent's calls count for the session that started it."""
    known = {row.name: row for row in sessions.only("name", "parent_name", "title", "project")}
    families = defaultdict(list)
    for row in calls.values(name=F("session__name")).annotate(**SUMS):
        session, line = known.get(row["name"]), set()  # the agents name the parents, so they may form a ring
        while session and session.parent_name in known and session.name not in line:
            line.add(session.name)
            session = known[session.parent_name]
        families[session].append(row)
    return _ranked(_added(session, rows) for session, rows in families.items() if session)


def _ranked(rows: Iterable[Spend]) -> list[Spend]:
    return sorted(rows, key=lambda spend: (spend.cost, spend.sent), reverse=True)


def _by(calls: QuerySet[UsageRecord], column: str) -> list[Spend]:
    return _ranked(Spend(**row) for row in calls.values(key=F(column)).annotate(**SUMS))


def _by_day(calls: QuerySet[UsageRecord], zone: tzinfo) -> dict[date, Spend]:
    quarters = defaultdict(list)
    for row in calls.values(quarter=Floor(F("time") / QUARTER_SECONDS)).annotate(**SUMS):
        quarters[datetime.fromtimestamp(row["quarter"] * QUARTER_SECONDS, zone).date()].append(row)
    return {day: _added(day, rows) for day, rows in quarters.items()}


def _added(key: object, rows: Iterable[Mapping[str, Any]]) -> Spend:
    return Spend(key, **{name: sum(row[name] for row in rows) for name in SUMS})


def _bar(spend: Spend, place: int, places: int, top: float) -> Bar:
    x, width = percent(place + 0.15, places), percent(0.7, places)
    return Bar(spend, x, width, percent(spend.cost, top), percent(spend.whole, top))
