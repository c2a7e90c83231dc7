"""What Turnleaf would do about a provider's error, under the settings in force. No session is looked at."""

from enum import StrEnum

from msgspec import Struct

from engine.context.errors import ErrorKind, Fault, read_error
from engine.context.mends import Defect
from engine.context.options import RescueOptions


class Action(StrEnum):
    RESCUE = "rescue"  # walk the ladder
    MEND = "mend"
    SEARCH = "search"  # look through the request for a defect, and send it again with less of Turnleaf's
    STEP_BACK = "step_back"  # only the latter
    PASS = "pass"  # the agent gets the error at once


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
    defect = error.defects[0] if error.defects and error.may_be_one_block else None
    unexplained = Action.SEARCH if options.acts and error.fault is Fault.REQUEST else Action.STEP_BACK
    if defect:
        action, barred = (Action.MEND, False) if options.allows(defect) else (Action.STEP_BACK, True)
    elif error.is_about_size:
        action, barred = (Action.RESCUE, False) if options.acts else (Action.PASS, True)
    else:
        action, barred = Action.PASS if error.fault in (Fault.SERVICE, Fault.SETTING) else unexplained, False
    sizes = error.request_tokens, error.window_tokens, error.ceiling.limit if error.ceiling else None
    return Diagnosis(error.kind, *sizes, defect, action, barred)
