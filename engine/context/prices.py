"""What a call costs: as its provider states, by the settings, or at the list prices of the genai-prices catalogue."""

from datetime import UTC, datetime
from enum import StrEnum
from functools import lru_cache
from typing import TYPE_CHECKING

from msgspec import Struct

from engine.context.budget import Usage
from engine.context.catalogue import catalogue, find_model
from engine.context.options import Options
from engine.context.sizes import by_model

if TYPE_CHECKING:
    from genai_prices.types import ModelInfo

PERIOD_SECONDS = 1800  # some prices go by the time of day, to the half hour
_LOCAL_PORTS = (":11434", ":8080", ":1234")  # of Ollama, llama.cpp and LM Studio, whose models no list prices


class CostSource(StrEnum):
    """Whose figure a call's cost is."""

    PROVIDER = "provider"
    LOG = "log"  # the agent's
    SETTINGS = "settings"
    LIST = "list"


class Rate(Struct, frozen=True):
    """US dollars for one token or search. From a size of input on, a tier's price holds for the whole call."""

    base: float
    tiers: tuple[tuple[int, float], ...] = ()

    def at(self, size: int) -> float:
        return next((price for start, price in reversed(self.tiers) if size > start), self.base)


class Rates(Struct, frozen=True):
    """One model's prices. They are read once, since the catalogue's own arithmetic would slow each step."""

    input: Rate
    output: Rate
    cache_read: Rate
    cache_write: Rate
    long_cache_write: Rate
    search: Rate = Rate(0)

    def cost(self, usage: Usage) -> float:
        """Price a call, in US dollars."""
        size, long = (usage.last_round or usage).input, min(usage.written_for_long, usage.written)
        amounts = (
            (self.input, usage.input - usage.cached - usage.written),
            (self.cache_read, usage.cached),
            (self.cache_write, usage.written - long),
            (self.long_cache_write, long),
            (self.output, usage.output),
            (self.search, usage.searches),
        )
        return sum(rate.at(size) * max(0, amount) for rate, amount in amounts)


class Tariff(Struct, frozen=True):
    """The prices for calls to one model, at an upstream's base URL and at some time."""

    model: str
    url: str
    options: Options
    time: float

    @property
    def source(self) -> CostSource:
        return CostSource.LIST if by_model(self.model, self.options.prices) is None else CostSource.SETTINGS

    def cost(self, usage: Usage) -> float | None:
        """Return a call's cost in US dollars: the stated one, or else by its counts. None if a price is unknown."""
        return self._by_counts(usage) if usage.cost is None else usage.cost

    def cost_if(self, usage: Usage, resized: Usage) -> float | None:
        """Estimate what a call would have cost with other counts. A stated cost changes in proportion."""
        if usage.cost is None:
            return self._by_counts(resized)
        actual, other = self._by_counts(usage), self._by_counts(resized)
        return usage.cost * (other / actual if actual and other is not None else resized.input / (usage.input or 1))

    def _by_counts(self, usage: Usage) -> float | None:
        total = 0.0
        for part in (usage, *usage.extras):
            if not (rates := rates_for(part.model or self.model, self.url, self.options, self.time, usage.tier)):
                return None
            total += rates.cost(part)
        return total


def rates_for(model: str, url: str, options: Options, time: float, tier: str = "") -> Rates | None:
    """Find a model's prices at an upstream's base URL, as they were at some time. None if they are unknown."""
    if (price := by_model(model, options.prices)) is None:
        return _listed(model, url, int(time // PERIOD_SECONDS), tier)
    read, write = (price.input if each is None else each for each in (price.cache_read, price.cache_write))
    return Rates(*(Rate(each / 1e6) for each in (price.input, price.output, read, write, write)))


@lru_cache(maxsize=256)
def _listed(model: str, url: str, period: int, tier: str) -> Rates | None:
    if (found := _entry(model, url)) is None:
        return None
    variant = {"speed": tier, "service_tier": tier} if tier else None  # as Anthropic and the others call it
    prices = found.get_prices(datetime.fromtimestamp(period * PERIOD_SECONDS, UTC), variant)

    def rate(name: str, otherwise: Rate, per: float = 1e6) -> Rate:
        if (price := getattr(prices, name, None)) is None:
            return otherwise
        tiers = tuple((step.start, float(step.price) / per) for step in getattr(price, "tiers", ()))
        return Rate(float(getattr(price, "base", price)) / per, tiers)

    free = Rate(0)
    sent = rate("input_mtok", free)
    write, search = rate("cache_write_mtok", sent), rate("web_searches_kcount", free, per=1e3)
    read, long_write = rate("cache_read_mtok", sent), rate("cache_write_1h_mtok", write)
    return Rates(sent, rate("output_mtok", free), read, write, long_write, search)


def _entry(model: str, url: str) -> "ModelInfo | None":
    """Look a model up in its upstream's list. An unknown upstream is taken to charge what the model's maker does."""
    try:
        seller = catalogue().find_provider(None, None, url)
    except LookupError:
        seller = None
        if url.removesuffix("/v1").endswith(_LOCAL_PORTS):
            return None
    return find_model(model, seller)
