"""Notes to edit, and the rest of the archive to read. Each user sees only their own."""

from typing import Any

from django.contrib import admin
from django.db.models import Exists, OuterRef, QuerySet
from django.forms import ModelForm
from django.http import HttpRequest, HttpResponse
from django.urls import reverse
from django.utils.html import format_html, format_html_join
from django.utils.text import Truncator
from django.utils.translation import gettext_lazy as _

from dashboard.access import sessions_of
from dashboard.pages.dialogs import NoteForm
from dashboard.pages.lines import gist
from dashboard.pages.links import event_url, session_url, window_url
from dashboard.templatetags.pages import ago
from engine.archive.compression import printable
from engine.archive.models import Event, Note, Session, Window
from engine.context.notes import with_lines
from engine.operations.notes import write_note
from engine.operations.snapshots import head_snapshot

VERSIONS = 20  # shown under a note; the list's filter reaches them all
SHOWN_CHARS = 100_000


class OwnRows(admin.ModelAdmin):  # type: ignore[type-arg]
    """Read-only, since the archive is only appended to."""

    show_full_result_count = False
    show_facets = admin.ShowFacets.NEVER
    list_per_page = 50

    def get_queryset(self, request: HttpRequest) -> QuerySet[Any]:
        return super().get_queryset(request).filter(session__in=sessions_of(request.user))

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
        return _verbatim(window.anchor)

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
        return gist(event.text)

    @admin.display(description=_("Text"))
    def whole_text(self, event: Event) -> str:
        return _verbatim(Truncator(event.text[: SHOWN_CHARS + 1]).chars(SHOWN_CHARS))

    def view_on_site(self, event: Event) -> str:
        return event_url(event.session.name, event.seq)


class Versions(admin.SimpleListFilter):
    title = _("version")
    parameter_name = "versions"

    def lookups(self, request: HttpRequest, model_admin: object) -> list[tuple[str, str]]:
        return [("all", str(_("All versions")))]

    def choices(self, changelist: Any) -> Any:
        default, *others = super().choices(changelist)
        return [default | {"display": _("Newest")}, *others]

    def queryset(self, request: HttpRequest, queryset: QuerySet[Note]) -> QuerySet[Note]:
        later = Note.objects.filter(session=OuterRef("session"), name=OuterRef("name"), pk__gt=OuterRef("pk"))
        return queryset if self.value() == "all" else queryset.exclude(Exists(later))


class Author(admin.SimpleListFilter):
    title = _("author")
    parameter_name = "author"

    def lookups(self, request: HttpRequest, model_admin: object) -> list[tuple[str, str]]:
        return [("model", str(_("Model"))), ("user", str(_("User")))]

    def queryset(self, request: HttpRequest, queryset: QuerySet[Note]) -> QuerySet[Note]:
        return queryset.filter(by_model=self.value() == "model") if self.value() else queryset


@admin.register(Note)
class NoteAdmin(OwnRows):
    form = NoteForm
    list_display = ["name", "session", "excerpt", "author", "created"]
    list_filter = [Versions, Author, "created"]
    search_fields = ["name", "text", "session__name", "session__title"]
    autocomplete_fields = ["session"]

    def has_add_permission(self, request: HttpRequest) -> bool:
        return request.user.is_staff

    def has_change_permission(self, request: HttpRequest, obj: object = None) -> bool:
        return request.user.is_staff

    def get_fields(self, request: HttpRequest, obj: Note | None = None) -> list[Any]:
        return ["session", "name", "text", *(["earlier_versions"] if obj else [])]

    def get_readonly_fields(self, request: HttpRequest, obj: Note | None = None) -> list[str]:
        return ["session", "name", "earlier_versions"] if obj else []

    def get_object(self, request: HttpRequest, object_id: str, from_field: str | None = None) -> Note | None:
        """Load a version whole, with the lines that a person wrote, which saving it would otherwise remove."""
        note: Note | None = super().get_object(request, object_id, from_field)
        if note:
            live = (each for each in head_snapshot(note.session).notes if each.name == note.name)
            theirs = [line for each in live for line in each.user_lines] if note.by_model else []
            note.text, note.shared = with_lines(note.whole_text, theirs), 0
        return note

    def get_field_queryset(self, db: object, db_field: object, request: Any) -> QuerySet[Session]:
        """The sessions that a new note may go to."""
        return sessions_of(request.user)

    def save_model(self, request: HttpRequest, obj: Note, form: "ModelForm[Note]", change: bool) -> None:
        """The edited row stays as it was. The admin goes on with the new version."""
        write_note(obj.session, obj.name, obj.text)
        obj.pk = obj.session.notes.filter(name=obj.name).latest("pk").pk

    def response_change(self, request: HttpRequest, obj: Note) -> HttpResponse:
        request.path = _change_url(obj)  # where "continue editing" leads
        return super().response_change(request, obj)

    def changeform_view(
        self, request: HttpRequest, object_id: str | None = None, form_url: str = "", extra_context: Any = None
    ) -> Any:
        # Django's own wraps this in a transaction, which would take the database's lock before the session's.
        return self._changeform_view(request, object_id, form_url, extra_context)  # type: ignore[attr-defined]

    @admin.display(description=_("Excerpt"))
    def excerpt(self, note: Note) -> str:
        return gist(note.whole_text)

    @admin.display(description=_("author"))
    def author(self, note: Note) -> str:
        return str(_("Model") if note.by_model else _("User"))

    @admin.display(description=_("Earlier versions"))
    def earlier_versions(self, note: Note) -> str:
        earlier = note.session.notes.filter(name=note.name, pk__lt=note.pk).order_by("-pk")[:VERSIONS]
        rows = ((_change_url(old), ago(old.created), self.author(old), _verbatim(old.whole_text)) for old in earlier)
        return format_html_join("", '<p><a href="{}">{}</a> · {}</p>{}', rows) or "–"

    def view_on_site(self, note: Note) -> str:
        return f"{session_url(note.session.name)}#notes"


def _change_url(note: Note) -> str:
    return reverse("admin:engine_note_change", args=[note.pk])


def _verbatim(text: str) -> str:
    return format_html("<pre>{}</pre>", printable(text))
