"""After a provider has refused a request: try one remedy after another, and keep only what helped (laws 7 and 10)."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from engine.archive.models import Refusal
from engine.context.errors import ErrorKind, Fault, read_error
from engine.context.mends import Defect
from engine.operations import refusals
from engine.step import stepping_back, suspects
from engine.step.oversize import SizeRescue
from engine.step.refusal import Remedy, UpstreamError
from engine.step.state import StepState
from engine.step.suspects import Case, Suspect
from engine.step.trial import Mark

MAX_TRIES = 24  # until the provider takes a request, beside the ladder's


class Attempt(NamedTuple):
    """A suspect whose remedy is on trial."""

    suspect: Suspect
    case: Case
    mark: Mark  # the trial as it stood before


@dataclass
class Recovery:
    """What has been tried for one request of the agent's."""

    size: SizeRescue = field(default_factory=SizeRescue)
    errors: dict[str, UpstreamError] = field(default_factory=dict)  # the first of each wording, by its gist
    tries: Counter[tuple[str, str]] = field(default_factory=Counter)  # by the error's gist and the suspect
    attempt: Attempt | None = None
    met_service_error: bool = False  # such as a rate limit. The agent must get that one, and not the first

    def remedy(self, state: StepState, error: UpstreamError) -> Remedy:
        """Make the next change that the error calls for. If there is none, take back those that did not help."""
        parsed = read_error(error.text, error.status, state.incoming.options.rescue.extra_patterns)
        case, is_first = Case(state, error, parsed), not self.errors
        self.errors.setdefault(case.complaint.wording, error)
        remedy = self._next(case)
        if remedy is None or remedy is Remedy.NONE:
            self.met_service_error = remedy is None and case.complaint.fault is Fault.SERVICE
            state.trial.take_back()
            self._record(state, Refusal.Outcome.PASSED if is_first else Refusal.Outcome.FAILED)
        elif remedy is Remedy.HAND_OVER:
            self._record(state, Refusal.Outcome.PASSED)
        return remedy or Remedy.NONE

    def taken(self, state: StepState) -> None:
        """Keep the remedies that are on trial, now that the provider has taken the request."""
        if self.errors:
            self._record(state, self._outcome(state))
        state.trial.keep()

    def passed(self, state: StepState, error: UpstreamError) -> None:
        """Record an error that the agent gets in the middle of a reply. The request itself was taken."""
        self.taken(state)
        self.errors[""] = error
        self._record(state, Refusal.Outcome.PASSED)

    def _next(self, case: Case) -> Remedy | None:
        state, last, self.attempt = case.state, self.attempt, None
        if last and (last.case.complaint.wording == case.complaint.wording or _is_last_resort_refused(case)):
            if remedy := self._try([last.suspect], case._replace(again=True), last.mark):
                return remedy
            state.trial.take_back(last.mark)
            case = last.case
        kind = case.complaint.kind
        if state.goes_as_it_came and (kind is not ErrorKind.OTHER or case.error.certain):
            return stepping_back.back_to_windows(state)
        if case.complaint.may_be_one_block and (remedy := self._try(suspects.named(case), case)):
            return remedy
        if (remedy := self.size.remedy(state, case.error)) is Remedy.NONE:
            return self._try([suspects.OUR_WEIGHT], case) or remedy
        return remedy or self._try(suspects.unnamed(case), case)

    def _try(self, among: Iterable[Suspect], case: Case, since: Mark | None = None) -> Remedy | None:
        """Put on trial the remedy of the first suspect that applies to the request, and has a try left."""
        trial, gist = case.state.trial, case.complaint.wording
        for suspect in among:
            if self.tries.total() >= MAX_TRIES or self.tries[gist, suspect.name] >= suspect.tries:
                continue
            mark = trial.mark()
            if remedy := suspect.remedy(case):
                self.tries[gist, suspect.name] += 1
                self.attempt = Attempt(suspect, case._replace(again=False), since or mark)
                return remedy
            trial.take_back(mark)
        return None

    def _outcome(self, state: StepState) -> Refusal.Outcome:
        if any(mend.defect is not Defect.OUR_CHANGES for mend in state.trial_mends):
            return Refusal.Outcome.MENDED
        return Refusal.Outcome.STEPPED_BACK if self.attempt else Refusal.Outcome.RESCUED

    def _record(self, state: StepState, outcome: Refusal.Outcome) -> None:
        """Archive the errors so far with what came of them, and start afresh."""
        for error in self.errors.values():
            row = refusals.row(state.tree, state.last_event.seq, state.model, error.text, error.status)
            row.outcome, row.side = outcome, not state.is_main
            state.tree.attach(row)
        self.errors, self.tries, self.attempt = {}, Counter(), None


def _is_last_resort_refused(case: Case) -> bool:
    """Whether the agent's own request was refused too. What the provider says of that one is not ours to mend."""
    on_trial = any(mend.defect is Defect.OUR_CHANGES for mend in case.state.trial_mends)
    return on_trial and case.complaint.fault is not Fault.SERVICE
