"""Reading and storing what errors have taught about a model. It is kept apart for each user and provider key."""

import json
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

import msgspec
from django.db import DatabaseError

from engine.archive import db
from engine.archive.models import ModelTraits, Session
from engine.context.traits import Lesson, Traits, merged, with_lessons

_SELECT = (
    "SELECT CAST(learned AS TEXT) FROM engine_modeltraits "
    "WHERE user_id = %s AND account IN (%s, '') AND upstream = %s AND model = %s ORDER BY account"
)


class ModelKey(NamedTuple):
    """One model, as one user reaches it with one provider key."""

    user_id: int
    account: str
    upstream: str
    model: str


_last_read: dict[ModelKey, list[ModelTraits]] = {}  # for while the database cannot be read


def key_of(session: Session) -> ModelKey:
    return ModelKey(session.user_id, session.account, session.upstream, session.model)


def traits_of(session: Session) -> Traits:
    """Return what a session knows of its model. This costs one query."""
    return with_lessons(session.model, lessons_of(session, key_of(session)), session.calls)


def lessons_of(session: Session | None, key: ModelKey) -> list[Lesson]:
    """List what has been learned of a model for all sessions, and by this one."""
    with suppress(DatabaseError):
        if rows := [ModelTraits(learned=json.loads(learned)) for (learned,) in db.all_rows(_SELECT, *key)]:
            _last_read[key] = rows
        else:
            _last_read.pop(key, None)
    lessons = (lesson for row in _last_read.get(key, ()) for lesson in row.lessons)
    return [lesson for lesson in lessons if lesson.session in (0, session and session.pk)]


def store(key: ModelKey, new: Sequence[Lesson], dropping: Sequence[Lesson] = ()) -> None:
    """Add lessons about a model and drop others. Those that have lapsed go too."""
    with db.writing():
        row, _ = ModelTraits.objects.select_for_update().get_or_create(**key._asdict())
        row.learned = msgspec.to_builtins(merged([each for each in row.lessons if each not in dropping], new))
        if row.learned:
            row.save()
        else:
            row.delete()
