"""Provider errors and mends as the session's page shows them, and the dialog that undoes a mend."""

from collections import Counter

from django.contrib.auth.decorators import login_required
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, render
from django.utils.translation import gettext_lazy as _
from django.views.decorators.http import require_http_methods
from django_htmx.http import trigger_client_event
from msgspec import Struct

from dashboard.access import sessions_of
from engine.archive.mends import mends_of
from engine.archive.models import ErrorRecord, Session
from engine.context.errors import message_of
from engine.context.mends import Mend
from engine.operations.mends import describe, undo_mend

NEWEST_REFUSALS = 500
OUTCOMES: dict[str, object] = {
    ErrorRecord.Outcome.PASSED: _("passed on to the agent"),
    ErrorRecord.Outcome.FAILED: _("nothing helped"),
    ErrorRecord.Outcome.MENDED: _("mended"),
    ErrorRecord.Outcome.STEPPED_BACK: _("sent again, changed less"),
    ErrorRecord.Outcome.RESCUED: _("sent again"),
}


class ShownRefusal(Struct, frozen=True):
    row: ErrorRecord
    times: int  # the agent's retries met the same error

    @property
    def message(self) -> str:
        return message_of(self.row.error)

    @property
    def outcome(self) -> object:
        return OUTCOMES.get(self.row.outcome, self.row.outcome)


class ShownMend(Struct, frozen=True):
    mend: Mend
    text: str


def shown_refusals(session: Session) -> list[ShownRefusal]:
    """List a session's errors, each once for its place. One that a rescue has recorded is shown as that rescue."""
    rescued = set(session.rescues.values_list("error", flat=True))
    rows = [row for row in session.refusals.order_by("-id")[:NEWEST_REFUSALS] if row.error not in rescued][::-1]
    keys = [(row.at, row.status, row.outcome, message_of(row.error)) for row in rows]
    times = Counter(keys)
    return [ShownRefusal(row, times[key]) for key, row in dict(zip(keys, rows, strict=True)).items()]


def shown_mends(session: Session) -> list[ShownMend]:
    return [ShownMend(mend, describe(mend)) for mend in mends_of(session)]


@login_required
@require_http_methods(["GET", "POST"])
def undo(request: HttpRequest, pk: int, number: int) -> HttpResponse:
    session, preview = get_object_or_404(sessions_of(request.user), pk=pk), request.method == "GET"
    context = {"outcome": undo_mend(session, number, preview=preview), "preview": preview, "verb": _("Undo")}
    return trigger_client_event(render(request, "pages/outcome.html", context), "changed")
