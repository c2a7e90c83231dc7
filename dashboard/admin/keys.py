"""The admin of keys, where the owner issues and revokes them."""

from functools import partial
from typing import Any
from uuid import uuid4

from django import forms
from django.contrib import admin
from django.contrib.auth import admin as _registered  # noqa: F401  (so that there is something to unregister)
from django.contrib.auth.models import Group, User
from django.core.exceptions import PermissionDenied
from django.db import transaction
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.http.request import split_domain_port
from django.shortcuts import render
from django.utils.translation import gettext_lazy as _

from dashboard.live.notices import courier
from engine.archive.models import Key
from engine.gateway import keys, upstreams
from engine.gateway.access import is_loopback

admin.site.unregister([Group, User])  # a user is no more than the name on some keys, and has no password


class KeyForm(forms.Form):
    user = forms.CharField(label=_("User"), max_length=150, validators=[User.username_validator])
    label = forms.CharField(label=_("Label, such as the machine that it is for"), max_length=100, required=False)
    once = forms.UUIDField(widget=forms.HiddenInput, initial=uuid4, required=False)


@admin.register(Key)
class KeyAdmin(admin.ModelAdmin):  # type: ignore[type-arg]
    list_display = fields = ("user", "label", "start", "issued", "revoked")
    list_display_links = None
    search_fields = ["user__username", "label", "start"]
    actions = ["revoke"]

    def has_change_permission(self, request: HttpRequest, obj: object = None) -> bool:
        return False

    def has_delete_permission(self, request: HttpRequest, obj: object = None) -> bool:
        return False

    def add_view(self, request: HttpRequest, form_url: str = "", extra_context: Any = None) -> HttpResponse:
        """Issue a key, and show it in this one response. A redirect with a message would store it."""
        if not self.has_add_permission(request):
            raise PermissionDenied
        form = KeyForm(request.POST or None)
        if not form.is_valid():
            return render(request, "key.html", {"form": form})
        key, text = keys.issue(form.cleaned_data["user"], form.cleaned_data["label"], form.cleaned_data["once"])
        is_local = is_loopback(split_domain_port(request.get_host())[0])
        return render(
            request,
            "key.html",
            {"key": key, "text": text, "upstreams": upstreams.all_upstreams(), "is_local": is_local},
        )

    @admin.action(description=_("Revoke the selected keys"), permissions=["add"])
    def revoke(self, request: HttpRequest, selected: QuerySet[Key]) -> None:
        for key in selected:
            keys.revoke(key)
            transaction.on_commit(partial(courier.check_sign_ins, key.user_id))
        self.message_user(request, _("Revoked. The sign-ins and widget tokens of these users have ended too."))
