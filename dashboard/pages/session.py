"""One session's page, and its texts and images in full."""

from base64 import b64decode

from django.conf import settings
from django.contrib.auth.decorators import login_required
from django.core.paginator import Paginator
from django.db.models import Sum
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, render
from django.utils.translation import gettext as _
from django.views.decorators.http import require_POST
from django_htmx.http import trigger_client_event

from dashboard.access import session_of, sessions_of, widget_token
from dashboard.pages import chart, hits, meter, transcript
from dashboard.pages.contents import contents_of
from dashboard.pages.links import number_in
from engine.archive.compression import printable
from engine.archive.models import Event
from engine.archive.records import event_of
from engine.operations import billing, cold_cache
from engine.operations.budget import set_budget
from engine.operations.meter import last_budget
from engine.operations.refusals import held_back
from engine.wire.media import images_in

PAGE_WINDOWS = 6
PAGE_RESCUES = 3


@login_required
def session_page(request: HttpRequest, name: str) -> HttpResponse:
    session = session_of(request.user, name)
    contents, budget = contents_of(session), last_budget(session, settings.OPTIONS)
    query, window = request.GET.get("q", ""), number_in(request, "window")
    holding_window = session.windows.filter(number__gt=window).count() // PAGE_WINDOWS + 1 if window else 1
    windows = Paginator(session.windows.order_by("-number"), PAGE_WINDOWS)
    rescues = Paginator(session.rescues.order_by("-pk"), PAGE_RESCUES)
    context = {
        "session": session,
        "parent": sessions_of(request.user).filter(name=session.parent_name or session.forked_from).first(),
        "widget_token": widget_token(request.user),
        "contents": contents,
        "budget": budget,
        "held_back": held_back(session),
        "parts": meter.parts(session),
        "basis": meter.basis(session),
        "steps_left": meter.steps_left(session, budget),
        "usage": session.usage_records.aggregate(sent=Sum("input"), hit=Sum("cached")),
        "bill": billing.bill_of(session),
        "subscription_note": billing.subscription_note(session),
        "cold_cache": cold_cache.advice(session, settings.OPTIONS),
        "chart": chart.draw(session, budget),
        "windows": windows.get_page(request.GET.get("windows", holding_window)),
        "rescues": rescues.get_page(request.GET.get("rescues")),
        "wanted_window": window,
        "children": sessions_of(request.user).filter(parent_name=session.name).order_by("created"),
        "query": query,
        "results": hits.results(request, [session.pk]) if query else None,
        "transcript": transcript.page(request, session, contents.seen),
    }
    return render(request, "pages/session.html", context)


@login_required
def event_text(request: HttpRequest, pk: int, seq: int) -> HttpResponse:
    return HttpResponse(printable(_event(request, pk, seq).text), content_type="text/plain; charset=utf-8")


@login_required
def event_image(request: HttpRequest, pk: int, seq: int, number: int) -> HttpResponse:
    try:
        image = images_in(event_of(_event(request, pk, seq)).block)[number]
        return HttpResponse(b64decode(image.data), content_type=image.media_type)
    except (IndexError, ValueError):
        raise Http404 from None


def _event(request: HttpRequest, pk: int, seq: int) -> Event:
    return get_object_or_404(Event, session__in=sessions_of(request.user), session=pk, seq=seq)


@login_required
@require_POST
def edit_budget(request: HttpRequest, pk: int) -> HttpResponse:
    session = get_object_or_404(sessions_of(request.user), pk=pk)
    context = {"outcome": set_budget(session, request.POST.get("size", "")), "session": session, "verb": _("Budget")}
    return trigger_client_event(render(request, "pages/outcome.html", context), "changed")
