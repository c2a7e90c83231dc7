"""Importing logs: uploaded ones, and for the owner those on this machine. The page sends one at a time."""

from pathlib import Path
from typing import IO, cast

from django.contrib.auth.decorators import login_required
from django.contrib.auth.models import User
from django.core.exceptions import PermissionDenied
from django.db import DatabaseError
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.utils.translation import gettext as _
from django.views.decorators.http import require_http_methods

from engine.agents.log_formats import is_log, logs_in, open_log, usual_places
from engine.agents.logs import LogError
from engine.transfer.importing import Imported, import_log


def logs_here(request: HttpRequest) -> list[Path]:
    """List the logs in the agents' usual folders. They are the owner's, so anyone else gets none."""
    folders = usual_places() if request.user.is_superuser else []
    return list(dict.fromkeys(log for folder in folders if folder.is_dir() for log in logs_in(folder)))


@login_required
@require_http_methods(["GET", "POST"])
def upload(request: HttpRequest) -> HttpResponse:
    if request.method == "GET":
        return render(request, "pages/upload.html", {"logs_here": logs_here(request)})
    return _receipts(request, [_import(request, str(log.name), log) for log in request.FILES.getlist("logs")])


@login_required
@require_http_methods(["GET", "POST"])
def import_here(request: HttpRequest) -> HttpResponse:
    if not request.user.is_superuser:
        raise PermissionDenied
    if request.method == "GET":
        return render(request, "pages/upload.html", {"paths": logs_here(request), "here": True})
    return _receipts(request, [_import_path(request, Path(path)) for path in request.POST.getlist("logs")])


def _import_path(request: HttpRequest, path: Path) -> Imported | str:
    is_within = ".." not in path.parts and any(map(path.is_relative_to, usual_places()))
    if not (is_within and is_log(path)):
        return _("%s is not among this machine's logs.") % path
    try:
        with open_log(path) as file:
            return _import(request, str(path), file)
    except OSError as problem:
        return f"{path}: {problem.strerror or problem}."


def _import(request: HttpRequest, name: str, file: IO[bytes]) -> Imported | str:
    """Import a file, or say why not."""
    try:
        return import_log(cast(User, request.user), name, file)
    except LogError as problem:
        return str(problem)
    except DatabaseError as problem:
        advice = _("The archive cannot be written (%s). Free some disk space or unlock the database, and try again.")
        return f"{name}: {advice % problem}"


def _receipts(request: HttpRequest, outcomes: list[Imported | str]) -> HttpResponse:
    imported = [outcome for outcome in outcomes if isinstance(outcome, Imported)]
    failures = [outcome for outcome in outcomes if isinstance(outcome, str)]
    return render(request, "pages/imported.html", {"imported": imported, "failures": failures})
