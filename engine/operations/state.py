"""What the button shows. It holds none of a session's content."""

from functools import lru_cache

from django.conf import settings
from django.utils.translation import get_language
from msgspec import Struct

from engine.archive.models import Session
from engine.context.cut import plan_rollover
from engine.context.events import Trigger
from engine.operations import meter, receipts
from engine.operations.rollover import barred
from engine.operations.snapshots import head_snapshot

MAX_TOKENS_PER_CHAR = 2


class State(Struct, frozen=True):
    engine_mounted: bool
    window_no: int
    archivable: bool
    reason: str  # the rollover's own refusal (law 8), or empty
    band: str
    used_tokens: int
    window_tokens: int
    full_tokens: int


def state_of(session: Session) -> State:
    ceiling = meter.last_budget(session, settings.OPTIONS).anchor_chars * MAX_TOKENS_PER_CHAR
    reason = barred(session, settings.OPTIONS)
    if not reason and session.spare_tokens <= ceiling:  # above it, no anchor could outweigh what is left out
        reason = _refusal(session, session.version, get_language())
    return State(
        engine_mounted=settings.OPTIONS.rollover.enabled,
        window_no=session.window_no,
        archivable=not reason,
        reason=reason,
        band=session.band,
        used_tokens=session.used_tokens,
        window_tokens=session.window_tokens,
        full_tokens=session.full_tokens,
    )


@lru_cache(maxsize=1024)
def _refusal(session: Session, version: int, language: str) -> str:
    """Say why a rollover would be refused now. The version and the language only key the cache."""
    snapshot = head_snapshot(session)
    plan = plan_rollover(snapshot, Trigger.MANUAL)
    return "" if plan.gains else receipts.too_little(snapshot, plan)
