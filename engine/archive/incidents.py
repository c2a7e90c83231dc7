"""Faults in Turnleaf's own work. They wait in memory, since the fault may be that nothing can be written."""

import logging
from collections import deque
from collections.abc import Collection

from django.contrib.auth.models import User
from django.db import IntegrityError
from django.db.models import Q

from engine.archive import db
from engine.archive.compression import printable
from engine.archive.models import Incident, Session
from engine.archive.signals import fault_occurred
from engine.context.redaction import redact

log = logging.getLogger(__name__)
MAX_TEXT_CHARS = 500

unsaved: deque[Incident] = deque(maxlen=100)


def fault(doing: str, error: BaseException, session: Session | None = None) -> None:
    """Log a fault and queue it for the dashboard, once while it waits."""
    fault_occurred.send_robust(Incident)
    text = printable(redact(f"{doing} failed: {type(error).__name__}: {str(error)[:10_000]}")[0])[:MAX_TEXT_CHARS]
    if any(waiting.text == text and waiting.session == session for waiting in list(unsaved)):
        return
    log.error("%s", text, exc_info=error if log.isEnabledFor(logging.DEBUG) else None)
    unsaved.append(Incident(kind=Incident.Kind.FAULT, session=session, text=text))


def flush() -> None:
    while unsaved:
        try:
            with db.writing():
                db.insert([unsaved[0]])
        except IntegrityError:
            log.debug("A fault's session was forgotten.")
        unsaved.popleft()


def newest(kind: Incident.Kind, user: User) -> Incident | None:
    return next(iter(recent([kind], user, 1)), None)


def recent(kinds: Collection[str], user: User, most: int) -> list[Incident]:
    """List the newest incidents of a user's sessions. The owner also gets those of no session."""
    readers = {user.pk, None} if user.is_superuser else {user.pk}
    waiting = [i for i in list(unsaved) if i.kind in kinds and (i.session.user_id if i.session else None) in readers]
    theirs = Q(session__user=user) | Q(session=None) if user.is_superuser else Q(session__user=user)
    saved = Incident.objects.filter(theirs, kind__in=kinds).select_related("session").order_by("-pk")
    return [*reversed(waiting), *saved[:most]][:most]
