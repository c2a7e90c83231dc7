"""Editing a session's notes and pins. No save replaces what was written since the form was opened."""

from typing import Any

from django import forms
from django.contrib.auth.decorators import login_required
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, render
from django.utils.translation import gettext_lazy as _
from django.views.decorators.http import require_http_methods, require_POST

from dashboard.access import sessions_of
from engine.archive import trees
from engine.archive.compression import printable
from engine.archive.models import Note, Session
from engine.archive.tree import Tree
from engine.operations import pins
from engine.operations.notes import delete_note, restore_note, save_note, typed_text, versions_of
from engine.operations.snapshots import head_snapshot

TEXT_BOX = {"class": "mono vLargeTextField", "rows": 16}  # styled by the pages, and by the admin
CONFLICT = _(
    "Nothing was saved, since the same lines were changed while you were editing. The note now reads as shown. "
    "Take from it what you want to keep, and save again."
)


class NoteForm(forms.ModelForm):  # type: ignore[type-arg]
    text = forms.CharField(label=_("Text"), required=False, strip=False, widget=forms.Textarea(TEXT_BOX))
    base = forms.CharField(required=False, strip=False, widget=forms.HiddenInput)  # the text that the edit began from
    conflict: str | None = None  # the note as it now reads, if that kept this one from being saved

    class Meta:
        model = Note
        fields = ["name", "text"]
        labels = {"name": _("Name")}

    def save_to(self, session: Session, name: str) -> bool:
        """Merge the edit into the note. On a conflict, get ready to be shown again, based on the note as it is now."""
        saved = save_note(session, name, self.cleaned_data["text"], base=self.cleaned_data["base"])
        if not saved.ok:
            data: Any = self.data
            self.data, self.conflict = data.copy(), saved.text
            self.data["base"] = saved.text
            self.add_error(None, CONFLICT)
        return saved.ok


def live_text(session: Session, name: str) -> str:
    """Return a note as the model would read it now."""
    return next((note.text for note in head_snapshot(session).notes if note.name == name), "")


@login_required
@require_http_methods(["GET", "POST"])
def edit_note(request: HttpRequest, pk: int) -> HttpResponse:
    """Edit the note `?name=`, or else write a new one. That joins any note whose name it takes."""
    session, name = get_object_or_404(sessions_of(request.user), pk=pk), request.GET.get("name")
    text = live_text(session, name) if name else ""
    form = NoteForm(request.POST or None, initial={"name": name or "notes", "text": text, "base": text})
    form.fields["name"].disabled = bool(name)
    if form.is_valid() and form.save_to(session, form.cleaned_data["name"]):
        return _saved()
    return render(request, "pages/note.html", {"form": form, "session": session, "name": name})


@login_required
@require_http_methods(["GET", "POST"])
def note_versions(request: HttpRequest, pk: int) -> HttpResponse:
    """List the versions of the note `?name=`. A POST restores one, or else deletes the note."""
    session, name = get_object_or_404(sessions_of(request.user), pk=pk), printable(request.GET.get("name", ""))
    if request.method == "GET":
        context = {"name": name, "versions": versions_of(session, name), "text": live_text(session, name)}
        return render(request, "pages/versions.html", context)
    try:
        if "restore" in request.POST:
            restore_note(session, name, int(request.POST["restore"]))
        else:
            delete_note(session, name)
    except (ValueError, Note.DoesNotExist):
        raise Http404 from None
    return _saved()


@login_required
@require_http_methods(["GET", "POST"])
def pin(request: HttpRequest, pk: int) -> HttpResponse:
    session, text = get_object_or_404(sessions_of(request.user), pk=pk), request.POST.get("text", "")
    outcome = pins.pin(session, text) if request.method == "POST" else None
    return _saved() if outcome and outcome.ok else render(request, "pages/pin.html", {"outcome": outcome, "text": text})


@login_required
@require_POST
def unpin(request: HttpRequest, pk: int) -> HttpResponse:
    """Remove a pin by its text, since the numbers may have moved since the page was drawn."""
    session, text = get_object_or_404(sessions_of(request.user), pk=pk), typed_text(request.POST.get("text", ""))

    def remove(tree: Tree) -> None:
        if text in tree.session.pins:
            pins.unpin_at(tree, str(tree.session.pins.index(text) + 1))

    trees.transact(session, remove)
    return HttpResponse(status=204, headers={"HX-Trigger": "changed"})


def _saved() -> HttpResponse:
    return HttpResponse(status=204, headers={"HX-Trigger": "saved, changed"})
