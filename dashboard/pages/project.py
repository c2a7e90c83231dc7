"""The list of a user's projects, and a project's page with its pins, notes and sessions."""

from urllib.parse import urlencode

from django import forms
from django.conf import settings
from django.contrib.auth.decorators import login_required
from django.contrib.auth.models import AnonymousUser, User
from django.db.models import Count, Max
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse
from django.utils.translation import gettext as _

from dashboard.access import sessions_of
from dashboard.pages import hits
from engine.archive.compression import printable
from engine.archive.models import ProjectNote, ProjectPin
from engine.operations import project_notes
from engine.operations.project_notes import Project, TooLongError

RECENT_SESSIONS = 12


class EditForm(forms.Form):
    """Any of the page's forms. The button that was pressed gives the action."""

    action = forms.ChoiceField(choices=[(name, name) for name in ("pin", "unpin", "note")])
    name = forms.CharField(max_length=100, required=False)
    text = forms.CharField(required=False, strip=False)
    base = forms.CharField(required=False, strip=False)
    pin = forms.IntegerField(min_value=0, max_value=2**31, required=False)


def project_url(path: str) -> str:
    return f"{reverse('project')}?{urlencode({'path': path})}"


def projects_of(user: User | AnonymousUser) -> list[str]:
    """List the projects in which a user has a session, a note or a pin."""
    tables = sessions_of(user), ProjectNote.objects.filter(user=user.pk), ProjectPin.objects.filter(user=user.pk)
    return sorted({path for rows in tables for path in rows.values_list("project", flat=True).distinct()} - {""})


@login_required
def project_page(request: HttpRequest) -> HttpResponse:
    if not (path := printable(request.GET.get("path", ""))):
        return _project_list(request)
    if path not in projects_of(request.user):
        raise Http404(_("No session of yours has worked in this project."))
    project, problem = Project(request.user.pk or 0, path), ""
    typed = request.POST.dict()
    if request.method == "POST" and not (problem := _apply(project, EditForm(request.POST))):
        return redirect(project_url(path))
    sessions = sessions_of(request.user).filter(project=path).order_by("-updated")
    query, notes = request.GET.get("q", ""), list(project.notes)
    context = {
        "path": path,
        "is_on": settings.OPTIONS.memory.projects,
        "pins": project.pins,
        "notes": notes,
        "sessions": sessions.filter(parent_name="")[:RECENT_SESSIONS],
        "query": query,
        "results": hits.results(request, list(sessions.values_list("pk", flat=True))) if query else None,
        "problem": problem,
        "typed": typed,  # a form that was refused comes back as it was filled in
        "is_new_note": typed.get("action") == "note" and typed.get("name") not in {note.name for note in notes},
    }
    return render(request, "pages/project.html", context, status=409 if problem else 200)


def _project_list(request: HttpRequest) -> HttpResponse:
    mains = sessions_of(request.user).filter(parent_name="").values("project")
    rows = {row["project"]: row for row in mains.annotate(count=Count("pk"), last=Max("updated")).order_by("-last")}
    paths = projects_of(request.user)
    listed = [*(row for path, row in rows.items() if path), *({"project": path} for path in paths if path not in rows)]
    return render(request, "pages/projects.html", {"projects": listed})


def _apply(project: Project, form: EditForm) -> str:
    """Carry out a form, and return what stood in the way, if anything."""
    if not form.is_valid():
        return " ".join(str(error) for errors in form.errors.values() for error in errors)
    edit = form.cleaned_data
    try:
        if edit["action"] == "unpin":
            project_notes.unpin(project, edit["pin"] or 0)
        elif edit["action"] == "pin":
            if not edit["text"].strip():
                return _("Type the text to pin.")
            project_notes.pin(project, edit["text"])
        elif not project_notes.save_note(project, edit["name"] or "notes", edit["text"], edit["base"]).ok:
            return _("The same lines were changed meanwhile. Compare your text with the note above it, and save again.")
    except TooLongError as too_long:
        return str(too_long)
    return ""
