"""What may be to blame for a refusal that is not about size, in the order in which each is put to the test."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

from engine.context.errors import Fault, ProviderError
from engine.context.mends import Defect
from engine.step import mending, stepping_back, thinking
from engine.step.refusal import Remedy, UpstreamError
from engine.step.state import StepState

# These break a protocol's rules or a stated limit, and mending them loses next to nothing.
MALFORMED = (Defect.BROKEN_PAIR, Defect.HALF_CHARACTER, Defect.BAD_ARGUMENTS, Defect.EMPTY_TEXT, Defect.LONG_FIELD)
# These are legal with some providers, and mending them costs the model something. The cheapest are first.
DOUBTFUL = (
    Defect.BAD_CALL,
    Defect.BAD_IMAGE,
    Defect.HEAVY_IMAGE,
    Defect.WIDE_IMAGE,
    Defect.STALE_REASONING,
    Defect.LONG_FILE,
    Defect.BAD_BLOCK,
    Defect.TOO_MANY_IMAGES,
    Defect.NO_IMAGES,
)
BY_HALVES = (Defect.HEAVY_IMAGE, Defect.TOO_MANY_IMAGES, Defect.LONG_FIELD)  # where no limit is stated
# A word that an error in new wording may still have, and the defects that it moves to the front.
HINTS = {
    r"image|picture|photo|vision|visual|media|modal|图": tuple(defect for defect in DOUBTFUL if "image" in defect),
    r"pdf|document|\bfile|page|attachment|文件": (Defect.LONG_FILE,),
    r"thinking|reasoning|thought|signature|encrypt": (Defect.STALE_REASONING,),
}
STEPS_BACK = (
    stepping_back.once_more,
    stepping_back.without_reminders,
    stepping_back.without_briefing,
    stepping_back.without_tools,
    stepping_back.as_it_came,
)
MAX_REPEATS = 4  # of a remedy that goes further each time


class Case(NamedTuple):
    """A refusal that is being looked into."""

    state: StepState
    error: UpstreamError
    complaint: ProviderError
    again: bool = False  # the suspect's remedy is on trial already, and the error has not changed


class Suspect(NamedTuple):
    name: str
    remedy: Callable[[Case], Remedy | None]  # None if it does not apply to the request
    tries: int = 1


def named(case: Case) -> Iterator[Suspect]:
    """List what the error's wording points to."""
    complaint = case.complaint
    if Defect.STALE_REASONING in complaint.defects:
        yield Suspect("altered thoughts", lambda case: mending.restore_thoughts(case.state, case.complaint))
    if complaint.defects or complaint.fault is not Fault.SERVICE:
        yield Suspect("thinking", lambda case: thinking.remedy(case.state, case.complaint), MAX_REPEATS)
    yield from (_defect(defect, MAX_REPEATS) for defect in complaint.defects)
    if complaint.fault is Fault.REQUEST and complaint.refuses_tools:
        yield _step(stepping_back.without_tools)


def unnamed(case: Case) -> Iterator[Suspect]:
    """List all else that is worth a try: what is plainly wrong, then what is ours, then what costs content."""
    complaint = case.complaint
    if complaint.fault in (Fault.SERVICE, Fault.SETTING) or _blames_agents_tool(case):
        return
    if complaint.fault.is_policy:
        yield from map(_step, STEPS_BACK)
        return
    hinted = [defect for hint, defects in HINTS.items() if complaint.mentions(hint) for defect in defects]
    met_before = [mend.defect for mend in reversed(case.state.mends) if mend.defect in DOUBTFUL]
    yield from map(_guess, MALFORMED)
    yield from map(_step, (stepping_back.once_more_in_this_window, *thinking.GUESSES))
    yield from map(_guess, (*met_before, *hinted))
    yield from map(_step, STEPS_BACK)
    yield Suspect("all that is malformed", _all_malformed)
    yield from map(_guess, DOUBTFUL)


def _guess(defect: Defect) -> Suspect:
    return _defect(defect, MAX_REPEATS if defect in BY_HALVES else 1)


def _defect(defect: Defect, tries: int) -> Suspect:
    return Suspect(defect, lambda case: mending.mend(case.state, case.complaint, defect, again=case.again), tries)


def _step(step: Callable[[StepState], Remedy | None]) -> Suspect:
    return Suspect(step.__name__, lambda case: step(case.state))


def _all_malformed(case: Case) -> Remedy | None:
    """Mend several defects at once, since an error that names none is the same until the last one is gone."""
    mended = [defect for defect in MALFORMED if mending.mend(case.state, case.complaint, defect)]
    return Remedy.AS_IT_IS if len(mended) > 1 else None


def _blames_agents_tool(case: Case) -> bool:
    """Whether the error is about the definition of a tool that the agent brought. Ours come after those."""
    tool = case.complaint.tool_index
    return tool is not None and tool < len(case.state.incoming.request.fields.get("tools") or ())


OUR_WEIGHT = _step(stepping_back.without_our_weight)  # the one suspect that is left when the ladder fails
