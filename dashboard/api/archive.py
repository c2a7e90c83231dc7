"""Routes that read the archive, and the one that edits notes."""

from typing import Annotated

from ninja import Query, Router
from ninja.errors import HttpError

from dashboard.access import session_of, sessions_of
from dashboard.api import schemas
from dashboard.api.auth import Asked
from dashboard.api.schemas import MAX_SEQ, Items
from engine.archive.models import Session
from engine.archive.projects import project_name, project_of
from engine.context.anchor import work_since_notes
from engine.operations.notes import TooLongError, save_note
from engine.operations.snapshots import head_snapshot
from engine.search import find

router = Router(tags=["archive"], by_alias=True)

Position = Annotated[int, Query(ge=0, le=MAX_SEQ)]
PageSize = Annotated[int, Query(ge=1, description="More than 500 counts as 500.")]
MAX_PAGE = 500
NOT_INDEXED = "A part of the session is not yet indexed, so hits may be missing."


@router.get("/sessions", response=schemas.Sessions)
def sessions(request: Asked, offset: Position = 0, limit: PageSize = 100, project: str = "") -> object:
    """Your sessions, the most recently active first. `project`, a folder, keeps those of its project."""
    rows = sessions_of(request.auth).order_by("-updated", "-pk")
    if project:
        rows = rows.filter(project__in={project_name(project), project_of(project, request.auth.pk)} - {""})
    return {"items": rows[offset : offset + min(limit, MAX_PAGE)], "count": rows.count()}


@router.get("/sessions/{anything:id}/events", response=Items[schemas.Event])
def events(request: Asked, id: str, after: Position = 0, limit: PageSize = 100) -> object:
    """Events of every branch and window, verbatim and in the order of their `seq`."""
    rows = session_of(request.auth, id).events.filter(seq__gt=after).defer("extra", "media").order_by("seq")
    return {"items": rows[: min(limit, MAX_PAGE)]}


@router.get("/sessions/{anything:id}/search", response=schemas.Hits, summary="Search", exclude_none=True)
def hits(request: Asked, id: str, q: str, limit: PageSize = 10) -> object:
    """The search that the model's `ctx_history` uses, best first."""
    found = find([session_of(request.auth, id).pk], q, limit=min(limit, MAX_PAGE))
    return {"items": found.hits, "notice": NOT_INDEXED if found.unindexed else None}


@router.get("/sessions/{anything:id}/windows", response=Items[schemas.Window])
def windows(request: Asked, id: str, after: Position = 0, limit: PageSize = 100) -> object:
    """Each window that was opened, from #2 on, with its receipt and its exact anchor."""
    rows = session_of(request.auth, id).windows.filter(number__gt=after).order_by("number")
    return {"items": rows[: min(limit, MAX_PAGE)]}


@router.get("/sessions/{anything:id}/notes", response=schemas.Notes)
def notes(request: Asked, id: str) -> object:
    """The notes as the model would read them now."""
    return _notes(session_of(request.auth, id))


@router.put("/sessions/{anything:id}/notes", response=schemas.Notes)
def edit_note(request: Asked, id: str, note: schemas.NoteEdit) -> object:
    """Write a new version of a note. Earlier versions are kept."""
    session = session_of(request.auth, id)
    try:
        save_note(session, note.name, note.text)
    except TooLongError as too_long:
        raise HttpError(413, str(too_long)) from None
    return _notes(session)


def _notes(session: Session) -> object:
    snapshot = head_snapshot(session)
    return {"items": snapshot.notes, "stale": bool(work_since_notes(snapshot.lineage, snapshot.notes))}
