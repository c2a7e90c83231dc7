"""The dialogs that edit notes and pins, of a session or a project. No save replaces what was written meanwhile."""

from typing import Any
from urllib.parse import urlencode

from django import forms
from django.contrib.auth.decorators import login_required
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, render
from django.utils.translation import gettext_lazy as _
from django.views.decorators.http import require_http_methods, require_POST
from msgspec import Struct

from dashboard.access import projects_of, sessions_of
from engine.archive import notes
from engine.archive.compression import printable
from engine.archive.models import Note, Session
from engine.archive.notes import Notebook, Project, Scope
from engine.context import events
from engine.context.authorship import Line, attributed, text_of
from engine.context.notes import histories
from engine.operations import pins
from engine.operations.notes import TooLongError, restore_note, save_note

LISTED_VERSIONS = 50
TEXT_BOX = {"class": "mono vLargeTextField", "rows": 16}  # styled by the pages, and by the admin
CONFLICT = _(
    "Nothing was saved, since the same lines were changed while you were editing. The note now reads as shown. "
    "Take from it what you want to keep, and save again."
)


class Shown(Struct, frozen=True):
    """A scope's notes and pins, as the cards of a page show them."""

    query: str  # names the scope in the dialogs' URLs
    notes: list[events.Note]
    former: list[str]  # the names of the notes that were deleted, or lie on another branch
    pins: list[str]


class ShownVersion(Struct, frozen=True):
    index: int
    lines: list[Line]  # as they were read then
    by_model: bool
    time: float
    is_live: bool  # the model reads this one


class NoteForm(forms.ModelForm):  # type: ignore[type-arg]
    text = forms.CharField(label=_("Text"), required=False, strip=False, widget=forms.Textarea(TEXT_BOX))
    base = forms.CharField(required=False, strip=False, widget=forms.HiddenInput)  # the text that the edit began from
    seen = forms.CharField(required=False, strip=False, widget=forms.HiddenInput)  # the text that a conflict showed
    is_settling = forms.BooleanField(required=False, widget=forms.HiddenInput)  # since that text may be empty
    conflict: str | None = None  # the note as it now reads, if that kept this one from being saved

    class Meta:
        model = Note
        fields = ["name", "text"]
        labels = {"name": _("Name")}

    def save_to(self, scope: Scope, name: str) -> bool:
        """Merge the edit into the note. On a conflict, get ready to be shown again beside the note as it is now."""
        edit = self.cleaned_data
        try:
            saved = save_note(scope, name, edit["text"], edit["base"], edit["seen"] if edit["is_settling"] else None)
        except TooLongError as too_long:
            self.add_error("text", str(too_long))
            return False
        if not saved.ok:
            data: Any = self.data
            self.data, self.conflict = data.copy(), saved.text
            self.data["seen"], self.data["is_settling"] = saved.text, "true"
            self.add_error(None, CONFLICT)
        return saved.ok


def shown_in(scope: Scope) -> Shown:
    def read(book: Notebook) -> Shown:
        query = {"session": scope.pk} if isinstance(scope, Session) else {"project": scope.path}
        live = book.notes
        former = sorted(set(histories(book.versions)) - {note.name for note in live})
        return Shown(urlencode(query), live, former, list(book.pins))

    return notes.look(scope, read)


def live_text(scope: Scope, name: str) -> str:
    """Return a note as the model would read it now."""
    return notes.look(scope, lambda book: text_of(book.history(name).lines_on(book.places)))


def versions_of(scope: Scope, name: str, *, before: int | None = None) -> list[ShownVersion]:
    """List a note's latest versions, or the latest before an index, newest first."""

    def read(book: Notebook) -> list[ShownVersion]:
        history = book.history(name)
        live, listed = history.live_index(book.places), []
        for index, version in list(enumerate(history.versions))[:before][-LISTED_VERSIONS:]:
            passages = history.user_lines(None if index == live else index)
            lines = attributed(text, passages) if (text := history.read(index, passages)) else []
            listed.append(ShownVersion(index, lines, version.by_model, version.time, index == live))
        return listed[::-1]

    return notes.look(scope, read)


@login_required
@require_http_methods(["GET", "POST"])
def edit_note(request: HttpRequest) -> HttpResponse:
    """Edit the note `?name=`, or else write a new one. That joins any note whose name it takes."""
    scope, name = _scope_of(request), printable(request.GET.get("name", ""))
    text = live_text(scope, name) if name else ""
    form = NoteForm(request.POST or None, initial={"name": name or "notes", "text": text, "base": text})
    form.fields["name"].disabled = bool(name)
    if form.is_valid() and form.save_to(scope, form.cleaned_data["name"]):
        return _saved()
    return render(request, "pages/note.html", {"form": form})


@login_required
@require_http_methods(["GET", "POST"])
def note_versions(request: HttpRequest) -> HttpResponse:
    """List the versions of the note `?name=`. A POST restores one, or else deletes the note."""
    scope, name, base = _scope_of(request), printable(request.GET.get("name", "")) or "notes", request.POST.get("base")
    if request.method == "POST":
        try:
            index = request.POST.get("restore")
            saved = restore_note(scope, name, int(index), base) if index else save_note(scope, name, "", base)
        except (ValueError, IndexError):
            raise Http404 from None
        if saved.ok:
            return _saved()
    context = {"name": name, "versions": versions_of(scope, name), "text": live_text(scope, name)}
    return render(request, "pages/versions.html", context | {"changed": request.method == "POST"})


@login_required
@require_http_methods(["GET", "POST"])
def pin(request: HttpRequest) -> HttpResponse:
    scope, text = _scope_of(request), request.POST.get("text", "")
    outcome = pins.pin(scope, text) if request.method == "POST" else None
    return _saved() if outcome and outcome.ok else render(request, "pages/pin.html", {"outcome": outcome, "text": text})


@login_required
@require_POST
def unpin(request: HttpRequest) -> HttpResponse:
    pins.unpin(_scope_of(request), request.POST.get("text", ""))
    return HttpResponse(status=204, headers={"HX-Trigger": "changed"})


def _scope_of(request: HttpRequest) -> Scope:
    """Find the user's own session or project that a dialog is about."""
    if (path := request.GET.get("project")) in projects_of(request.user):
        return Project(request.user.pk or 0, path)
    pk = request.GET.get("session", "")
    return get_object_or_404(sessions_of(request.user), pk=int(pk) if pk.isdecimal() and len(pk) < 19 else 0)


def _saved() -> HttpResponse:
    return HttpResponse(status=204, headers={"HX-Trigger": "saved, changed"})
