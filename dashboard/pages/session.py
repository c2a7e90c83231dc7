"""One session's page, and its texts in full."""

from django.contrib.auth.decorators import login_required
from django.core.paginator import Paginator
from django.db.models import Sum
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, render

from dashboard.access import session_of, sessions_of, widget_token
from dashboard.pages import chart, meter, transcript
from dashboard.pages.contents import contents_of
from dashboard.pages.links import number_in
from engine.archive.compression import printable
from engine.archive.models import Event
from engine.search import search

PAGE_WINDOWS = 6
PAGE_RESCUES = 3
HITS = 20


@login_required
def session_page(request: HttpRequest, name: str) -> HttpResponse:
    session = session_of(request.user, name)
    contents, budget = contents_of(session), meter.last_budget(session)
    query, seq, window = request.GET.get("q", ""), number_in(request, "seq"), number_in(request, "window")
    holding_window = session.windows.filter(number__gt=window).count() // PAGE_WINDOWS + 1 if window else 1
    windows = Paginator(session.windows.order_by("-number"), PAGE_WINDOWS)
    rescues = Paginator(session.rescues.order_by("-pk"), PAGE_RESCUES)
    context = {
        "session": session,
        "parent": sessions_of(request.user).filter(name=session.parent_name or session.forked_from).first(),
        "widget_token": widget_token(request.user),
        "contents": contents,
        "budget": budget,
        "parts": meter.parts(session),
        "basis": meter.basis(session),
        "steps_left": meter.steps_left(session, budget),
        "usage": session.readings.aggregate(sent=Sum("input"), hit=Sum("cached")),
        "chart": chart.draw(session, budget),
        "windows": windows.get_page(request.GET.get("windows", holding_window)),
        "rescues": rescues.get_page(request.GET.get("rescues")),
        "wanted_window": window,
        "wanted_seq": seq,
        "query": query,
        "hits": search([session.pk], query, limit=HITS),
        "transcript": transcript.page(
            session, contents.seen, start=number_in(request, "from"), seq=seq, offset=number_in(request, "offset")
        ),
    }
    return render(request, "pages/session.html", context)


@login_required
def event_text(request: HttpRequest, pk: int) -> HttpResponse:
    event = get_object_or_404(Event, session__in=sessions_of(request.user), pk=pk)
    return HttpResponse(printable(event.text), content_type="text/plain; charset=utf-8")
