"""The engine page: what Turnleaf has done and learned, and the settings in force."""

import json
from typing import cast

from django import forms
from django.conf import settings
from django.contrib.auth.decorators import login_required
from django.contrib.auth.models import User
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.utils.translation import gettext_lazy as _
from django.views.decorators.http import require_POST

from dashboard.pages.traits import worded
from engine.archive import counters, incidents
from engine.archive.db import writing
from engine.archive.models import Incident, ModelTraits
from engine.gateway import upstreams
from engine.operations.diagnosis import Action, diagnose
from engine.operations.mends import DEFECTS
from engine.operations.overview import probe

INCIDENTS = 20
ACTIONS = {
    Action.RESCUE: _("This is an error that a rescue answers."),
    Action.MEND: _("Turnleaf would mend that block and send the request again."),
    Action.SEARCH: _("Turnleaf would look through the request for a fault, and try it with less of its own."),
    Action.STEP_BACK: _("Turnleaf would try the request with less of its own, and mend nothing."),
    Action.PASS: _("The agent would get this error as it is."),
}


class ErrorForm(forms.Form):
    text = forms.CharField(label=_("The provider's error"), widget=forms.Textarea({"class": "mono", "rows": 4}))
    status = forms.IntegerField(label=_("HTTP status, if known"), required=False, min_value=100, max_value=599)


@login_required
def engine_page(request: HttpRequest) -> HttpResponse:
    user = cast(User, request.user)
    context = {
        "probe": probe(user),
        "reminders": counters.totals("reminder:"),
        "redactions": counters.totals("redaction:"),
        "incidents": incidents.recent(Incident.Kind.values, user, INCIDENTS),
        "limits": [(limit, worded(limit)) for limit in _traits_for(user) if limit.lessons],
        "upstreams": upstreams.all_upstreams(),
        "config_path": settings.HOME / "config.toml" if user.is_superuser else "config.toml",
        "sections": _settings_in_force(),
        "form": ErrorForm(),
    }
    return render(request, "pages/engine.html", context)


@login_required
@require_POST
def classify_error(request: HttpRequest) -> HttpResponse:
    if not (form := ErrorForm(request.POST)).is_valid():
        return render(request, "pages/verdict.html", {"form": form})
    verdict = diagnose(form.cleaned_data["text"], form.cleaned_data["status"], settings.OPTIONS.rescue)
    words = {"action": ACTIONS[verdict.action], "defect": verdict.mend and DEFECTS[verdict.mend]}
    return render(request, "pages/verdict.html", {"form": form, "verdict": verdict} | words)


@login_required
@require_POST
def reset_limit(request: HttpRequest, pk: int) -> HttpResponse:
    with writing():
        _traits_for(cast(User, request.user)).filter(pk=pk).delete()
    return HttpResponse(status=204, headers={"HX-Trigger": "changed"})


def _traits_for(user: User) -> QuerySet[ModelTraits]:
    """Select what a user may see and reset: their own, and for the owner everyone's."""
    rows = ModelTraits.objects.select_related("user").order_by("upstream", "model")
    return rows if user.is_superuser else rows.filter(user=user)


def _settings_in_force() -> dict[str, list[tuple[str, str, bool]]]:
    """List by section each key, its value as config.toml spells it, and whether that differs from the default."""
    defaults = settings.DEFAULT_OPTIONS.model_dump(mode="json")
    return {
        section: [
            (key, json.dumps(value, ensure_ascii=False), value != defaults[section].get(key))
            for key, value in table.items()
        ]
        for section, table in settings.OPTIONS.model_dump(mode="json", exclude={"upstreams"}).items()
        if table
    }
