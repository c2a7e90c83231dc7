"""The notes of sessions and projects, to search and to edit. Each save, deletion or restoring adds a version."""

from typing import Any

from django import forms
from django.contrib import admin
from django.contrib.admin.views.autocomplete import AutocompleteJsonView
from django.contrib.admin.widgets import AutocompleteSelect
from django.db.models import Exists, OuterRef, Q, QuerySet
from django.http import HttpRequest, HttpResponse
from django.urls import URLPattern, path, reverse
from django.utils.html import format_html_join
from django.utils.translation import gettext_lazy as _

from dashboard.access import projects_of, sessions_of
from dashboard.admin.archive import OwnRows, verbatim
from dashboard.pages.lines import preview
from dashboard.pages.links import project_url, session_url
from dashboard.pages.notes import NoteForm, live_text, versions_of
from dashboard.templatetags.pages import ago
from engine.archive.models import Note, Session
from engine.archive.notes import Project, Scope, whole
from engine.context.authorship import text_of
from engine.context.notes import PINS
from engine.operations.notes import restore_note

READ = _("The model reads this one")
VERSIONS = 20  # shown under a note; the list's filter reaches them all
LATER = Note.objects.filter(name=OuterRef("name"), pk__gt=OuterRef("pk"))
IS_EARLIER = Exists(LATER.filter(session=OuterRef("session"))) | Exists(
    LATER.filter(user=OuterRef("user"), project=OuterRef("project"), session=None)
)


class Versions(admin.SimpleListFilter):
    title = _("version")
    parameter_name = "versions"

    def lookups(self, request: HttpRequest, model_admin: object) -> list[tuple[str, str]]:
        return [("all", str(_("All versions")))]

    def choices(self, changelist: Any) -> Any:
        default, *others = super().choices(changelist)
        return [default | {"display": _("Written last")}, *others]

    def queryset(self, request: HttpRequest, queryset: QuerySet[Note]) -> QuerySet[Note]:
        return queryset if self.value() == "all" else queryset.exclude(IS_EARLIER)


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

    user: Any  # who is editing
    is_live = True  # the model reads the version that is shown

    def __init__(self, *args: Any, **options: Any) -> None:
        super().__init__(*args, **options)
        if (note := self.instance).pk:
            version = versions_of(_scope(note), note.name, before=_index(note) + 1)[0]
            self.is_live = version.is_live
            self.initial.update(base=live_text(_scope(note), note.name), text=text_of(version.lines))
        else:
            choices = [(each, each) for each in ["", *projects_of(self.user)]]
            self.fields["project"] = forms.ChoiceField(label=_("Or a project"), choices=choices, required=False)
            self.fields["text"].required, note.user = True, self.user

    def is_valid(self) -> bool:
        if not super().is_valid():
            return False
        note = self.instance
        if bool(note.session) == bool(note.project):
            self.add_error(None, _("Choose a session or a project."))
        elif "_restore" not in self.data:
            self.cleaned_data["text"] *= "_empty" not in self.data
            self.save_to(_scope(note), note.name)
        elif not restore_note(_scope(note), note.name, _index(note), self.data.get("base")).ok:
            self.add_error(None, _("Nothing was done, since the note has changed meanwhile. Look at it again."))
        return not self.errors


@admin.register(Note)
class NoteAdmin(OwnRows):
    form = SavingForm
    change_form_template = "admin/note.html"
    list_display = ["name", "belongs_to", "excerpt", "author", "created"]
    list_filter = [Versions, Author, "created"]
    list_select_related = ["session"]
    search_fields = ["name", "project", "session__name", "session__title"]
    autocomplete_fields = ["session"]

    def get_queryset(self, request: HttpRequest) -> QuerySet[Note]:
        return Note.objects.filter(user=request.user.pk).exclude(name=PINS)

    def holding(self, request: HttpRequest, word: str) -> Q:
        """Look in the texts too. A row holds only what its version added, so they are put together here."""
        rows = whole(self.get_queryset(request).order_by("pk").iterator())
        return super().holding(request, word) | Q(pk__in=[r.pk for r in rows if word.casefold() in r.text.casefold()])

    def has_add_permission(self, request: HttpRequest) -> bool:
        return request.user.is_staff

    def has_change_permission(self, request: HttpRequest, obj: object = None) -> bool:
        return request.user.is_staff

    def changeform_view(
        self, request: HttpRequest, object_id: str | None = None, form_url: str = "", extra_context: Any = None
    ) -> Any:
        """Leave transactions to the operation. Django's own would take the database's lock before the engine's."""
        return self._changeform_view(request, object_id, form_url, extra_context)  # type: ignore[attr-defined]

    def get_form(self, request: HttpRequest, obj: Note | None = None, change: bool = False, **options: Any) -> Any:
        form: Any = super().get_form(request, obj, change, **options)  # a new class at each call
        form.user = request.user
        return form

    def get_fields(self, request: HttpRequest, obj: Note | None = None) -> list[Any]:
        edit = ["name", "text", ("base", "seen", "is_settling")]
        return ["belongs_to", *edit, "earlier_versions"] if obj else ["session", "project", *edit]

    def get_readonly_fields(self, request: HttpRequest, obj: Note | None = None) -> list[str]:
        return ["belongs_to", "name", "earlier_versions"] if obj else []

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
        obj.pk = _rows(obj).latest("pk").pk

    def response_change(self, request: HttpRequest, obj: Note) -> HttpResponse:
        request.path = _change_url(obj.pk)  # where "continue editing" leads
        return super().response_change(request, obj)

    @admin.display(description=_("Belongs to"))
    def belongs_to(self, note: Note) -> str:
        return str(note.session or note.project)

    @admin.display(description=_("Excerpt"))
    def excerpt(self, note: Note) -> str:
        *_earlier, row = whole(_rows(note).filter(pk__lte=note.pk)) if note.shared else [note]
        return preview(row.text) or str(_("(deleted)"))

    @admin.display(description=_("author"))
    def author(self, note: Any) -> str:
        return str(_("Model") if note.by_model else _("User"))

    @admin.display(description=_("Earlier versions"))
    def earlier_versions(self, note: Note) -> str:
        pks = list(_rows(note).values_list("pk", flat=True))
        earlier = versions_of(_scope(note), note.name, before=_index(note))[:VERSIONS]
        rows = (
            (
                _change_url(pks[old.index]),
                ago(old.time),
                self.author(old),
                f" · {READ}" * old.is_live,
                verbatim(text_of(old.lines)),
            )
            for old in earlier
        )
        return format_html_join("", '<p><a href="{}">{}</a> · {}{}</p>{}', rows) or "–"

    def view_on_site(self, note: Note) -> str:
        return f"{session_url(note.session.name) if note.session else project_url(note.project)}#notes"


def _scope(note: Note) -> Scope:
    return note.session or Project(note.user_id, note.project)


def _rows(note: Note) -> QuerySet[Note]:
    """Select all the versions of a row's note, oldest first."""
    return _scope(note).notes.filter(name=note.name).order_by("pk")


def _index(note: Note) -> int:
    return _rows(note).filter(pk__lt=note.pk).count()


def _change_url(pk: int) -> str:
    return reverse("admin:engine_note_change", args=[pk])
