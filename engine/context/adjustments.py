"""What is being tried on a refused request. It lasts only if the provider then takes the request (law 10)."""

from msgspec import Struct
from msgspec.structs import replace

from engine.context.events import Window
from engine.context.ladder import LadderResult
from engine.context.mends import Mend
from engine.context.snapshot import Snapshot
from engine.context.traits import Facts


class Cause(Struct, frozen=True):
    """Why the ladder was walked."""

    kind: str  # preflight, manual, ceiling, or the kind of the provider's error
    error: str = ""


class PendingRescue(Struct, frozen=True):
    """The walks down the ladder for one request, until it is known whether they helped."""

    snapshot: Snapshot  # of the session before them
    cause: Cause
    result: LadderResult  # of all of them together
    is_stuck: bool  # the last one found nothing to send


class Adjustments(Struct, frozen=True):
    """Every way in which a request differs from what its session would send. To undo a remedy is to drop its value."""

    stated: Facts = {}  # traits that an error named
    inferred: Facts = {}  # traits that are only a guess at its cause
    mends: tuple[Mend, ...] = ()
    thoughts_after: int = 0  # no thought up to this seq goes upstream
    as_it_came: bool = False  # the agent's own request goes, in place of the live window
    output_limit: int = 0  # a lowered max_tokens
    window: Window | None = None  # a rescue's, which is not archived yet
    rescue: PendingRescue | None = None
    refused_tokens: int = 0  # by Turnleaf's count: the smallest request that overflowed with no number given

    def stating(self, **facts: int) -> "Adjustments":
        return replace(self, stated={**self.stated, **facts})

    def inferring(self, **facts: int) -> "Adjustments":
        return replace(self, inferred={**self.inferred, **facts})
