"""What Turnleaf would do about a provider's error, under the settings in force. No session is looked at."""

from collections.abc import Sequence
from enum import StrEnum

from msgspec import Struct

from engine.context.errors import ErrorKind, read_error
from engine.context.mends import Defect
from engine.context.options import RescueOptions
from engine.context.remedies import Candidate, Remedy, candidates


class Action(StrEnum):
    RESCUE = "rescue"  # walk the ladder
    MEND = "mend"
    SEARCH = "search"  # look through the request for a defect, and send it again with less of Turnleaf's
    STEP_BACK = "step_back"  # only the latter
    PASS = "pass"  # the agent gets the error at once


# The first of these remedies that an error has names its action.
_ACTIONS = {
    Remedy.MEND: Action.MEND,
    Remedy.LADDER: Action.RESCUE,
    Remedy.MEND_BY_GUESS: Action.SEARCH,
    Remedy.RESEND: Action.STEP_BACK,
    Remedy.WITHOUT_ADDITIONS: Action.STEP_BACK,
}


class Diagnosis(Struct, frozen=True):
    kind: ErrorKind
    request_tokens: int | None
    window_tokens: int | None
    ceiling_tokens: int | None
    mend: Defect | None  # that the wording points to
    action: Action
    barred: bool  # the settings rule out the rescue or the mend that the error calls for


def diagnose(text: str, status: int | None, options: RescueOptions) -> Diagnosis:
    error = read_error(text, status or 400, options.extra_patterns)
    wanted = candidates(error)
    action, unbarred = _action([each for each in wanted if _is_allowed(each, options)]), _action(wanted)
    defect = next((each.defect for each in wanted if each.remedy is Remedy.MEND), None)
    sizes = error.request_tokens, error.window_tokens, error.ceiling.limit if error.ceiling else None
    return Diagnosis(error.kind, *sizes, defect, action, action is not unbarred and unbarred is not Action.SEARCH)


def _is_allowed(candidate: Candidate, options: RescueOptions) -> bool:
    return (
        options.allows(candidate.defect)
        if candidate.defect
        else options.acts or candidate.remedy not in (Remedy.LADDER, Remedy.NEW_WINDOW)
    )


def _action(among: Sequence[Candidate]) -> Action:
    remedies = {candidate.remedy for candidate in among}
    if among and among[0].remedy is Remedy.NEW_WINDOW:
        return Action.RESCUE
    return next((action for remedy, action in _ACTIONS.items() if remedy in remedies), Action.PASS)
