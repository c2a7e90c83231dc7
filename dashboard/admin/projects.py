"""A user's project notes and pins in the admin. Saving goes through the same operations as the project's page."""

from typing import Any, cast

from django import forms
from django.contrib import admin
from django.contrib.auth.models import User
from django.db.models import QuerySet
from django.http import HttpRequest
from django.utils.translation import gettext as _

from dashboard.admin.saving import SavesByOperation
from dashboard.pages.project import project_url, projects_of
from engine.archive.models import ProjectNote, ProjectPin
from engine.context.notes import merged
from engine.operations import project_notes
from engine.operations.notes import typed_text
from engine.operations.project_notes import MAX_NOTE_CHARS, Project, TooLongError


class ProjectForm(forms.ModelForm):  # type: ignore[type-arg]
    user: User  # who is editing

    def __init__(self, *args: Any, **options: Any) -> None:
        super().__init__(*args, **options)
        if "project" in self.fields:
            self.fields["project"] = forms.ChoiceField(choices=[(path, path) for path in projects_of(self.user)])

    def chosen(self) -> Project:
        return Project(self.user.pk, self.instance.project or self.cleaned_data.get("project", ""))


class NoteForm(ProjectForm):
    text = forms.CharField(
        widget=forms.Textarea(attrs={"rows": 16, "cols": 90}), max_length=MAX_NOTE_CHARS, strip=False
    )
    base = forms.CharField(widget=forms.HiddenInput, required=False, strip=False)  # the text that the form began with

    def __init__(self, *args: Any, **options: Any) -> None:
        super().__init__(*args, **options)
        self.initial["base"] = self.instance.text

    def clean_text(self) -> str:
        """Merge in what was written since the form was opened. After a conflict, the next save is from the new text."""
        text = typed_text(self.cleaned_data["text"])
        name = self.instance.name if self.instance.pk else self.cleaned_data.get("name", "")
        now = self.chosen().notes.filter(name=name).values_list("text", flat=True).first() or ""
        result = merged(typed_text(self.data.get("base", now)), typed_text(now), text)
        if result is None:
            self.data = {**dict(self.data.items()), "base": now}
            raise forms.ValidationError(_("The same lines were changed meanwhile. The note now reads: %s") % now)
        if not result.strip() or len(result) > MAX_NOTE_CHARS:
            raise forms.ValidationError(_("A note holds 1 to %d characters.") % MAX_NOTE_CHARS)
        return result


class PinForm(ProjectForm):
    def clean_text(self) -> str:
        text = typed_text(self.cleaned_data["text"])
        try:
            project_notes.check_room_for_pin(self.chosen(), text, self.instance.pk)
        except TooLongError as too_long:
            raise forms.ValidationError(str(too_long)) from None
        return text


class OwnProjects(SavesByOperation):
    """Lets each member of staff edit their own rows, and no other's."""

    list_filter = ["project"]
    search_fields = ["project", "text"]

    def get_queryset(self, request: HttpRequest) -> QuerySet[Any]:
        return super().get_queryset(request).filter(user=request.user)

    def has_view_permission(self, request: HttpRequest, obj: object = None) -> bool:
        return request.user.is_staff

    has_module_permission = has_add_permission = has_change_permission = has_delete_permission = has_view_permission

    def get_form(self, request: HttpRequest, obj: Any = None, change: bool = False, **options: Any) -> Any:
        form = cast(type[ProjectForm], super().get_form(request, obj, change, **options))  # a new class at each call
        form.user = cast(User, request.user)
        return form

    def view_on_site(self, row: ProjectNote | ProjectPin) -> str:
        return project_url(row.project)


@admin.register(ProjectNote)
class ProjectNoteAdmin(OwnProjects):
    form = NoteForm
    fields = ["project", "name", "text", "base"]
    list_display = ["name", "project", "updated"]

    def get_readonly_fields(self, request: HttpRequest, obj: ProjectNote | None = None) -> list[str]:
        return ["project", "name"] if obj else []

    def save_model(self, request: HttpRequest, obj: ProjectNote, form: NoteForm, change: bool) -> None:
        project_notes.save_note(form.chosen(), obj.name, obj.text)
        obj.pk = form.chosen().notes.get(name=obj.name).pk


@admin.register(ProjectPin)
class ProjectPinAdmin(OwnProjects):
    form = PinForm
    fields = ["project", "text"]
    list_display = ["__str__", "project"]

    def get_readonly_fields(self, request: HttpRequest, obj: ProjectPin | None = None) -> list[str]:
        return ["project"] if obj else []

    def save_model(self, request: HttpRequest, obj: ProjectPin, form: PinForm, change: bool) -> None:
        obj.pk = project_notes.pin(form.chosen(), obj.text, obj.pk).pk
