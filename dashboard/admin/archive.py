"""The archive, to read. Each user sees only their own."""

from typing import Any

from django.contrib import admin
from django.db.models import Q, QuerySet
from django.http import HttpRequest
from django.utils.html import format_html
from django.utils.text import Truncator, smart_split
from django.utils.translation import gettext_lazy as _

from dashboard.access import sessions_of
from dashboard.pages.lines import preview
from dashboard.pages.links import event_url, session_url, window_url
from dashboard.pages.matching import containing
from engine.archive.compression import printable
from engine.archive.models import Event, Note, Session, Window

SHOWN_CHARS = 100_000
SEARCHED_WORDS = 10
# The columns that the admin shows, which it would otherwise name in English after the code.
LABELS = {
    "agent": _("Agent"),
    "at": _("Opened after event"),
    "band": _("Band"),
    "created": _("Created"),
    "cut": _("First event kept"),
    "forked_from": _("Forked from"),
    "kind": _("Kind"),
    "model": _("Model"),
    "name": _("Name"),
    "number": _("Number"),
    "parent": _("Follows event"),
    "parent_name": _("Sub-agent of"),
    "receipt": _("Receipt"),
    "role": _("Role"),
    "session": _("Session"),
    "tag": _("Tag"),
    "title": _("Title"),
    "tokens": _("Tokens"),
    "tokens_after": _("Tokens after"),
    "tokens_before": _("Tokens before"),
    "trigger": _("Trigger"),
    "updated": _("Last activity"),
    "upstream": _("Upstream"),
    "window": _("Window"),
    "window_no": _("Live window"),
}
for model in (Session, Window, Event, Note):
    for column in model._meta.fields:
        if column.name in LABELS and (model, column.name) != (Session, "name"):
            column.verbose_name = LABELS[column.name]


class OwnRows(admin.ModelAdmin):  # type: ignore[type-arg]
    """An admin of the user's own rows. It is read-only, since the archive is only appended to."""

    show_full_result_count = False
    show_facets = admin.ShowFacets.NEVER
    list_per_page = 50

    def get_queryset(self, request: HttpRequest) -> QuerySet[Any]:
        return super().get_queryset(request).filter(session__in=sessions_of(request.user))

    def get_search_results(
        self, request: HttpRequest, queryset: QuerySet[Any], search_term: str
    ) -> tuple[QuerySet[Any], bool]:
        words = [word.strip("\"'") for word in smart_split(printable(search_term))][:SEARCHED_WORDS]
        return queryset.filter(*(self.holding(request, word) for word in words)), False

    def holding(self, request: HttpRequest, word: str) -> Q:
        """Say which rows hold a word that is searched for."""
        return containing(word, self.search_fields)

    def has_module_permission(self, request: HttpRequest) -> bool:
        return request.user.is_staff

    def has_view_permission(self, request: HttpRequest, obj: object = None) -> bool:
        return request.user.is_staff

    def has_add_permission(self, request: HttpRequest) -> bool:
        return False

    def has_change_permission(self, request: HttpRequest, obj: object = None) -> bool:
        return False

    def has_delete_permission(self, request: HttpRequest, obj: object = None) -> bool:
        return False


@admin.register(Session)
class SessionAdmin(OwnRows):
    list_display = ["name", "title", "agent", "model", "band", "window_no", "updated"]
    list_filter = ["band", "agent"]
    search_fields = ["name", "title", "model"]
    ordering = ["-updated"]
    fields = ["name", "title", "agent", "upstream", "model", "parent_name", "forked_from", "created", "updated"]

    def get_queryset(self, request: HttpRequest) -> QuerySet[Session]:
        return sessions_of(request.user).order_by(*self.ordering)

    def view_on_site(self, session: Session) -> str:
        return session_url(session.name)


@admin.register(Window)
class WindowAdmin(OwnRows):
    list_display = ["number", "session", "trigger", "tokens_before", "tokens_after", "created"]
    list_filter = ["trigger"]
    search_fields = ["session__name", "session__title"]
    fields = ["session", "number", "trigger", "at", "cut", "created", "receipt", "anchor_text"]

    @admin.display(description=_("Anchor"))
    def anchor_text(self, window: Window) -> str:
        return verbatim(window.anchor)

    def view_on_site(self, window: Window) -> str:
        return window_url(window.session.name, window.number)


@admin.register(Event)
class EventAdmin(OwnRows):
    list_display = ["seq", "session", "role", "kind", "name", "tokens", "excerpt"]
    search_fields = ["session__name", "session__title"]
    fields = ["session", "seq", "parent", "window", "role", "kind", "tag", "name", "tokens", "whole_text"]

    def get_queryset(self, request: HttpRequest) -> QuerySet[Event]:
        return super().get_queryset(request).defer("extra", "media")

    @admin.display(description=_("Excerpt"))
    def excerpt(self, event: Event) -> str:
        return preview(event.text)

    @admin.display(description=_("Text"))
    def whole_text(self, event: Event) -> str:
        return verbatim(Truncator(event.text[: SHOWN_CHARS + 1]).chars(SHOWN_CHARS))

    def view_on_site(self, event: Event) -> str:
        return event_url(event.session.name, event.seq)


def verbatim(text: str) -> str:
    return format_html("<pre>{}</pre>", printable(text))
