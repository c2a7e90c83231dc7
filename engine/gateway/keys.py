"""The keys that tell users apart. Only a key's hash is stored."""

import hashlib
import re
import secrets
from uuid import UUID

from django.contrib.auth.hashers import make_password
from django.contrib.auth.models import User
from django.db import DatabaseError
from django.utils import timezone

from engine.archive import db
from engine.archive.models import Key
from engine.context.unicode import utf8

PREFIX = "tlk_"
SHOWN_CHARS = len(PREFIX) + 6
PATTERN = re.compile(rf"{PREFIX}[0-9a-f]{{48}}")

_VALID = "SELECT user_id FROM engine_key WHERE hash = %s AND revoked IS NULL"
_last_known: dict[str, int] = {}  # for while the database cannot be read


def issue(username: str, label: str = "", form: UUID | None = None) -> tuple[Key, str]:
    """Make a key, and return its row and its text, which nothing can tell again. The user is made if need be.

    A `form` gets one key. If it comes again, its row is returned with no text.
    """
    text = PREFIX + secrets.token_hex(24)
    with db.writing():
        if form and (issued := Key.objects.filter(form=form).first()):
            return issued, ""
        row = Key(user=_user_named(username), label=label, hash=_hash(text), start=text[:SHOWN_CHARS], form=form)
        row.save()
    return row, text


def _user_named(name: str) -> User:
    """Find or make a user, whatever the name's case. Where two differ only in that, the exact spelling decides."""
    alike = [user for user in User.objects.order_by("pk") if user.username.casefold() == name.casefold()]
    rights = {"is_staff": True, "password": make_password(None)}  # staff can edit their own notes in the admin
    return min(alike, key=lambda user: user.username != name) if alike else User.objects.create(username=name, **rights)


def revoke(key: Key) -> None:
    """Revoke a key. Its user's sign-ins and widget tokens end too, being signed with their password field."""
    with db.writing():
        if Key.objects.filter(pk=key.pk, revoked=None).update(revoked=timezone.now()):
            User.objects.filter(pk=key.user_id).update(password=make_password(None))


def holder(text: str) -> int | None:
    """Find a valid key's user. Raises `DatabaseError` only for a key that was not valid when last known."""
    try:
        row = db.first_row(_VALID, _hash(text))
    except DatabaseError:
        if user_id := _last_known.get(_hash(text)):
            return user_id
        raise
    return row[0] if row else None


def remember() -> None:
    """Note which keys are valid, so that agents can work on while the database is away (law 7)."""
    global _last_known
    _last_known = dict(Key.objects.filter(revoked=None).values_list("hash", "user_id"))


def _hash(text: str) -> str:
    """Hash a key. It is 192 random bits, so it needs neither salt nor a slow hash."""
    return hashlib.sha256(utf8(text)).hexdigest()
