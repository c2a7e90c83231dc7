"""Whose sessions there are, and which one a request belongs to."""

import uuid
from collections.abc import Iterable
from contextlib import suppress

from django.contrib.auth.hashers import make_password
from django.contrib.auth.models import User
from django.db.models import QuerySet
from django.utils.translation import gettext as _

from engine.archive import db, trees
from engine.archive.compression import printable
from engine.archive.models import ForgottenSession, Session
from engine.archive.tree import Tree
from engine.context import events
from engine.context.identity import hashed

OWNER = "owner"
MAX_NAME_CHARS = 255
MAX_MODEL_CHARS = 200
MAX_TITLE_CHARS = 120
MAX_NAMED = 5  # of the sessions that an id's start fits


class UnknownSessionError(LookupError):
    """No session is the one that was asked for. The message says why, and what to do."""


def owner() -> User:
    """Return the user who holds the owner's token."""
    rights = {"is_staff": True, "is_superuser": True, "password": make_password(None)}
    return User.objects.get_or_create(username=OWNER, defaults=rights)[0]


def named(user_id: int, name: str) -> Tree:
    """Return the user's session of that id, made if need be."""
    if tree := existing(user_id, name):
        return tree
    with db.writing():
        return trees.tree_of(Session.objects.get_or_create(user_id=user_id, name=stored_name(name))[0])


def existing(user_id: int, name: str) -> Tree | None:
    """Return the user's session of that id, if there is one."""
    name = stored_name(name)
    if tree := trees.cached(user_id, name):
        return tree
    session = Session.objects.filter(user_id=user_id, name=name).first()
    return trees.tree_of(session) if session else None


def note_forgotten(session: Session) -> None:
    ForgottenSession.objects.get_or_create(user_id=session.user_id, hash=hashed(session.name))


def was_forgotten(user_id: int, name: str) -> bool:
    return ForgottenSession.objects.filter(user_id=user_id, hash=hashed(stored_name(name))).exists()


def by_start(among: QuerySet[Session], start: str) -> Session:
    """Find the session with that id, or the only one whose id starts so. A sub-agent's may start as its parent's."""
    start = stored_name(start)
    if exact := among.filter(name=start).first():
        return exact
    found = list(among.filter(name__startswith=start).order_by("parent_name", "-updated")[:MAX_NAMED]) if start else []
    match [session for session in found if not session.parent_name] or found:
        case [session]:
            return session
        case []:
            raise UnknownSessionError(_("No session %r. `turnleaf status` lists the recent ones.") % start)
        case several:
            names = ", ".join(repr(session.name) for session in several)
            text = _("Several sessions start with %(start)r: %(names)s. Give more of the id.")
            raise UnknownSessionError(text % {"start": start, "names": names})


def stored_name(name: str) -> str:
    """Spell an id as its column holds it. Overlong ids stay distinct."""
    with suppress(UnicodeError):  # HTTP reads a header's UTF-8 as Latin-1
        name = name.encode("latin-1").decode()
    return shortened(printable(name), MAX_NAME_CHARS)


def shortened(name: str, chars: int) -> str:
    """Cut a name to so many characters. It then ends in a hash of the whole, so that it stays distinct."""
    return name if len(name) <= chars else f"{name[: chars - 17]}~{hashed(name):x}"


def stored_model(model: str) -> str:
    return printable(model)[:MAX_MODEL_CHARS]


def title_from(text: str) -> str:
    """Take a text's first line. A long one ends in an ellipsis, after a whole word if one ends nearby."""
    line = text.lstrip()[: MAX_TITLE_CHARS + 1].partition("\n")[0].rstrip()
    if len(line) > MAX_TITLE_CHARS:
        space = line.rfind(" ", MAX_TITLE_CHARS * 2 // 3, MAX_TITLE_CHARS)
        line = line[: space if space > 0 else MAX_TITLE_CHARS - 1].rstrip() + "…"
    return printable(line)


def first_request_title(path: Iterable[events.Event]) -> str:
    """Make the title that a session has until its agent gives it a title."""
    asked = (event.block.text for event in path if event.is_user_message and event.block.kind is events.Kind.TEXT)
    return title_from(next(filter(str.strip, asked), ""))


def unnamed(user_id: int) -> Tree:
    """Start a session for a request with no id."""
    with db.writing():
        return trees.tree_of(Session.objects.create(user_id=user_id, name=str(uuid.uuid4()), anonymous=True))
