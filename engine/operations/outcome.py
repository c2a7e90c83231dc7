"""What an operation tells whoever asked for it, through whichever door."""

from collections.abc import Callable
from functools import wraps
from typing import Concatenate, ParamSpec

from django.db import DatabaseError
from django.utils.translation import gettext as _
from msgspec import Struct

from engine.archive import incidents
from engine.archive.models import Session
from engine.operations import receipts

P = ParamSpec("P")


class Outcome(Struct, frozen=True):
    ok: bool
    receipt: str
    window_no: int  # the live window; in a preview that would succeed, the one that would open
    anchor: str = ""


def or_unwritable(operation: Callable[Concatenate[Session, P], Outcome]) -> Callable[Concatenate[Session, P], Outcome]:
    """Wrap an operation so that a failure of the database becomes a receipt that says so."""

    @wraps(operation)
    def attempt(session: Session, /, *args: P.args, **options: P.kwargs) -> Outcome:
        try:
            return operation(session, *args, **options)
        except DatabaseError as error:
            return unwritable(session, error)

    return attempt


def unwritable(session: Session, error: DatabaseError) -> Outcome:
    incidents.fault("Writing to the archive", error, session)
    advice = _("The archive cannot be written (%s). Free some disk space or unlock the database, and try again.")
    return Outcome(False, receipts.failure(_("Nothing was changed"), advice % error), session.window_no)
