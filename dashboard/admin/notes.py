"""Notes, to search and to edit. Each save, deletion or restoring adds a version."""

from itertools import groupby
from typing import Any

from django.contrib import admin
from django.contrib.admin.views.autocomplete import AutocompleteJsonView
from django.contrib.admin.widgets import AutocompleteSelect
from django.db.models import Exists, OuterRef, Q, QuerySet
from django.http import HttpRequest, HttpResponse
from django.urls import URLPattern, path, reverse
from django.utils.html import format_html_join
from django.utils.translation import gettext_lazy as _

from dashboard.access import sessions_of
from dashboard.admin.archive import OwnRows, verbatim
from dashboard.admin.saving import SavesByOperation
from dashboard.pages.lines import preview
from dashboard.pages.links import session_url
from dashboard.pages.notes import NoteForm, live_text
from dashboard.templatetags.pages import ago
from engine.archive.models import Note, Session
from engine.archive.notes import whole
from engine.operations.notes import delete_note, restore_note, versions_of

VERSIONS = 20  # shown under a note; the list's filter reaches them all
LATER = Note.objects.filter(session=OuterRef("session"), name=OuterRef("name"), pk__gt=OuterRef("pk"))


class Versions(admin.SimpleListFilter):
    title = _("version")
    parameter_name = "versions"

    def lookups(self, request: HttpRequest, model_admin: object) -> list[tuple[str, str]]:
        return [("all", str(_("All versions")))]

    def choices(self, changelist: Any) -> Any:
        default, *others = super().choices(changelist)
        return [default | {"display": _("Newest")}, *others]

    def queryset(self, request: HttpRequest, queryset: QuerySet[Note]) -> QuerySet[Note]:
        return queryset if self.value() == "all" else queryset.exclude(Exists(LATER))


class Author(admin.SimpleListFilter):
    title = _("author")
    parameter_name = "author"

    def lookups(self, request: HttpRequest, model_admin: object) -> list[tuple[str, str]]:
        return [("model", str(_("Model"))), ("user", str(_("User")))]

    def queryset(self, request: HttpRequest, queryset: QuerySet[Note]) -> QuerySet[Note]:
        return queryset.filter(by_model=self.value() == "model") if self.value() else queryset


class SessionChoices(AutocompleteJsonView):
    """Names each session by more than its title, which many may share."""

    def serialize_result(self, obj: Any, to_field_name: str) -> dict[str, str]:
        facts = (obj.title, obj.agent, f"{obj.updated:%Y-%m-%d %H:%M} UTC", obj.name)
        return {"id": str(obj.pk), "text": " · ".join(filter(None, facts))}


class SessionPicker(AutocompleteSelect):
    url_name = "%s:session_choices"


class SavingForm(NoteForm):
    """Saves as its last check: only the save can tell a conflict, and only an invalid form is shown again."""

    def __init__(self, *args: Any, **options: Any) -> None:
        super().__init__(*args, **options)
        if (note := self.instance).pk:
            now = live_text(note.session, note.name)
            self.initial.update(base=now, text=note.whole_text if note.is_earlier else now)
        else:
            self.fields["text"].required = True

    def is_valid(self) -> bool:
        if not super().is_valid():
            return False
        note = self.instance
        if "_restore" in self.data:
            restore_note(note.session, note.name, note.pk)
        elif "_empty" in self.data:
            delete_note(note.session, note.name)
        else:
            return self.save_to(note.session, note.name)
        return True


@admin.register(Note)
class NoteAdmin(SavesByOperation, OwnRows):
    form = SavingForm
    change_form_template = "admin/note.html"
    list_display = ["name", "session", "excerpt", "version", "author", "created"]
    list_filter = [Versions, Author, "created"]
    search_fields = ["name", "session__name", "session__title"]
    autocomplete_fields = ["session"]

    def get_queryset(self, request: HttpRequest) -> QuerySet[Note]:
        notes: QuerySet[Note] = super().get_queryset(request).annotate(is_earlier=Exists(LATER))
        return notes

    def holding(self, request: HttpRequest, word: str) -> Q:
        """Look in the texts too. A row holds only what its version added, so they are put together here."""
        rows = Note.objects.filter(session__in=sessions_of(request.user)).order_by("session", "pk").iterator()
        notes = (note for _session, own in groupby(rows, lambda row: row.session_id) for note in whole(own))
        found = [note.pk for note in notes if word.casefold() in note.text.casefold()]
        return super().holding(request, word) | Q(pk__in=found)

    def has_add_permission(self, request: HttpRequest) -> bool:
        return request.user.is_staff

    def has_change_permission(self, request: HttpRequest, obj: object = None) -> bool:
        return request.user.is_staff

    def get_fields(self, request: HttpRequest, obj: Note | None = None) -> list[Any]:
        return ["session", "name", "text", "base", *(["earlier_versions"] if obj else [])]

    def get_readonly_fields(self, request: HttpRequest, obj: Note | None = None) -> list[str]:
        return ["session", "name", "earlier_versions"] if obj else []

    def formfield_for_foreignkey(self, db_field: Any, request: HttpRequest, **options: Any) -> Any:
        picker = SessionPicker(db_field, self.admin_site)
        return super().formfield_for_foreignkey(db_field, request, widget=picker, **options)

    def get_urls(self) -> list[URLPattern]:
        choices = self.admin_site.admin_view(SessionChoices.as_view(admin_site=self.admin_site))
        return [path("sessions/", choices, name="session_choices"), *super().get_urls()]

    def get_field_queryset(self, db: object, db_field: object, request: Any) -> QuerySet[Session]:
        """List the sessions that a new note may go to."""
        return sessions_of(request.user)

    def save_model(self, request: HttpRequest, obj: Note, form: SavingForm, change: bool) -> None:
        """Go on with the version that the form has added. The edited row stays as it was."""
        obj.pk = obj.session.notes.filter(name=obj.name).latest("pk").pk

    def response_change(self, request: HttpRequest, obj: Note) -> HttpResponse:
        request.path = _change_url(obj.pk)  # where "continue editing" leads
        return super().response_change(request, obj)

    @admin.display(description=_("Excerpt"))
    def excerpt(self, note: Note) -> str:
        return preview(note.whole_text) or str(_("(deleted)"))

    @admin.display(description=_("version"))
    def version(self, note: Any) -> str:
        return str(_("Earlier version") if note.is_earlier else _("Newest"))

    @admin.display(description=_("author"))
    def author(self, note: Any) -> str:
        return str(_("Model") if note.by_model else _("User"))

    @admin.display(description=_("Earlier versions"))
    def earlier_versions(self, note: Note) -> str:
        earlier = [old for old in versions_of(note.session, note.name) if old.id < note.pk][:VERSIONS]
        rows = ((_change_url(old.id), ago(old.created), self.author(old), verbatim(old.text)) for old in earlier)
        return format_html_join("", '<p><a href="{}">{}</a> · {}</p>{}', rows) or "–"

    def view_on_site(self, note: Note) -> str:
        return f"{session_url(note.session.name)}#notes"


def _change_url(pk: int) -> str:
    return reverse("admin:engine_note_change", args=[pk])
