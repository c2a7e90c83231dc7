"""The list of a user's projects, and a project's page with its pins, notes and sessions."""

from django.conf import settings
from django.contrib.auth.decorators import login_required
from django.db.models import Count, Max
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import render
from django.utils.translation import gettext as _

from dashboard.access import projects_of, sessions_of
from dashboard.pages import hits, notes
from engine.archive.compression import printable
from engine.archive.notes import Project

RECENT_SESSIONS = 12


@login_required
def project_page(request: HttpRequest) -> HttpResponse:
    if not (path := printable(request.GET.get("path", ""))):
        return _project_list(request)
    if path not in projects_of(request.user):
        raise Http404(_("No session of yours has worked in this project."))
    sessions = sessions_of(request.user).filter(project=path).order_by("-updated")
    query, memory = request.GET.get("q", ""), notes.shown_in(Project(request.user.pk or 0, path))
    context = {
        "path": path,
        "is_on": settings.OPTIONS.memory.projects,
        "memory": memory,
        "notes": [(note, None) for note in memory.notes],
        "sessions": sessions.filter(parent_name="")[:RECENT_SESSIONS],
        "query": query,
        "results": hits.results(request, list(sessions.values_list("pk", flat=True))) if query else None,
    }
    return render(request, "pages/project.html", context)


def _project_list(request: HttpRequest) -> HttpResponse:
    mains = sessions_of(request.user).filter(parent_name="").values("project")
    rows = {row["project"]: row for row in mains.annotate(count=Count("pk"), last=Max("updated")).order_by("-last")}
    paths = projects_of(request.user)
    listed = [*(row for path, row in rows.items() if path), *({"project": path} for path in paths if path not in rows)]
    return render(request, "pages/projects.html", {"projects": listed})
