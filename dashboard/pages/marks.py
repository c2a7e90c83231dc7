"""What happened to a session between its events. Each kind has a template in `pages/marks/`."""

from collections import defaultdict
from collections.abc import Iterator
from datetime import datetime

from django.db.models import Model
from msgspec import Struct

from dashboard.pages.conversation import Conversation
from dashboard.pages.mends import ShownMend, ShownRefusal, shown_mends, shown_refusals
from engine.archive.models import Session


class Mark(Struct, frozen=True):
    kind: str
    subject: Model | ShownRefusal | ShownMend

    @property
    def template(self) -> str:
        return f"pages/marks/{self.kind}.html"


def marks_by_row(session: Session, conversation: Conversation) -> dict[int, list[Mark]]:
    """Place each mark after a row. Those of other branches are left out."""
    marks = defaultdict(list)
    for where, mark in _marks(session, conversation):
        place = conversation.places.get(where) if isinstance(where, int) else conversation.place_at(where.timestamp())
        if place is not None:
            marks[place].append(mark)
    return marks


def _marks(session: Session, conversation: Conversation) -> Iterator[tuple[int | datetime, Mark]]:
    """Yield each mark with the seq that it follows, or else with its time."""
    for rescue in session.rescues.exclude(error="").order_by("pk"):
        yield rescue.created, Mark("rescue", rescue)
    for refusal in shown_refusals(session):
        row = refusal.row  # an agent may take a refused message back, and its error belongs here all the same
        yield row.at if row.at in conversation.places else row.created, Mark("refusal", refusal)
    for shown in shown_mends(session):
        seqs = (seq for seq in (shown.mend.at, *reversed(shown.mend.seqs)) if seq in conversation.places)
        yield next(seqs, shown.mend.at), Mark("mend", shown)
    for window in session.windows.order_by("number").only("session", "number", "at", "trigger"):
        yield window.at, Mark("window", window)
    for child in Session.objects.filter(user=session.user_id, parent_name=session.name).order_by("created"):
        yield child.created, Mark("child", child)
