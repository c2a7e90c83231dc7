"""The value that a provider's error is read into."""

import re
from enum import Enum, StrEnum, auto

from msgspec import Struct

from engine.context.errors.figures import figures_in, limit_in
from engine.context.mends import Defect


class ErrorKind(StrEnum):
    """In what way the request was too big, if it was."""

    OVERFLOW = "overflow"
    OUTPUT_RESERVE = "output_reserve"  # it fits, but not beside its max_tokens
    TOO_LARGE = "too_large"  # in bytes
    OTHER = "other"


class Fault(Enum):
    """What an error is due to."""

    REQUEST = auto()  # something in the request, so another request may be taken
    CONTENT = auto()  # the provider's policy on what is said, in the prompt or in the reply
    PLAN = auto()  # the account's plan does not cover such a request
    SETTING = auto()  # a field that the agent chose, and that Turnleaf leaves alone
    SERVICE = auto()  # a rate limit, a quota, a key or an outage

    @property
    def is_policy(self) -> bool:
        """Whether the provider chose to refuse, which no mend may work around."""
        return self in (Fault.CONTENT, Fault.PLAN)


class ThinkingRule(Enum):
    """What a model demands of the earlier thinking that is sent back to it."""

    MUST_LEAD = auto()  # the last reply has to start with it
    BOUND = auto()  # it is valid only after the prompt that it first followed
    REQUIRED = auto()
    UNWANTED = auto()
    BAD_SIGNATURE = auto()  # it is bound, or else another provider's


class Ceiling(Struct, frozen=True):
    """An account's allowance of tokens, and the larger amount that one request asked for."""

    limit: int
    requested: int  # some providers count max_tokens in


class Location(Struct, frozen=True):
    """Where in the request an error points, as in `messages.3.content.1.text`."""

    message: int
    part: int | None = None
    field: str = ""


class Condition(Struct, frozen=True):
    """The special case for which an error states its limit."""

    words: str
    min_images: int | None = None  # 0 for "many". None if the case is not a number of images


class ProviderError(Struct, frozen=True):
    """All that Turnleaf understands of an error."""

    kind: ErrorKind = ErrorKind.OTHER
    request_tokens: int | None = None  # the input by the provider's count, without the output reserve
    window_tokens: int | None = None
    counts_output: bool = False  # the error shows that max_tokens is counted against the window
    ceiling: Ceiling | None = None  # of a rate limit that no waiting lifts. Its kind is `other`
    is_unpaid_size: bool = False  # the account would have to pay more for a request so long. It names no number
    has_too_many_items: bool = False  # the history has more messages than the provider takes, whatever their size
    fault: Fault = Fault.REQUEST
    defects: tuple[Defect, ...] = ()  # that its wording fits, the likeliest first
    location: Location | None = None
    tool_index: int | None = None  # the entry of the request's tools that it points to
    refuses_tools: bool = False  # the model or the server takes no tools at all
    thinking_rules: tuple[ThinkingRule, ...] = ()  # that its wording fits, the likeliest first
    condition: Condition | None = None
    text: str = ""  # what it says, less its wrapping and any part of the request that it echoes
    body: str = ""
    status: int | None = None
    is_silent: bool = False  # it came as an empty reply, and not as an error
    is_presumed: bool = False  # only the request's size suggests its kind

    @property
    def wording(self) -> str:
        """The text less its ids and figures, to tell whether a later error is the same one."""
        return " ".join(word for word in self.text.split() if not any(map(str.isdigit, word)))

    @property
    def is_about_size(self) -> bool:
        return self.kind is not ErrorKind.OTHER or self.ceiling is not None or self.is_unpaid_size

    @property
    def may_be_one_block(self) -> bool:
        """Whether it may be about one block. An overflow is only if it names a location."""
        return self.kind in (ErrorKind.OTHER, ErrorKind.TOO_LARGE) or self.location is not None

    @property
    def rules_out_images(self) -> bool:
        """Whether it says that the model reads no image at all, and not merely one of some kind."""
        return self.defects[:1] == (Defect.NO_IMAGES,) and not self.mentions(r"format|image/|\burls?\b|role|detail")

    def mentions(self, pattern: str) -> bool:
        return re.search(pattern, self.text, re.IGNORECASE) is not None

    def figures(self) -> list[int]:
        """List the numbers that it states, with sizes in bytes."""
        return figures_in(self.text)

    def limit(self, least: int, most: int) -> int | None:
        """Find the limit that it states, among the figures in a plausible range."""
        return limit_in(self.text, least, most)
