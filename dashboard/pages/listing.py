"""The session list, and search across all archives."""

from collections import defaultdict
from collections.abc import Iterable
from datetime import datetime, time

from django.contrib.auth.decorators import login_required
from django.core.paginator import Paginator
from django.db.models import Exists, FloatField, OuterRef, QuerySet
from django.db.models.functions import Cast, Coalesce, Greatest, NullIf
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from msgspec import Struct

from dashboard.access import sessions_of, widget_token
from dashboard.pages import connect, days, hits, logs
from dashboard.pages.matching import containing
from engine.archive.compression import printable
from engine.archive.models import Event, Session
from engine.context.budget import Band

PAGE_SESSIONS = 25
PRESSURE = Cast("used_tokens", FloatField()) / Greatest(Coalesce(NullIf("cap_tokens", 0), "window_tokens"), 1)


class Entry(Struct, frozen=True):
    """A session's place in the list."""

    name: str
    is_child: bool = False
    active: datetime | None = None  # its family's last activity, where the list goes by that


@login_required
def session_list(request: HttpRequest) -> HttpResponse:
    own = sessions_of(request.user)
    if not own.exists():
        first_steps = connect.ways_in(request) | {"logs_here": logs.logs_here(request), "bands": list(Band)}
        return render(request, "pages/sessions.html", first_steps)
    page = Paginator(_places(request), PAGE_SESSIONS).get_page(request.GET.get("page"))
    sessions = {session.name: session for session in own.filter(name__in=[place.name for place in page])}
    zone = days.zone_of(request)
    context = {
        "page": page,
        "rows": [
            (place.active and place.active.astimezone(zone).date(), sessions[place.name], place.is_child)
            for place in page
            if place.name in sessions
        ],
        "today": datetime.now(zone).date(),
        "projects": own.exclude(project="").order_by("project").values_list("project", flat=True).distinct(),
        "bands": list(Band),
        "widget_token": widget_token(request.user),
    }
    return render(request, "pages/sessions.html", context)


@login_required
def search_all(request: HttpRequest) -> HttpResponse:
    results = hits.results(request, list(sessions_of(request.user).order_by("-updated").values_list("pk", flat=True)))
    return render(request, "pages/search.html", {"query": request.GET.get("q", ""), "results": results})


def _places(request: HttpRequest) -> list[Entry]:
    """Order the chosen sessions. By fullness each ranks alone, or a full one would sink below another's sub-agents."""
    chosen = _chosen(request)
    if request.GET.get("sort") == "pressure":
        return [Entry(name) for name in chosen.order_by(PRESSURE.desc(), "-updated").values_list("name", flat=True)]
    return _families(chosen.order_by("-updated").values_list("name", "parent_name", "updated"))


def _chosen(request: HttpRequest) -> QuerySet[Session]:
    sessions, choices = sessions_of(request.user), request.GET
    if text := choices.get("q", "").strip():
        sessions = sessions.filter(containing(text, ["title", "name", "agent", "model", "upstream", "project"]))
    if choices.get("band") in list(Band):
        sessions = sessions.filter(band=choices["band"])
    if project := printable(choices.get("project", "")):
        sessions = sessions.filter(project=project)
    if day := days.day_in(request):
        begins, ends = (datetime.combine(day, edge, days.zone_of(request)) for edge in (time.min, time.max))
        events = Event.objects.filter(session=OuterRef("pk"), time__lte=ends.timestamp())
        had_begun = Exists(events.filter(seq=1))  # this and the last activity spare most sessions a scan
        sessions = sessions.filter(had_begun, updated__gte=begins)
        sessions = sessions.filter(Exists(events.filter(time__gte=begins.timestamp())))
    return sessions


def _families(ranked: Iterable[tuple[str, str, datetime]]) -> list[Entry]:
    """Put sub-agents under their parents. A family ranks as its first member does."""
    parents, times, children = {}, {}, defaultdict(list)
    for name, parent, updated in ranked:
        parents[name], times[name] = parent, updated
        children[parent].append(name)
    placed: dict[str, Entry] = {}
    for name, active in times.items():
        line = {name}  # the agents name the parents, so they may form a ring
        while name not in placed and parents[name] in parents and parents[name] not in line:
            name = parents[name]
            line.add(name)
        waiting = [name]
        while waiting:
            if (member := waiting.pop()) not in placed:
                placed[member] = Entry(member, member != name, active)
                waiting += reversed(children[member])
    return list(placed.values())
