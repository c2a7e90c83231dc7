"""A session's meter: what fills the window, and how soon it will be full."""

from itertools import accumulate, pairwise
from math import ceil

from django.db.models.functions import Coalesce
from django.utils.translation import gettext as _
from msgspec import Struct

from dashboard.pages.words import percent
from engine.archive.models import Session
from engine.context.budget import Budget

PACE_STEPS = 12  # the recent steps whose growth is taken to go on


class Segment(Struct, frozen=True):
    name: str
    label: str
    tokens: int
    left: str
    width: str


def parts(session: Session) -> list[Segment]:
    """Split the used tokens by what they are spent on.

    Providers report only a total, which is shared out by Turnleaf's own count.
    """
    own = [
        ("system", _("System"), session.system_tokens),
        ("tools", _("Tools"), session.tools_tokens),
        ("messages", _("Messages"), session.message_tokens),
        ("results", _("Tool results"), session.result_tokens),
    ]
    scale = session.used_tokens / max(1, sum(count for *_names, count in own))
    sizes = [round(count * scale) for *_names, count in own]
    whole = max(session.full_tokens, session.used_tokens)
    return [
        Segment(name, label, size, percent(end - size, whole), percent(size, whole))
        for (name, label, _count), size, end in zip(own, sizes, accumulate(sizes), strict=True)
    ]


def basis(session: Session) -> str:
    """Whose count the used tokens are."""
    if not session.reported_tokens:
        return _("estimated")
    if session.used_tokens == session.reported_tokens:
        return _("reported by the provider")
    return _("reported, plus an estimate of what came since")


def steps_left(session: Session, budget: Budget) -> int | None:
    """Estimate the steps until the forced band, at the recent pace. None while there is no pace to go by."""
    recent = session.usage_records.order_by("-pk").values_list("window", Coalesce("input", "estimated"))
    sizes = list(recent[: PACE_STEPS + 1])
    growth = [new[1] - old[1] for new, old in pairwise(sizes) if new[0] == old[0] and new > old]
    return max(0, ceil((budget.forced - session.used_tokens) * len(growth) / sum(growth))) if growth else None
