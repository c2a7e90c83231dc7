"""Finding rows by a piece of text, in any case. A database may know the case of ASCII letters only."""

import re
from collections.abc import Iterable

from django.db.models import Q

from engine.archive.compression import printable

MAX_CHARS = 255


def containing(text: str, fields: Iterable[str]) -> Q:
    pattern = "".join(map(_in_any_case, printable(text)[:MAX_CHARS]))
    return Q(*((f"{field}__regex", pattern) for field in fields), _connector=Q.OR)


def _in_any_case(letter: str) -> str:
    cases = sorted({case for case in (letter, letter.lower(), letter.upper()) if len(case) == 1})
    return f"[{''.join(cases)}]" if len(cases) > 1 else re.escape(letter)
