"""How full a window is, and what follows from that."""

from enum import StrEnum

from msgspec import Struct
from msgspec.structs import replace

from engine.context.options import Options

MIN_SCALE, MAX_SCALE = 0.5, 4.0
MAX_JUMP = 1.5  # of a report over the one before, for the same text
UNSEEN_TOKENS = 4000  # that a provider may add unseen, such as the text of a tool that it loads
OUR_TOOLS_TOKENS = 1000  # at most, with the briefing
TEMPLATE_TOKENS = 200  # a provider's fixed overhead, which must not sway the scale of a short request


class Band(StrEnum):
    QUIET = "quiet"
    GRACE = "grace"
    FORCED = "forced"


class Source(StrEnum):
    """Where a window's size came from."""

    CONFIGURED = "configured"
    STATED = "stated"
    SERVED = "served"  # by the server's own list of its models
    CATALOGUE = "catalogue"
    FAMILY = "family"  # the catalogue's, for the newest model of the same family
    BOUNDED = "bounded"  # between the largest request that was taken and one that was refused or cut
    AGENT = "agent"  # as its plugin says that the agent has it
    ASSUMED = "assumed"

    @property
    def is_guess(self) -> bool:
        """Whether the size is too doubtful for a request to be cut before the provider has refused it."""
        return self in (Source.FAMILY, Source.BOUNDED, Source.AGENT, Source.ASSUMED)


class Cap(StrEnum):
    """What ends a window before the model's limit does."""

    NONE = ""
    BUDGET = "budget"
    AGENT = "agent"  # it would compact by itself
    ACCOUNT = "account"  # the provider takes no larger request from this account


class Usage(Struct, frozen=True):
    """A provider's count for one call. The input includes what was cached."""

    input: int
    output: int = 0
    cached: int = 0  # read from the cache
    written: int = 0  # written to it
    written_for_long: int = 0  # of those, for an hour, which costs more
    searches: int = 0  # of the web, by the provider's own tool
    last_round: "Usage | None" = None  # where the provider ran tools itself, so that the counts above are sums
    tier: str = ""  # the speed or the service tier that served it
    cost: float | None = None  # in US dollars, where the provider or the agent's log states it
    model: str = ""  # that served it, if that is not the one that was asked for
    extras: "tuple[Usage, ...]" = ()  # billed beside the counts above: the provider's compaction, or an advisor
    cache_seconds: int = 0  # how long the provider says that it keeps what it cached, at most


class Budget(Struct, frozen=True):
    """A window's sizes, in the provider's tokens. Amounts shrink with them, so that a 4k model works too.

    `window` is the model's limit, and the only cause of a cut. The bands and what a new window keeps go by `size`.
    """

    window: int
    source: Source
    options: Options
    scale: float = 1.0  # the provider's tokens for each of Turnleaf's own
    cap: int = 0  # below the window, or 0
    cap_source: Cap = Cap.NONE

    @property
    def size(self) -> int:
        return self.cap or self.window

    def capped(self, tokens: int, source: Cap) -> "Budget":
        """Lower the size to so many tokens, unless that is 0 or it is lower already."""
        return replace(self, cap=tokens, cap_source=source) if 0 < tokens < self.size else self

    def uncapped(self) -> "Budget":
        return replace(self, cap=0, cap_source=Cap.NONE)

    @property
    def grace(self) -> int:
        return int(self.size * self.options.rollover.threshold_ratio)

    @property
    def forced(self) -> int:
        return self.grace + min(self.options.rollover.fallback_buffer_tokens, (self.size - self.grace) // 2)

    def band(self, used: int) -> Band:
        return Band.FORCED if used >= self.forced else Band.GRACE if used >= self.grace else Band.QUIET

    def has_room_for_tools(self, prompt_tokens: int) -> bool:
        """Whether Turnleaf's tools leave room to work, beside an agent's system prompt and tools of that size."""
        is_doubtful = self.source.is_guess and self.source is not Source.BOUNDED
        return is_doubtful or prompt_tokens + OUR_TOOLS_TOKENS < self.window * self.options.rollover.threshold_ratio

    def share(self, ratio: float) -> int:
        """Return a part of the size, in Turnleaf's own tokens."""
        return int(self.size * ratio / self.scale)

    def window_share(self, ratio: float) -> int:
        """Return a part of the model's limit, in Turnleaf's own tokens."""
        return int(self.window * ratio / self.scale)

    def scaled(self, own: int) -> int:
        """Turn Turnleaf's own count into the provider's."""
        return round(own * self.scale)

    @property
    def anchor_chars(self) -> int:
        return max(500, min(self.options.rescue.max_digest_chars, int(self.size * 0.3)))

    @property
    def excerpt_chars(self) -> int:
        return min(self.options.rescue.excerpt_chars, self.window // 4)

    @property
    def tool_output_tokens(self) -> int:
        return min(self.options.rollover.max_tool_output_tokens, self.share(1 / 8))

    @property
    def min_fold_tokens(self) -> int:
        return min(self.options.rescue.min_fold_tokens, self.share(1 / 8))

    @property
    def fold_tail_tokens(self) -> int:
        rescue = self.options.rescue
        least = min(rescue.retain_min_tokens, self.share(1 / 8))
        return min(rescue.retain_max_tokens, max(least, self.share(rescue.retain_ratio)))


def used_tokens(own: int, scale: float, reported: int, reported_own: int) -> int:
    """Add what came since to the provider's last report. A report on a longer text says nothing of this one."""
    if reported and own >= reported_own:
        return reported + round((own - reported_own) * scale)
    return round(own * scale)


def scale_of(reported: int, own: int) -> float:
    """Work out how many tokens a provider counts for each of Turnleaf's own."""
    return min(MAX_SCALE, max(MIN_SCALE, (reported + TEMPLATE_TOKENS) / (own + TEMPLATE_TOKENS)))


def is_inflated(reported: int, own: int, earlier: int, earlier_own: int) -> bool:
    """Whether a count is too high to be true of one request, as when a provider adds up its own rounds with tools.

    `earlier` is its last report in this window, or 0, and `earlier_own` is Turnleaf's count of that text.
    """
    most = own * MAX_SCALE
    if earlier and own >= earlier_own:
        most = earlier * MAX_JUMP + (own - earlier_own) * MAX_SCALE
    return reported > most + UNSEEN_TOKENS


def was_truncated(reported: int, own: int, scale: float) -> bool:
    """Whether a provider counted far less than it was sent. Ollama cuts a prompt without a word."""
    return own > 2000 and reported < own * max(MIN_SCALE, min(scale, 1.0) * 0.6)
