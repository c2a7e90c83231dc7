"""Running totals for the probe."""

from collections.abc import Mapping

from django.db import connection

from engine.archive.models import Counter

_RAISE = (
    "INSERT INTO engine_counter (name, value) VALUES (%s, %s) "
    "ON CONFLICT (name) DO UPDATE SET value = engine_counter.value + excluded.value"
)


def add(amounts: Mapping[str, int]) -> None:
    with connection.cursor() as cursor:
        cursor.executemany(_RAISE, sorted(amounts.items()))  # in one order, so that two servers cannot deadlock


def totals(prefix: str) -> dict[str, int]:
    """Return the totals whose names start alike, such as `{"email": 3}` for the prefix `redaction:`."""
    found = Counter.objects.filter(name__startswith=prefix).order_by("name")
    return {counter.name.removeprefix(prefix): counter.value for counter in found}
