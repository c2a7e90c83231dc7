"""The session list, and search across all archives."""

from collections import defaultdict
from collections.abc import Iterable

from django.contrib.auth.decorators import login_required
from django.core.paginator import Paginator
from django.db.models import F, FloatField, Q, QuerySet
from django.db.models.functions import Cast, Greatest
from django.http import HttpRequest, HttpResponse, QueryDict
from django.shortcuts import render

from dashboard.access import needs_key, sessions_of, widget_token
from dashboard.pages import hits
from engine.archive.compression import printable
from engine.archive.models import Session
from engine.context.budget import Band
from engine.gateway import upstreams

PAGE_SESSIONS = 25
AGENTS = {"dsh": "dsh", "Claude Code": "claude", "Codex": "codex", "opencode": "opencode", "pi": "pi"}
PRESSURE = Cast("used_tokens", FloatField()) / Greatest(F("window_tokens"), 1)


@login_required
def session_list(request: HttpRequest) -> HttpResponse:
    own = sessions_of(request.user)
    places = _families(_chosen(own, request.GET).values_list("name", "parent_name"))
    page = Paginator(places, PAGE_SESSIONS).get_page(request.GET.get("page"))
    rows = {session.name: session for session in own.filter(name__in=[name for name, _ in page])}
    context = {
        "page": page,
        "rows": [(rows[name], is_child) for name, is_child in page if name in rows],
        "has_sessions": bool(rows) or own.exists(),
        "bands": list(Band),
        "widget_token": widget_token(request.user),
        "agents": AGENTS,
        "upstreams": upstreams.all_upstreams(),
        "needs_key": needs_key(request),
    }
    return render(request, "pages/sessions.html", context)


@login_required
def search_all(request: HttpRequest) -> HttpResponse:
    results = hits.results(request, list(sessions_of(request.user).values_list("pk", flat=True)))
    return render(request, "pages/search.html", {"query": request.GET.get("q", ""), "results": results})


def _chosen(sessions: QuerySet[Session], choices: QueryDict) -> QuerySet[Session]:
    if text := printable(choices.get("q", "")).strip()[:255]:
        fields = ("title", "name", "agent", "model", "upstream")
        sessions = sessions.filter(Q(*((f"{field}__icontains", text) for field in fields), _connector=Q.OR))
    if choices.get("band") in list(Band):
        sessions = sessions.filter(band=choices["band"])
    first = [PRESSURE.desc()] if choices.get("sort") == "pressure" else []
    return sessions.order_by(*first, "-updated")


def _families(ranked: Iterable[tuple[str, str]]) -> list[tuple[str, bool]]:
    """Each name, and whether it stands under a parent. A family ranks as its first member does."""
    parents = dict(ranked)
    children = defaultdict(list)
    for name, parent in parents.items():
        children[parent].append(name)
    placed: dict[str, bool] = {}
    for name in parents:
        line = {name}  # the agents name the parents, so they may form a ring
        while name not in placed and parents[name] in parents and parents[name] not in line:
            name = parents[name]
            line.add(name)
        waiting = [name]
        while waiting:
            if (member := waiting.pop()) not in placed:
                placed[member] = member != name
                waiting += reversed(children[member])
    return list(placed.items())
