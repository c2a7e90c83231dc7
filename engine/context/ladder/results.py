"""The ladder's rungs, and what a walk down it reports. These values are stored with each rescue."""

from enum import StrEnum

from msgspec import Struct
from msgspec.structs import replace

from engine.context.cut import Plan


class Rung(StrEnum):
    """The ladder's remedies, mildest first."""

    RESEND = "resend"
    RESERVE = "max_tokens"
    IMAGES = "images"
    POINTERS = "T1"
    COMPACT = "T2"
    FOLD = "T3"
    EXCERPT = "T4"


class Reason(StrEnum):
    """Why a rung was taken, or gave way to the next."""

    TAKEN = "taken"
    HANDED = "handed"  # to the agent's own compaction
    IN_VAIN = "in-vain"  # it was taken, and the provider refused the request all the same
    NOTHING = "nothing"  # there was nothing for it to work on
    NOT_ENOUGH = "not-enough"
    TOO_LITTLE = "too-little"  # less than min_fold_tokens
    OFF = "off"
    COMPACTION_BLOCKED = "lane-closed"
    NO_SMALLER = "no-smaller"  # the agent was asked before, and its next request had not shrunk
    ASSUMED = "assumed"  # the window is only a guess


class Attempt(Struct, frozen=True):
    rung: Rung
    why: Reason
    tokens: int = 0  # the request's size after it, as the provider counts


class LadderResult(Struct, frozen=True):
    """The rungs that were tried, in order, and what the one that was taken changes."""

    attempts: tuple[Attempt, ...]
    plan: Plan | None = None  # the window to open
    output_limit: int = 0  # the max_tokens to send

    @property
    def handed(self) -> bool:
        """Whether the agent is asked to compact its own history."""
        return any(attempt.why is Reason.HANDED for attempt in self.attempts)

    @property
    def keeps_history(self) -> bool:
        """Whether the same window goes again."""
        costs_nothing = any(a.rung in (Rung.RESEND, Rung.RESERVE) and a.why is Reason.TAKEN for a in self.attempts)
        return costs_nothing and self.plan is None

    def in_vain(self) -> "LadderResult":
        """Report this walk as one that did not help, and so changes nothing."""
        return LadderResult(
            tuple(replace(a, why=Reason.IN_VAIN) if a.why is Reason.TAKEN else a for a in self.attempts)
        )

    def followed_by(self, later: "LadderResult") -> "LadderResult":
        """Join this walk and one that began where it ended, as one that opens a single window."""
        plan = later.plan or self.plan
        if self.plan and later.plan:
            window = replace(later.plan.window, previous=self.plan.window.previous)
            left_out = {event.seq: event for event in (*later.plan.left_out, *self.plan.left_out)}
            redactions = later.plan.redactions or self.plan.redactions
            plan = replace(later.plan, window=window, left_out=list(left_out.values()), redactions=redactions)
        return LadderResult(self.in_vain().attempts + later.attempts, plan, later.output_limit or self.output_limit)
