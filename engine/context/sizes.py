"""How large a model's window is: by the settings, the provider's word, or the catalogue."""

from collections.abc import Mapping
from fnmatch import fnmatchcase
from typing import TypeVar

from engine.context.budget import Budget, Cap, Source
from engine.context.catalogue import family_limit, listed_limit
from engine.context.options import Options
from engine.context.traits import Traits

T = TypeVar("T")


def budget_for(model: str, traits: Traits, options: Options, scale: float) -> Budget:
    """Work out a model's window, and lower the size that the bands go by to the account's ceiling."""
    budget = Budget(
        *window_size(model, traits.window_tokens, options, traits.bound_tokens, traits.served_tokens), options, scale
    )
    return budget.capped(traits.ceiling_tokens, Cap.ACCOUNT)


def bound_between(taken: int, refused: int) -> int:
    """Choose a window between two requests: the one that was taken if they are close, and else the middle."""
    return taken if taken >= refused * 0.75 else (taken + refused) // 2


def window_size(model: str, stated: int, options: Options, bound: int = 0, served: int = 0) -> tuple[int, Source]:
    """Return a model's window and where that size is from.

    `stated` is by one of the provider's errors, `bound` by an overflow that gave no number, and `served` by the
    server's list of its models. Any may be 0.
    """
    size, source = _expected(model, stated, served, options)
    return (bound, Source.BOUNDED) if bound and (bound < size or source is Source.ASSUMED) else (size, source)


def by_model(model: str, table: Mapping[str, T]) -> T | None:
    """Look a setting up by the model's own name, else by the glob that spells out most of it."""
    globs = [glob for glob in table if fnmatchcase(model.lower(), glob.lower())]
    return table.get(model) or table.get(max(globs, key=len, default=model))


def _expected(model: str, stated: int, served: int, options: Options) -> tuple[int, Source]:
    sizes = ((by_model(model, options.windows), Source.CONFIGURED), (stated, Source.STATED), (served, Source.SERVED))
    if told := [(size, source) for size, source in sizes if size]:
        return min(told)
    if listed := listed_limit(model):
        return listed, Source.CATALOGUE
    if inherited := family_limit(model):
        return inherited, Source.FAMILY
    return options.rescue.window_fallback, Source.ASSUMED
