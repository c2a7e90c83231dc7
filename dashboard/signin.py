"""Signing in with a token, for the pages and the admin alike."""

from django.contrib import auth
from django.contrib.auth.views import redirect_to_login
from django.http import HttpRequest, HttpResponse, HttpResponseRedirect
from django.shortcuts import render
from django.utils.http import url_has_allowed_host_and_scheme
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_http_methods

from dashboard.access import user_for


@never_cache
@require_http_methods(["GET", "POST"])
def login(request: HttpRequest) -> HttpResponse:
    fields = request.POST if request.method == "POST" else request.GET
    token, destination = fields.get("token", "").strip(), fields.get("next", "")
    if not (destination.startswith("/") and url_has_allowed_host_and_scheme(destination, allowed_hosts=None)):
        destination = "/"
    if user := user_for(token):
        if request.user != user:  # signing in again would change the CSRF token under every open form
            auth.login(request, user)
        return HttpResponseRedirect(destination)
    return render(request, "login.html", {"next": destination, "refused": bool(token)}, status=403 if token else 200)


def admin_login(request: HttpRequest) -> HttpResponse:
    """Nobody has a password to type into the admin's own form."""
    return redirect_to_login(request.GET.get("next", "/admin/"))
