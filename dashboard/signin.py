"""Signing in with a token, for the pages and the admin alike."""

import re
from urllib.parse import unquote

from django.contrib import auth
from django.contrib.auth.views import redirect_to_login
from django.http import HttpRequest, HttpResponse, HttpResponseRedirect
from django.shortcuts import render
from django.urls import reverse
from django.utils.http import url_has_allowed_host_and_scheme
from django.views import csrf
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_http_methods, require_POST

from dashboard import tickets
from dashboard.access import user_for
from dashboard.live.notices import courier
from engine.archive.sessions import owner
from engine.gateway import keys


@never_cache
@require_http_methods(["GET", "POST"])
def login(request: HttpRequest) -> HttpResponse:
    fields = request.POST if request.method == "POST" else request.GET
    token, destination = _token_in(fields.get("token", "")), fields.get("next", "")
    if not (destination.startswith("/") and url_has_allowed_host_and_scheme(destination, allowed_hosts=None)):
        destination = "/"
    is_ticket = token.startswith(tickets.PREFIX)
    if user := owner() if is_ticket and tickets.redeem(token) else user_for(token):
        if request.user != user:  # signing in again would change the CSRF token under every open form
            auth.login(request, user)
        return HttpResponseRedirect(destination)
    if is_ticket and request.user.is_authenticated:  # a browser may load its link twice
        return HttpResponseRedirect(destination)
    return render(request, "login.html", {"next": destination, "refused": bool(token)}, status=403 if token else 200)


@require_POST
def logout(request: HttpRequest) -> HttpResponse:
    user_id = request.user.pk
    auth.logout(request)
    if user_id:
        courier.check_sign_ins(user_id)
    return HttpResponseRedirect(reverse("login"))


def csrf_failure(request: HttpRequest, reason: str = "") -> HttpResponse:
    """Answer a form whose CSRF token is wrong. If its cookies have gone, it is the sign-in that has ended."""
    if request.user.is_authenticated or request.path == reverse("login"):
        return csrf.csrf_failure(request, reason)
    return HttpResponseRedirect(reverse("login"))


def _token_in(pasted: str) -> str:
    """Find the token in what a person pasted: the token itself, the sign-in link, or a base URL with a key."""
    found = re.search(r"[?&]token=([^&#\s]+)", pasted)
    key = keys.PATTERN.search(pasted)
    return unquote(found[1]) if found and "/login" in pasted else key[0] if key else pasted.strip()


def admin_login(request: HttpRequest) -> HttpResponse:
    """Send the admin's visitors to our sign-in page, since nobody has a password."""
    return redirect_to_login(request.GET.get("next", "/admin/"))
