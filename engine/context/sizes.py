"""How large a model's window is: by the settings, the provider's errors, or the catalogue."""

from fnmatch import fnmatchcase
from functools import lru_cache

from engine.context.budget import Source
from engine.context.options import Options


def window_size(model: str, stated: int, options: Options) -> tuple[int, Source]:
    """Return a model's window and where that size is from. `stated` is by one of the provider's errors, or 0."""
    sizes = ((_configured(model, options.windows), Source.CONFIGURED), (stated, Source.STATED))
    if told := [(size, source) for size, source in sizes if size]:
        return min(told)
    if listed := catalogued(model):
        return listed, Source.CATALOGUE
    return options.rescue.window_fallback, Source.ASSUMED


def _configured(model: str, windows: dict[str, int]) -> int:
    """Look a window up by the model's own name, else by the glob that spells out most of it."""
    globs = [glob for glob in windows if fnmatchcase(model.lower(), glob.lower())]
    return windows.get(model) or windows.get(max(globs, key=len, default=model), 0)


@lru_cache(maxsize=256)
def catalogued(model: str) -> int:
    """Look a window up in genai-prices. 0 if it has none."""
    from genai_prices.data_snapshot import get_snapshot  # a quarter of a second, which the start should not wait for

    for name in (model, model.rpartition("/")[2]):
        try:
            return get_snapshot().find_provider_model(name, None, None, None)[1].context_window or 0
        except LookupError:
            continue
    return 0
