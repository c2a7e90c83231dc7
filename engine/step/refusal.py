"""A provider's refusal, and what the gateway can be told to do about it."""

from enum import Enum, auto

from msgspec import Struct


class Remedy(Enum):
    NONE = auto()  # the agent gets the provider's own error
    CHANGED = auto()  # something is different now, so measure and send again
    AS_IT_IS = auto()  # send again, and spend no history on it
    HAND_OVER = auto()  # the agent gets an overflow in the wording that makes it compact


class UpstreamError(Struct, frozen=True):
    """What a provider answered in place of a reply."""

    text: str
    status: int | None = None
    certain: bool = False  # an overflow, whatever the text says
