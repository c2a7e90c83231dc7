"""Routes for what providers have refused in a session, and the mends that answered it."""

from datetime import datetime
from typing import Annotated

from ninja import Path, Router
from pydantic import Field

from dashboard.access import session_of
from dashboard.api import schemas
from dashboard.api.archive import MAX_PAGE
from dashboard.api.auth import Asked
from dashboard.api.operations import Preview
from dashboard.api.schemas import MAX_SEQ, Body, Items
from engine.archive.mends import mends_of
from engine.context.mends import Defect
from engine.operations.mends import undo_mend

router = Router(tags=["operations"], by_alias=True)


class Refusal(Body):
    at: int = Field(description="The `seq` of the request's last event.")
    model: str
    status: int | None
    error: str = Field(description="The provider's words, redacted.")
    outcome: str = Field(description="`mended`, `stepped_back` or `rescued`. The agent got `passed` and `failed` ones.")
    created: datetime


class Mend(Body):
    number: int
    at: int
    model: str
    defect: Defect
    seqs: list[int] = Field(description="The events that it changes on their way upstream.")
    undone: bool
    guessed: bool = Field(description="No error pointed to it, so it holds only while it proves to be needed.")


@router.get("/sessions/{anything:id}/refusals", response=Items[Refusal])
def refusals(request: Asked, id: str) -> object:
    """The newest 500 errors that providers answered this session with, oldest first."""
    return {"items": list(session_of(request.auth, id).refusals.order_by("-id")[:MAX_PAGE])[::-1]}


@router.get("/sessions/{anything:id}/mends", response=Items[Mend])
def mends(request: Asked, id: str) -> object:
    """The lasting changes to blocks that a provider refused."""
    return {"items": mends_of(session_of(request.auth, id))}


@router.post("/sessions/{anything:id}/mends/{int:number}/revert", response=schemas.Outcome, summary="Undo a mend")
def undo(request: Asked, id: str, number: Annotated[int, Path(le=MAX_SEQ)], preview: Preview = False) -> object:
    """Send a mend's blocks as they came again."""
    return undo_mend(session_of(request.auth, id), number, preview=preview)
