"""Routes for a session as a whole: describing, exporting and deleting it."""

from typing import Annotated, Literal

from django.http import HttpResponse
from django.utils.http import content_disposition_header
from django.utils.text import slugify
from ninja import Query, Router
from ninja.errors import HttpError

from dashboard.access import session_of
from dashboard.api import schemas
from dashboard.api.auth import Asked
from engine.maintenance.forgetting import NotErasedError, forget, sub_agents
from engine.transfer.exporting import as_json_lines, as_markdown

router = Router(tags=["archive"], by_alias=True)

FORMATS = {
    "markdown": (as_markdown, "text/markdown; charset=utf-8", "md"),
    "jsonl": (as_json_lines, "application/jsonl", "jsonl"),
}
SubAgents = Annotated[bool, Query(alias="subAgents", description="Delete the sessions of its sub-agents too.")]


@router.get("/sessions/{anything:id}/export")
def export(request: Asked, id: str, format: Literal["markdown", "jsonl"] = "markdown") -> HttpResponse:
    """Markdown to read, or JSON Lines that an import restores whole."""
    session = session_of(request.auth, id)
    write, content_type, suffix = FORMATS[format]
    stem = slugify(str(session), allow_unicode=True)[:60] or "session"
    download = content_disposition_header(True, f"{stem}.{suffix}")
    return HttpResponse(write(session), content_type=content_type, headers={"Content-Disposition": download})


@router.get("/sessions/{anything:id}", response=schemas.Session)
def session(request: Asked, id: str) -> object:
    """One item of the list of sessions."""
    return session_of(request.auth, id)


@router.delete("/sessions/{anything:id}", response={204: None})
def delete(request: Asked, id: str, with_sub_agents: SubAgents = False) -> HttpResponse:
    """Delete a session for good, as `turnleaf forget` does."""
    session = session_of(request.auth, id)
    try:
        forget(session, *(sub_agents(session) if with_sub_agents else ()))
    except NotErasedError as problem:
        raise HttpError(503, str(problem)) from None
    return HttpResponse(status=204)
