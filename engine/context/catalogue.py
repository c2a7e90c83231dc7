"""Models' input limits, as the genai-prices catalogue gives them or suggests them."""

import re
from functools import cache, lru_cache
from typing import TYPE_CHECKING

from msgspec import Struct

if TYPE_CHECKING:
    from genai_prices.data_snapshot import DataSnapshot
    from genai_prices.types import ModelInfo, Provider

# The catalogue gives the whole context. From GPT-5 on, OpenAI keeps 128,000 of it for the reply, whatever is asked for.
REPLY_RESERVE, MIN_RESERVING_CONTEXT = 128_000, 400_000
_RESERVES = re.compile(r"gpt-(?:[5-9]|\d\d)")
_ROUTE = re.compile(r".*/|^(?:[a-z-]+\.)+")  # as in `anthropic/claude-…` and `us.anthropic.claude-…`
_WORD = re.compile(r"(?<![a-z\d])(?!latest|v\d)[a-z]+")
_VERSION = re.compile(r"(?<![a-z\d])(?:[a-z]+|v)?(\d{1,2})(?:[.-](\d{1,2}))?(?![a-z\d])")


class _Name(Struct, frozen=True):
    """A model's name in parts. `claude-opus-4-5` has the words claude and opus, and the version 4.5."""

    words: tuple[str, ...]
    version: tuple[int, ...]

    @classmethod
    def of(cls, model: str) -> "_Name":
        found = _VERSION.search(model)
        return cls(tuple(_WORD.findall(model)), tuple(map(int, found.groups("0"))) if found else ())


def catalogue() -> "DataSnapshot":
    """Return the catalogue. Loading it takes a quarter of a second, which the start should not wait for."""
    from genai_prices.data_snapshot import get_snapshot

    return get_snapshot()


def find_model(model: str, seller: "Provider | None" = None) -> "ModelInfo | None":
    """Look a model up by its name, or by what follows its last slash: in a seller's list, or else in its maker's."""
    for name in (model, model.rpartition("/")[2]):
        try:
            return catalogue().find_provider_model(name, seller, None, None)[1]
        except LookupError:
            continue
    return None


@lru_cache(maxsize=256)
def listed_limit(model: str) -> int:
    """Look up a model's input limit. 0 if the catalogue has none."""
    return _input_limit(entry) if (entry := find_model(model)) else 0


@lru_cache(maxsize=256)
def family_limit(model: str) -> int:
    """Return the limit of the newest listed model of the same family, up to this one's version. 0 if there is none."""
    name = _Name.of(_ROUTE.sub("", model.lower()))
    brand = _brands().get(name.words[0], []) if name.words else []
    older = [(other, limit) for other, limit in brand if not name.version or other.version <= name.version]
    same_line = [(other, limit) for other, limit in older if {*other.words[1:]} & {*name.words}]
    relatives = same_line or (older if name.version else [])
    return max(((other.version, -len(other.words), limit) for other, limit in relatives), default=(0, 0, 0))[2]


@cache
def _brands() -> dict[str, list[tuple[_Name, int]]]:
    """List the makers' own numbered models with their limits, by the first word of their names."""
    brands: dict[str, list[tuple[_Name, int]]] = {}
    for maker in catalogue().providers:
        for model in maker.models:
            name = _Name.of(model.id.lower())
            is_own = maker.model_match and maker.model_match.is_match(model.id)
            if is_own and name.words and name.version and model.context_window:
                brands.setdefault(name.words[0], []).append((name, _input_limit(model)))
    return brands


def _input_limit(model: "ModelInfo") -> int:
    context = model.context_window or 0
    return context - REPLY_RESERVE if _RESERVES.match(model.id) and context >= MIN_RESERVING_CONTEXT else context
