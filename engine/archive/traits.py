"""A model's traits: the first guess from its name, corrected by what its upstream's errors have taught."""

from contextlib import suppress

from django.db import DatabaseError
from msgspec.structs import replace

from engine.archive import db
from engine.archive.models import Limit
from engine.context.traits import Traits, guess_traits

_SELECT = "SELECT window_tokens, counts_output, refuses_tools FROM engine_limit WHERE upstream = %s AND model = %s"

_last_read: dict[tuple[str, str], Traits] = {}  # for while the database cannot be read


def traits_of(upstream: str, model: str) -> Traits:
    guess = guess_traits(model)
    with suppress(DatabaseError):
        if row := db.first_row(_SELECT, upstream, model):
            learned = replace(guess, window_tokens=row[0], counts_output=bool(row[1]), refuses_tools=bool(row[2]))
            _last_read[upstream, model] = learned
        else:
            _last_read.pop((upstream, model), None)
    return _last_read.get((upstream, model), guess)


def remember(upstream: str, model: str, **facts: int) -> None:
    """Store traits that an error has shown."""
    with db.writing():
        Limit.objects.update_or_create(upstream=upstream, model=model, defaults=facts)
