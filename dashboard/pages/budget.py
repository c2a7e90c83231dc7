"""The budget field on a session's page."""

from django.contrib.auth.decorators import login_required
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, render
from django.utils.translation import gettext as _
from django.views.decorators.http import require_POST
from django_htmx.http import trigger_client_event

from dashboard.access import sessions_of
from engine.operations.budget import set_budget


@login_required
@require_POST
def edit_budget(request: HttpRequest, pk: int) -> HttpResponse:
    session = get_object_or_404(sessions_of(request.user), pk=pk)
    context = {"outcome": set_budget(session, request.POST.get("size", "")), "session": session, "verb": _("Budget")}
    return trigger_client_event(render(request, "pages/outcome.html", context), "changed")
