"""What an agent's terminal shows of a session: a line for the meter, and one for each thing that Turnleaf just did."""

from django.utils.translation import gettext as _
from msgspec import Struct

from engine.archive.mends import mends_of
from engine.archive.models import Session
from engine.context.events import Trigger
from engine.operations import mends, receipts

NEWEST = 5  # of windows, and of mends
ASKED_FOR = (Trigger.MANUAL, Trigger.UNDO)  # the person has had their receipt


class Notice(Struct, frozen=True):
    id: str  # unique in its session, so that a terminal can show each once
    text: str


def meter_line(session: Session) -> str:
    """Give the fill, the window's number and the cost, which is left out while it is unknown."""
    used, size = session.used_tokens, session.full_tokens
    figures = {"share": f"{used / (size or 1):.0%}", "size": receipts.about(size).removeprefix("~")}
    parts = (
        _("%(share)s of %(size)s") % figures if size else "",
        _("window #%d") % session.window_no,
        "" if session.cost_usd is None else f"${session.cost_usd:,.2f}",
    )
    return " · ".join(filter(None, parts)) if session.managed else _("not managed: the provider keeps the history")


def notices(session: Session) -> list[Notice]:
    """List the newest rollovers, rescues and mends that Turnleaf made by itself. They hold no content."""
    windows = session.windows.exclude(trigger__in=ASKED_FOR).exclude(receipt="").order_by("-number")
    opened = reversed(windows.values_list("number", "receipt")[:NEWEST])
    mended = (mend for mend in mends_of(session)[-NEWEST:] if not mend.undone)
    return [
        *(Notice(f"window-{number}", receipt.partition("\n")[0]) for number, receipt in opened),
        *(Notice(f"mend-{mend.number}", receipts.success(_("Mended · %s") % mends.describe(mend))) for mend in mended),
    ]
