"""The button's script, and the page that shows how to embed it."""

import json
from functools import cache
from secrets import token_hex

from django.conf import settings
from django.contrib.auth.decorators import login_required
from django.contrib.auth.models import AnonymousUser, User
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.urls import reverse
from django.utils import translation
from django.utils.html import format_html
from django.utils.translation import gettext_lazy as _
from django.views.decorators.cache import cache_control
from django.views.decorators.http import require_safe

from dashboard.access import needs_key, sessions_of, widget_token
from engine.gateway.upstreams import all_upstreams

WORDS = {
    "label": _("Open a new context window"),
    "ready": _("Archive this window and open a fresh one. Your draft is kept."),
    "meter": _("Window #{number} · {percent}% · {band}"),
    "quiet": _("quiet"),
    "grace": _("grace"),
    "forced": _("forced"),
    "noSession": _("There is no session yet. Send a message first."),
    "unseen": _("Turnleaf has not seen this session yet."),
    "unknown": _("The state of this session is unknown. A click still tries."),
    "unreachable": _("Turnleaf did not answer at {url}. Check that `turnleaf serve` is running."),
    "waiting": _("Turnleaf has not answered yet. Still waiting…"),
    "refused": _("Turnleaf refused this button's token. Copy a new one from the Embed page."),
    "failed": _("Turnleaf answered {status}. Its Engine page shows recent faults."),
}


def snippet(request: HttpRequest, user: User | AnonymousUser) -> str:
    markup = '<script src="{}" async></script>\n<turnleaf-button session="ID" token="{}"></turnleaf-button>'
    return format_html(markup, request.build_absolute_uri(reverse("widget")), widget_token(user))


@require_safe
@cache_control(public=True, max_age=300)
def widget(request: HttpRequest) -> HttpResponse:
    headers = {"Access-Control-Allow-Origin": "*", "Cross-Origin-Resource-Policy": "cross-origin"}
    return HttpResponse(_script(), content_type="text/javascript; charset=utf-8", headers=headers)


@cache
def _script() -> str:
    """The element with its stylesheet and its words in every language, so that a host needs one file."""
    words = {}
    for language, _name in settings.LANGUAGES:
        with translation.override(language):
            words[language] = {key: str(text) for key, text in WORDS.items()}
    style, source = ((settings.ASSETS / "static" / name).read_text("utf-8") for name in ("widget.css", "widget.js"))
    return f'((WORDS, STYLE) => {{\n"use strict";\n{source}}})({json.dumps(words)}, {json.dumps(style)});\n'


@require_safe
@login_required
def embed(request: HttpRequest) -> HttpResponse:
    context = {
        "snippet": snippet(request, request.user),
        "token": widget_token(request.user),
        "needs_key": needs_key(request),
        "upstreams": _upstreams(request.user),
        "session": f"composer-{token_hex(4)}",
    }
    return render(request, "embed.html", context)


def _upstreams(user: User | AnonymousUser) -> list[tuple[str, str, str]]:
    """Each upstream's name and URL, and the model last used there. The likeliest choice comes first."""
    recent = sessions_of(user).order_by("-updated").values_list("upstream", "model")[:50]
    models = dict(reversed(list(recent)))
    rows = [(name, url, models.get(name, "")) for name, url in all_upstreams().items()]
    built_in = settings.DEFAULT_OPTIONS.upstreams.values()
    return sorted(rows, key=lambda row: (row[0] not in models, row[1] in built_in))
