"""A model's traits: the first guess from its name, corrected by what its upstream's errors have taught."""

import json
from contextlib import suppress
from functools import lru_cache

import msgspec
from django.db import DatabaseError

from engine.archive import db
from engine.archive.models import Limit
from engine.context.traits import Traits, guess_traits

COLUMNS = Limit.COLUMNS
_SELECT = f"SELECT {', '.join(COLUMNS)}, CAST(learned AS TEXT) FROM engine_limit WHERE upstream = %s AND model = %s"

_last_read: dict[tuple[str, str], Traits] = {}  # for while the database cannot be read


def traits_of(upstream: str, model: str) -> Traits:
    """Return what is known of a model at an upstream. This costs one query."""
    guess = guess_traits(model)
    with suppress(DatabaseError):
        if row := db.first_row(_SELECT, upstream, model):
            _last_read[upstream, model] = _corrected(guess, row)
        else:
            _last_read.pop((upstream, model), None)
    return _last_read.get((upstream, model), guess)


def remember(upstream: str, model: str, **facts: object) -> None:
    """Store traits that an error has shown, beside those already known."""
    columns = {name: facts.pop(name) for name in COLUMNS if name in facts}
    with db.writing():
        row, _ = Limit.objects.select_for_update().get_or_create(upstream=upstream, model=model)
        Limit.objects.filter(pk=row.pk).update(learned=row.learned | msgspec.to_builtins(facts), **columns)


@lru_cache(maxsize=256)
def _corrected(guess: Traits, row: tuple[object, ...]) -> Traits:
    """Lay a row over the guess. A trait that this version does not know is passed over."""
    *columns, learned = row
    facts = msgspec.structs.asdict(guess) | json.loads(str(learned)) | dict(zip(COLUMNS, columns, strict=True))
    return msgspec.convert(facts, Traits, strict=False)
