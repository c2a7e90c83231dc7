"""Finding rows by a piece of text, in any case. SQLite's LIKE knows the case of ASCII letters only."""

import re
from collections.abc import Iterable

from django.db.models import Q

from engine.archive.compression import printable

MOST_CHARS = 255


def containing(text: str, fields: Iterable[str]) -> Q:
    pattern = re.escape(printable(text)[:MOST_CHARS])
    return Q(*((f"{field}__iregex", pattern) for field in fields), _connector=Q.OR)
