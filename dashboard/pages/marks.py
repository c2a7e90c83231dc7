"""What happened to a session between its events. Each kind has a template in `pages/marks/`."""

from collections import defaultdict
from collections.abc import Iterator
from datetime import datetime

from django.db.models import Model
from msgspec import Struct

from dashboard.pages.conversation import Conversation
from engine.archive.models import Session


class Mark(Struct, frozen=True):
    kind: str
    subject: Model

    @property
    def template(self) -> str:
        return f"pages/marks/{self.kind}.html"


def marks_by_row(session: Session, conversation: Conversation) -> dict[int, list[Mark]]:
    """Place each mark after a row. Those of other branches are left out."""
    marks = defaultdict(list)
    for where, mark in _marks(session):
        place = conversation.places.get(where) if isinstance(where, int) else conversation.place_at(where.timestamp())
        if place is not None:
            marks[place].append(mark)
    return marks


def _marks(session: Session) -> Iterator[tuple[int | datetime, Mark]]:
    """Yield each mark with the seq that it follows, or else with its time."""
    for rescue in session.rescues.exclude(error="").order_by("pk"):
        yield rescue.created, Mark("rescue", rescue)
    for window in session.windows.order_by("number").only("session", "number", "at", "trigger"):
        yield window.at, Mark("window", window)
    for child in Session.objects.filter(user=session.user_id, parent_name=session.name).order_by("created"):
        yield child.created, Mark("child", child)
