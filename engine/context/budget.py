"""How full a window is, and what follows from that."""

from enum import StrEnum

from msgspec import Struct

from engine.context.options import Options

MIN_SCALE, MAX_SCALE = 0.5, 4.0
TEMPLATE_TOKENS = 200  # a provider's fixed overhead, which must not sway the scale of a short request


class Band(StrEnum):
    QUIET = "quiet"
    GRACE = "grace"
    FORCED = "forced"


class Source(StrEnum):
    """Where a window's size came from."""

    CONFIGURED = "configured"
    STATED = "stated"
    CATALOGUE = "catalogue"
    ASSUMED = "assumed"


class Usage(Struct, frozen=True):
    """A provider's count for one call. The input includes what was cached."""

    input: int
    output: int = 0
    cached: int = 0


class Budget(Struct, frozen=True):
    """A window's size, in the provider's tokens. Amounts shrink with it, so that a 4k model works too."""

    window: int
    source: Source
    options: Options
    scale: float = 1.0  # the provider's tokens for each of Turnleaf's own

    @property
    def grace(self) -> int:
        return int(self.window * self.options.rollover.threshold_ratio)

    @property
    def forced(self) -> int:
        return self.grace + min(self.options.rollover.fallback_buffer_tokens, (self.window - self.grace) // 2)

    def band(self, used: int) -> Band:
        return Band.FORCED if used >= self.forced else Band.GRACE if used >= self.grace else Band.QUIET

    def share(self, ratio: float) -> int:
        """Return a part of the window, in Turnleaf's own tokens."""
        return int(self.window * ratio / self.scale)

    def scaled(self, own: int) -> int:
        """Turn Turnleaf's own count into the provider's."""
        return round(own * self.scale)

    @property
    def anchor_chars(self) -> int:
        return max(500, min(self.options.rescue.max_digest_chars, int(self.window * 0.3)))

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


def was_truncated(reported: int, own: int, scale: float) -> bool:
    """Whether a provider counted far less than it was sent. Ollama cuts a prompt without a word."""
    return own > 2000 and reported < own * max(MIN_SCALE, min(scale, 1.0) * 0.6)
