"""How large a model's window is, and what else its upstream's errors have said about it."""

from contextlib import suppress
from fnmatch import fnmatchcase
from functools import lru_cache

from django.conf import settings
from django.db import DatabaseError
from msgspec import Struct

from engine.archive import db
from engine.archive.models import Limit, Session
from engine.context.budget import Budget, Source


class Known(Struct, frozen=True):
    window_tokens: int = 0
    counts_output: bool = False
    refuses_tools: bool = False


_last_known: dict[tuple[str, str], Known] = {}  # for while the database cannot be read


def known(upstream: str, model: str) -> Known:
    sql = "SELECT window_tokens, counts_output, refuses_tools FROM engine_limit WHERE upstream = %s AND model = %s"
    with suppress(DatabaseError):
        if row := db.first_row(sql, upstream, model):
            _last_known[upstream, model] = Known(row[0], bool(row[1]), bool(row[2]))
        else:
            _last_known.pop((upstream, model), None)
    return _last_known.get((upstream, model), Known())


def remember(upstream: str, model: str, **facts: int) -> None:
    with db.writing():
        Limit.objects.update_or_create(upstream=upstream, model=model, defaults=facts)


def budget_of(session: Session, stated: int | None = None) -> Budget:
    if stated is None:
        stated = known(session.upstream, session.model).window_tokens
    return Budget(*window_size(session.model, stated), settings.OPTIONS, session.scale)


def window_size(model: str, stated: int = 0) -> tuple[int, Source]:
    sizes = ((_configured(model), Source.CONFIGURED), (stated, Source.STATED))
    if told := [(size, source) for size, source in sizes if size]:
        return min(told)
    if listed := catalogued(model):
        return listed, Source.CATALOGUE
    return settings.OPTIONS.rescue.window_fallback, Source.ASSUMED


def _configured(model: str) -> int:
    """By the model's own name, else by the glob that spells out most of it."""
    windows: dict[str, int] = settings.OPTIONS.windows
    globs = [glob for glob in windows if fnmatchcase(model.lower(), glob.lower())]
    return windows.get(model) or windows.get(max(globs, key=len, default=model), 0)


@lru_cache(maxsize=256)
def catalogued(model: str) -> int:
    from genai_prices.data_snapshot import get_snapshot  # a quarter of a second, which the start should not wait for

    for name in (model, model.rpartition("/")[2]):
        try:
            return get_snapshot().find_provider_model(name, None, None, None)[1].context_window or 0
        except LookupError:
            continue
    return 0
