"""Routes for a session's state, and for what opens a window."""

from typing import Annotated

from django.conf import settings
from ninja import Query, Router
from ninja.errors import HttpError

from dashboard.access import find_session, session_of
from dashboard.api import schemas
from dashboard.api.auth import BUTTON, Asked, loopback
from engine.archive.models import Session
from engine.context.commands import parse_command
from engine.operations import commands, reports
from engine.operations.budget import set_budget
from engine.operations.diagnosis import diagnose
from engine.operations.rescue import rescue
from engine.operations.rollover import roll_over
from engine.operations.undo import undo

router = Router(tags=["operations"], by_alias=True)

Preview = Annotated[bool, Query(description="Say what would happen, and write nothing.")]


def button_state(session: Session | None) -> schemas.State | schemas.NoState:
    return schemas.State.model_validate(reports.state_of(session)) if session else schemas.NoState()


@router.get("/state", response=schemas.State | schemas.NoState, auth=[*BUTTON, loopback])
def state(request: Asked, session_id: Annotated[str, Query(alias="sessionId")] = "") -> object:
    """What a button shows. From this machine, the owner's sessions need no token."""
    if not session_id:
        raise HttpError(400, "Name a session: /api/state?sessionId=ID.")
    return button_state(find_session(request.auth, session_id))


@router.post("/sessions/{anything:id}/rollover", response=schemas.Outcome, auth=BUTTON, summary="Rollover")
def open_window(request: Asked, id: str, preview: Preview = False) -> object:
    """Archive the live window and open a fresh one. A refusal has `ok: false`, and its receipt says why."""
    return roll_over(session_of(request.auth, id), preview=preview)


@router.post("/sessions/{anything:id}/undo", response=schemas.Outcome, summary="Undo")
def undo_window(request: Asked, id: str, preview: Preview = False) -> object:
    """Open a window with the cut of the one before."""
    return undo(session_of(request.auth, id), preview=preview)


@router.post("/sessions/{anything:id}/rescue", response=schemas.Outcome, summary="Rescue")
def rescue_session(request: Asked, id: str, preview: Preview = False) -> object:
    """Walk the rescue ladder, as `/rescue` does."""
    return rescue(session_of(request.auth, id), preview=preview)


@router.post("/sessions/{anything:id}/budget", response=schemas.Outcome, summary="Budget")
def budget(request: Asked, id: str, wanted: schemas.Budget) -> object:
    """Set the size that a session's windows stay under, as `/turnleaf budget` does."""
    return set_budget(session_of(request.auth, id), str(wanted.size))


@router.post("/sessions/{anything:id}/command", response=schemas.Outcome, summary="Typed command")
def typed_command(request: Asked, id: str, typed: schemas.Typed) -> object:
    """Run a command as if it were typed in the agent's input box, such as `/turnleaf pin TEXT`."""
    session = session_of(request.auth, id)
    if not (command := parse_command(typed.text, settings.OPTIONS)):
        raise HttpError(400, "That is no command of Turnleaf's. `/turnleaf` lists them.")
    return commands.run(session, command, request.build_absolute_uri("/").removesuffix("/"))


@router.get("/sessions/{anything:id}/rescue", response=schemas.Outcome)
def rescue_status(request: Asked, id: str) -> object:
    """The report that `/rescue status` gives."""
    return reports.rescue_status(session_of(request.auth, id))


@router.post("/rescue/estimate", response=schemas.Verdict)
def estimate(request: Asked, error: schemas.ProviderError) -> object:
    """Classify a provider's error, read the sizes that it states, and say what Turnleaf would do about it."""
    return diagnose(error.text, error.status, settings.OPTIONS.rescue)
