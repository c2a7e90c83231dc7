"""What Turnleaf would do about a provider's error, under the settings in force. No session is looked at."""

from enum import StrEnum

from msgspec import Struct

from engine.context.complaints import Blame, read_complaint
from engine.context.mends import Defect
from engine.context.options import RescueOptions
from engine.context.overflow import ErrorKind, classify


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
    verdict, complaint = classify(text, status, options.extra_patterns), read_complaint(text, status or 400)
    defect = complaint.defects[0] if complaint.defects and complaint.may_be_one_block(verdict.kind) else None
    unexplained = Action.SEARCH if options.acts and complaint.blame is Blame.REQUEST else Action.STEP_BACK
    if defect:
        action, barred = (Action.MEND, False) if options.allows(defect) else (Action.STEP_BACK, True)
    elif verdict.kind is not ErrorKind.OTHER or verdict.ceiling:
        action, barred = (Action.RESCUE, False) if options.acts else (Action.PASS, True)
    else:
        action, barred = Action.PASS if complaint.blame in (Blame.SERVICE, Blame.SETTING) else unexplained, False
    sizes = verdict.request_tokens, verdict.window_tokens, verdict.ceiling_tokens
    return Diagnosis(verdict.kind, *sizes, defect, action, barred)
