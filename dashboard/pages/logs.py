"""Importing uploaded logs."""

from typing import cast

from django.contrib.auth.decorators import login_required
from django.contrib.auth.models import User
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_http_methods
from django_htmx.http import trigger_client_event

from engine.agents.logs import LogError
from engine.transfer.importing import import_log


@login_required
@require_http_methods(["GET", "POST"])
def upload(request: HttpRequest) -> HttpResponse:
    imported, failures = [], []
    for log in request.FILES.getlist("logs"):
        try:
            imported.append(import_log(cast(User, request.user), str(log.name), log))
        except LogError as error:
            failures.append(str(error))
    response = render(request, "pages/upload.html", {"imported": imported, "failures": failures})
    return trigger_client_event(response, "changed")
