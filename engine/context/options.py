"""What config.toml can set of the engine's rules, with each key's default and bounds."""

import re
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, AliasGenerator, BaseModel, BeforeValidator, ConfigDict, Field, model_validator
from pydantic.alias_generators import to_camel

from engine.context.amounts import parse_budget
from engine.context.mends import Defect

Ratio = Annotated[float, Field(gt=0, lt=1)]
Amount = Annotated[int, Field(ge=0, le=100_000_000)]
WindowSize = Annotated[int, Field(ge=512, le=100_000_000)]
Pattern = Annotated[re.Pattern[str], AfterValidator(lambda pattern: re.compile(pattern.pattern, re.IGNORECASE))]
Dollars = Annotated[float, Field(ge=0, le=1_000_000, allow_inf_nan=False)]


def _as_tokens(value: object) -> int:
    return parse_budget(str(value))


class Section(BaseModel):
    model_config = ConfigDict(
        frozen=True, validate_by_name=True, validate_default=True, alias_generator=AliasGenerator(to_camel)
    )

    def need_below(self, lower: str, upper: str) -> None:
        if (value := getattr(self, lower)) >= (bound := getattr(self, upper)):
            raise ValueError(f"{lower} is {value}, but must be below {upper} ({bound})")


class RolloverOptions(Section):
    enabled: bool = True
    auto: bool = True
    budget_tokens: Annotated[int, BeforeValidator(_as_tokens)] = 0
    compacts_at: dict[str, Amount] = {}  # by agent, where it is not set up as it comes
    when_cache_is_cold: bool = False
    threshold_ratio: Ratio = 0.85
    retain_ratio: float = Field(default=0.16, ge=0, lt=1)
    fallback_buffer_tokens: Amount = 8192
    max_tool_output_tokens: int = Field(default=8192, ge=64, le=1_000_000)
    upstreams_without_tools: tuple[str, ...] = ()
    reminder_tiers: tuple[Ratio, ...] = (0.25, 0.5, 0.75)

    @model_validator(mode="after")
    def _in_order(self) -> Self:
        self.need_below("retain_ratio", "threshold_ratio")
        return self


class RescueOptions(Section):
    enabled: bool = True
    mode: Literal["auto", "fold", "diagnose"] = "auto"
    zero_model_only: bool = False
    allow_model_compaction: bool = True
    trim_oversized_messages: bool = True
    excerpt_chars: int = Field(default=3000, ge=50, le=1_000_000)
    retain_ratio: float = Field(default=0.25, ge=0, le=0.6)
    retain_min_tokens: Amount = 4000
    retain_max_tokens: Amount = 40000
    target_ratio: Ratio = 0.75
    fit_ratio: float = Field(default=0.9, gt=0, le=1)
    min_fold_tokens: Amount = 4000
    max_attempts_per_turn: int = Field(default=2, ge=0, le=10)
    max_digest_chars: int = Field(default=40000, ge=500, le=1_000_000)
    pin_first_user_message: bool = True
    window_fallback: WindowSize = 196608
    extra_patterns: tuple[Pattern, ...] = ()
    lane_refusal_patterns: tuple[Pattern, ...] = (
        re.compile("dsh_compaction_refused"),
        re.compile("bili owns compression"),
    )
    register_tools: bool = True
    register_commands: bool = True
    preflight: bool = True
    verbose: bool = True
    debug: bool = False

    @model_validator(mode="after")
    def _in_order(self) -> Self:
        self.need_below("target_ratio", "fit_ratio")
        return self

    @property
    def acts(self) -> bool:
        """Whether a refused request is changed without anyone asking."""
        return self.enabled and self.mode != "diagnose" and self.max_attempts_per_turn > 0

    def allows(self, defect: Defect) -> bool:
        """Whether a request may be mended of this defect without being asked."""
        return self.acts and (self.trim_oversized_messages or defect is not Defect.LONG_FIELD)


class MemoryOptions(Section):
    projects: bool = True
    share_local: bool = False
    local_upstreams: tuple[str, ...] = ()


class Price(Section):
    """A model's prices, in US dollars for a million tokens. Those of the cache default to the input's."""

    model_config = ConfigDict(extra="forbid")

    input: Dollars
    output: Dollars
    cache_read: Dollars | None = None
    cache_write: Dollars | None = None


class Options(Section):
    """The sections that the engine's rules read. `config.sections` adds those of the server."""

    windows: dict[str, WindowSize] = {}
    prices: dict[str, Price] = {}
    rollover: RolloverOptions = RolloverOptions()
    rescue: RescueOptions = RescueOptions()
    memory: MemoryOptions = MemoryOptions()
