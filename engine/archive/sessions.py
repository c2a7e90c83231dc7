"""Whose sessions there are, and which one a request belongs to."""

import uuid
from collections.abc import Iterable, Sequence
from itertools import islice

from django.contrib.auth.hashers import make_password
from django.contrib.auth.models import User

from engine.archive import db, trees
from engine.archive.compression import printable
from engine.archive.models import Session
from engine.archive.tree import Tree
from engine.context import events
from engine.context.identity import call_fingerprint, has_random_id, hashed
from engine.context.message import Message

OWNER = "owner"
MAX_NAME_CHARS = 255
MAX_MODEL_CHARS = 200
MAX_TITLE_CHARS = 120
RECENT_MESSAGES = 200  # a head that a request continues is no further back than this


def owner() -> User:
    """Return the user who holds the owner's token."""
    rights = {"is_staff": True, "is_superuser": True, "password": make_password(None)}
    return User.objects.get_or_create(username=OWNER, defaults=rights)[0]


def named(user_id: int, name: str) -> Tree:
    """Return the user's session of that id, made if need be."""
    name = stored_name(name)
    if tree := trees.cached(user_id, name):
        return tree
    if not (session := Session.objects.filter(user_id=user_id, name=name).first()):
        with db.writing():
            session = Session.objects.get_or_create(user_id=user_id, name=name)[0]
    return trees.tree_of(session)


def stored_name(name: str) -> str:
    """Shorten an id to what its column can hold. Overlong ids stay distinct."""
    name = printable(name)
    return name if len(name) <= MAX_NAME_CHARS else f"{name[: MAX_NAME_CHARS - 17]}~{hashed(name):x}"


def stored_model(model: str) -> str:
    return printable(model)[:MAX_MODEL_CHARS]


def title_from(text: str) -> str:
    return printable(text.lstrip()[:MAX_TITLE_CHARS].partition("\n")[0].rstrip())


def first_request_title(path: Iterable[events.Event]) -> str:
    """Make the title that a session has until its agent gives it a title."""
    asked = (event.block.text for event in path if event.is_request and event.block.kind is events.Kind.TEXT)
    return title_from(next(filter(str.strip, asked), ""))


def continued(user_id: int, messages: Sequence[Message]) -> Tree | None:
    """Find the session whose head a history without an id continues. An opening message alone proves nothing."""
    session = with_head_in(user_id, messages)
    return trees.tree_of(session) if session else None


def with_head_in(user_id: int, messages: Sequence[Message]) -> Session | None:
    first_reply = next((i for i, message in enumerate(messages) if message.is_reply), len(messages))
    recent = messages[max(first_reply, len(messages) - RECENT_MESSAGES) :]
    sessions = Session.objects.filter(user_id=user_id).order_by("id")
    depth = {message.key: i for i, message in enumerate(recent)}
    heads = sessions.filter(head_key__in=depth)
    session = max(heads, key=lambda session: depth[session.head_key], default=None)
    if session is None and (call := newest_call(messages)):
        session = sessions.filter(head_call=call).first()
    return session


def unnamed(user_id: int) -> Tree:
    with db.writing():
        return trees.tree_of(Session.objects.create(user_id=user_id, name=str(uuid.uuid4()), anonymous=True))


def newest_call(messages: Sequence[Message]) -> int:
    """Fingerprint the newest call with a random id. It finds a session even after its history was rewritten."""
    calls = (call for message in islice(reversed(messages), RECENT_MESSAGES) for call in message.calls[-1:])
    return next((call_fingerprint(call) for call in calls if has_random_id(call)), 0)
