"""Trying one remedy after another on a refused request, and keeping only what helped (laws 7 and 10)."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from enum import Enum, auto
from functools import partial
from typing import NamedTuple

from msgspec.structs import replace

from engine.archive import mends
from engine.archive.models import ErrorRecord
from engine.context.adjustments import Adjustments
from engine.context.errors import Fault, ProviderError
from engine.context.remedies import STANDING, Candidate, Remedy, candidates
from engine.operations import refusals
from engine.step import lessons
from engine.step.recovery import additions, mending, overflow, thinking
from engine.step.recovery.refused import Adjust, Refused
from engine.step.state import StepState

MAX_TRIES = 24  # until the provider takes a request, beside those in a new window
LAST_RESORTS = (Remedy.AS_IT_CAME, Remedy.WITHOUT_OUR_WEIGHT, Remedy.WITHOUT_ADDITIONS, Remedy.NEW_WINDOW)

ADJUST: Mapping[Remedy, Adjust] = {
    Remedy.BACK_TO_WINDOWS: additions.back_to_windows,
    Remedy.RESTORE_THOUGHTS: mending.restore_thoughts,
    Remedy.FOLLOW_THINKING_RULE: thinking.follow_named_rule,
    Remedy.MEND: mending.mend,
    Remedy.LADDER: overflow.walk_ladder,
    Remedy.WITHOUT_OUR_WEIGHT: additions.without_our_weight,
    Remedy.WITHOUT_ADDITIONS: additions.without_any,
    Remedy.RESEND: lambda refused: refused.tried,
    Remedy.AS_LEARNED: lambda refused: lessons.reapplied(refused.state),
    Remedy.MEND_MALFORMED: mending.mend_malformed,
    Remedy.DROP_BOUND_THINKING: partial(thinking.guess, thinking.may_be_bound),
    Remedy.DROP_RESTORED_THINKING: partial(thinking.guess, thinking.is_unwanted),
    Remedy.KEEP_ALL_THINKING: partial(thinking.guess, thinking.is_required),
    Remedy.PAUSE_THINKING: partial(thinking.guess, thinking.is_bound_and_must_lead),
    Remedy.MEND_AS_BEFORE: mending.mend_as_before,
    Remedy.MEND_BY_HINT: mending.mend,
    Remedy.WITHOUT_REMINDERS: additions.without_reminders,
    Remedy.WITHOUT_BRIEFING: additions.without_briefing,
    Remedy.WITHOUT_TOOLS: additions.without_tools,
    Remedy.AS_IT_CAME: additions.as_it_came,
    Remedy.MEND_BY_GUESS: mending.mend_by_guess,
    Remedy.NEW_WINDOW: overflow.new_window,
}


class Next(Enum):
    """What the gateway is to do about a refusal."""

    RESEND = auto()  # spend no history on it
    REPLAN_AND_RESEND = auto()  # the window is another, so measure it first
    ASK_AGENT_TO_COMPACT = auto()  # it gets an overflow in the wording that it knows
    PASS_ON = auto()  # the agent gets the provider's first error
    PASS_ON_LATEST = auto()  # a rate limit or an outage ended the search, and the agent can wait that out

    @property
    def resends(self) -> bool:
        return self in (Next.RESEND, Next.REPLAN_AND_RESEND)

    @property
    def passes_on(self) -> bool:
        return self in (Next.PASS_ON, Next.PASS_ON_LATEST)


class _Attempt(NamedTuple):
    """The remedy that is being tried, and what to go back to if it does not help."""

    candidate: Candidate
    error: ProviderError
    before: Adjustments


@dataclass
class Recovery:
    """The search for a request that the provider takes. It ends with that request, or with the agent's error."""

    start: Adjustments  # as they were at the first refusal
    errors: dict[str, ProviderError] = field(default_factory=dict)  # the first of each wording
    tries: Counter[tuple[str, Candidate]] = field(default_factory=Counter)  # by the error's wording
    walks: int = 0  # down the ladder
    attempt: _Attempt | None = None

    def answer(self, state: StepState, error: ProviderError) -> Next:
        """Adjust the request by the next remedy for an error. If none is left, put all back as it was."""
        is_first = not self.errors
        self.errors.setdefault(error.wording, error)
        overflow.note_refusal(state, error)
        is_repeat = is_first and refusals.was_searched_in_vain(state.tree, state.last_event.seq, state.model, error)
        then = None if is_repeat else self._search(state, error)
        if then and then.resends:
            return then
        overflow.record_in_vain(state)
        state.adjustments = self.start
        was_tried = is_repeat or not (is_first or then)
        record(state, self.errors.values(), ErrorRecord.Outcome.FAILED if was_tried else ErrorRecord.Outcome.PASSED)
        return then or (
            Next.PASS_ON_LATEST if error.fault is Fault.SERVICE and not error.is_about_size else Next.PASS_ON
        )

    def keep(self, state: StepState) -> None:
        """Store what is being tried, now that the provider has taken the request."""
        tried, session, outcomes = state.adjustments, state.tree.session, ErrorRecord.Outcome
        record(
            state,
            self.errors.values(),
            outcomes.MENDED
            if tried.mends
            else outcomes.STEPPED_BACK
            if self.attempt and not tried.rescue
            else outcomes.RESCUED,
        )
        mends.add(session, tried.mends)
        session.drop_bound_thinking(max(tried.thoughts_after, session.thoughts_after))
        lessons.keep(state)
        window = overflow.keep(state)
        state.adjustments = replace(tried, stated={}, inferred={}, mends=(), window=window, rescue=None)

    def _search(self, state: StepState, error: ProviderError) -> Next | None:
        last, self.attempt = self.attempt, None
        if last and _did_not_help(last, error):
            if self._try(last.candidate, Refused(state, state.render(), error), last.before):
                return Next.RESEND
            state.adjustments, error = last.before, last.error
        if _blames_agents_tool(state, error):
            return None
        refused = Refused(state, state.render(), error)
        for candidate in candidates(error):
            before = state.adjustments
            if candidate.remedy is Remedy.LADDER:
                if then := self._walk(refused):
                    return then
                refused = refused._replace(sent=state.render())
            elif self._try(candidate, refused, before):
                return Next.REPLAN_AND_RESEND if candidate.remedy is Remedy.BACK_TO_WINDOWS else Next.RESEND
        return None

    def _try(self, candidate: Candidate, refused: Refused, before: Adjustments) -> bool:
        """Apply a remedy, if it has a try left and changes the request."""
        key = "" if candidate.remedy is Remedy.RESEND else refused.error.wording, candidate
        is_spent = self.tries.total() >= MAX_TRIES and candidate.remedy is not Remedy.NEW_WINDOW
        if is_spent or self.tries[key] >= candidate.max_tries:
            return False
        adjusted = ADJUST[candidate.remedy](refused._replace(defect=candidate.defect, tries=self.tries[key]))
        if adjusted is None:
            return False
        if adjusted.window is not before.window:
            refused.state.tree.save()  # all that it leaves out (law 1)
        self.tries[key] += 1
        refused.state.adjustments = adjusted
        if candidate.remedy not in STANDING:
            self.attempt = _Attempt(candidate, refused.error, before)
        return True

    def _walk(self, refused: Refused) -> Next | None:
        """Walk the ladder. If that leads nowhere, the request is as it was at first."""
        state, window = refused.state, refused.tried.window
        adjusted = ADJUST[Remedy.LADDER](refused._replace(tries=self.walks))
        self.walks += adjusted is not None
        if adjusted and adjusted.rescue and not adjusted.rescue.is_stuck:
            state.tree.save()  # all that a new window leaves out (law 1)
            state.adjustments = adjusted
            return Next.RESEND if adjusted.window is window else Next.REPLAN_AND_RESEND
        return Next.ASK_AGENT_TO_COMPACT if overflow.give_up(refused, adjusted, self.start) else None


def record(state: StepState, errors: Iterable[ProviderError], outcome: ErrorRecord.Outcome) -> None:
    """Archive a request's errors, with what came of them."""
    for error in errors:
        row = refusals.row(state.tree, state.last_event.seq, state.model, error.body, error.status)
        row.outcome, row.side = outcome, not state.is_main
        state.tree.attach(row)


def _did_not_help(last: _Attempt, error: ProviderError) -> bool:
    """Whether the same error came back. Nor is anything mended after a last resort has been refused in other words."""
    is_last_resort = last.candidate.remedy in LAST_RESORTS
    return last.error.wording == error.wording or (is_last_resort and error.fault is not Fault.SERVICE)


def _blames_agents_tool(state: StepState, error: ProviderError) -> bool:
    """Whether the error is about the definition of a tool that the agent brought. Ours come after those."""
    return error.tool_index is not None and error.tool_index < len(state.incoming.request.fields.get("tools") or ())
