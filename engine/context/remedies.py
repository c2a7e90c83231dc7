"""The remedies for a request that a provider has refused, in the order in which they are tried.

The step, `/rescue` and the Engine page all read this table. `engine.step.recovery` carries each remedy out.
"""

from collections.abc import Callable, Sequence
from enum import Enum, auto
from typing import NamedTuple

from engine.context.errors import Fault, ProviderError
from engine.context.mends import Defect

MAX_REPEATS = 4  # of a remedy that goes further each time


class Remedy(Enum):
    """A change to a refused request. One that would leave the request as it is gets passed over."""

    BACK_TO_WINDOWS = auto()  # the history was going as it came, and has outgrown the model
    RESTORE_THOUGHTS = auto()  # in place of copies that the agent altered
    FOLLOW_THINKING_RULE = auto()  # that the error names
    MEND = auto()  # the blocks that the error names
    LADDER = auto()
    WITHOUT_OUR_WEIGHT = auto()  # the agent's own request, if only Turnleaf's additions do not fit
    WITHOUT_ADDITIONS = auto()  # the same window, with none of Turnleaf's tools or reminders
    RESEND = auto()
    AS_LEARNED = auto()  # what helped this session before, and was being tried without
    MEND_MALFORMED = auto()  # all that plainly breaks the protocol's rules
    DROP_BOUND_THINKING = auto()
    DROP_RESTORED_THINKING = auto()
    KEEP_ALL_THINKING = auto()
    PAUSE_THINKING = auto()
    MEND_AS_BEFORE = auto()  # a defect that this session has had
    MEND_BY_HINT = auto()
    WITHOUT_REMINDERS = auto()
    WITHOUT_BRIEFING = auto()
    WITHOUT_TOOLS = auto()
    AS_IT_CAME = auto()  # the agent's own request, if that fits the budget
    MEND_BY_GUESS = auto()
    NEW_WINDOW = auto()  # that keeps only the newest step


# These are wrong for any provider, and mending them loses next to nothing.
MALFORMED = (Defect.BROKEN_PAIR, Defect.HALF_CHARACTER, Defect.BAD_ARGUMENTS, Defect.EMPTY_TEXT)
# These are legal with some providers, and mending them costs the model something. The cheapest are first.
DOUBTFUL = (
    Defect.BAD_CALL,
    Defect.LONG_FIELD,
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
TOOLS_HINT = r"\b(?:tools|functions|plan|subscription)\b"


def is_about_size(error: ProviderError) -> bool:
    return error.is_about_size


def may_name_its_cause(error: ProviderError) -> bool:
    """Whether the wording can be followed. Some servers give a bad block the status of an outage."""
    return error.may_be_one_block and (bool(error.defects) or error.fault is not Fault.SERVICE)


def names_bad_reasoning(error: ProviderError) -> bool:
    return may_name_its_cause(error) and Defect.STALE_REASONING in error.defects


def names_a_thinking_rule(error: ProviderError) -> bool:
    return may_name_its_cause(error) and bool(error.thinking_rules)


def refuses_all_tools(error: ProviderError) -> bool:
    return error.may_be_one_block and error.fault is Fault.REQUEST and error.refuses_tools


def is_on_policy(error: ProviderError) -> bool:
    """Whether the grounds are content or a plan's billing, which no change to the user's request may work around."""
    return error.fault.is_policy and not error.is_about_size


def is_unexplained(error: ProviderError) -> bool:
    """Whether the request is to blame, and nothing above has cured it. A limit, a key or an outage has no row."""
    return error.fault is Fault.REQUEST and not error.is_about_size


def has_too_many_items(error: ProviderError) -> bool:
    return error.has_too_many_items


def hints_at_tools(error: ProviderError) -> bool:
    return is_unexplained(error) and error.mentions(TOOLS_HINT)


def _named(error: ProviderError) -> Sequence[Defect]:
    return error.defects


def _hinted(error: ProviderError) -> Sequence[Defect]:
    return [defect for hint, defects in HINTS.items() if error.mentions(hint) for defect in defects]


class Row(NamedTuple):
    when: Callable[[ProviderError], bool]
    remedy: Remedy
    defects: Callable[[ProviderError], Sequence[Defect | None]] = lambda _: [None]  # it is tried once for each


TABLE = (
    Row(is_about_size, Remedy.BACK_TO_WINDOWS),
    # What the error names.
    Row(names_bad_reasoning, Remedy.RESTORE_THOUGHTS),
    Row(names_a_thinking_rule, Remedy.FOLLOW_THINKING_RULE),
    Row(may_name_its_cause, Remedy.MEND, _named),
    Row(refuses_all_tools, Remedy.WITHOUT_TOOLS),
    Row(has_too_many_items, Remedy.NEW_WINDOW),
    Row(is_about_size, Remedy.LADDER),
    Row(is_about_size, Remedy.WITHOUT_OUR_WEIGHT),
    Row(is_on_policy, Remedy.WITHOUT_ADDITIONS),
    # Guesses: chance, then what is plainly wrong, then what is Turnleaf's, and last what costs the user's content.
    Row(hints_at_tools, Remedy.WITHOUT_TOOLS),
    Row(is_unexplained, Remedy.RESEND),
    Row(is_unexplained, Remedy.AS_LEARNED),
    Row(is_unexplained, Remedy.MEND_MALFORMED),
    Row(is_unexplained, Remedy.DROP_BOUND_THINKING),
    Row(is_unexplained, Remedy.DROP_RESTORED_THINKING),
    Row(is_unexplained, Remedy.KEEP_ALL_THINKING),
    Row(is_unexplained, Remedy.PAUSE_THINKING),
    Row(is_unexplained, Remedy.MEND_AS_BEFORE),
    Row(is_unexplained, Remedy.MEND_BY_HINT, _hinted),
    Row(is_unexplained, Remedy.WITHOUT_REMINDERS),
    Row(is_unexplained, Remedy.WITHOUT_BRIEFING),
    Row(is_unexplained, Remedy.WITHOUT_TOOLS),
    Row(is_unexplained, Remedy.AS_IT_CAME),
    Row(is_unexplained, Remedy.MEND_BY_GUESS, lambda _: DOUBTFUL),
    Row(is_unexplained, Remedy.NEW_WINDOW),
)
# These stay in place while later rows are tried. Any other is dropped if the same error comes back.
STANDING = (Remedy.BACK_TO_WINDOWS, Remedy.LADDER, Remedy.AS_LEARNED)


class Candidate(NamedTuple):
    """A remedy that is worth a try, with the defect that it is to mend."""

    remedy: Remedy
    defect: Defect | None = None

    @property
    def max_tries(self) -> int:
        goes_further = self.remedy in (Remedy.FOLLOW_THINKING_RULE, Remedy.MEND) or self.defect in BY_HALVES
        return MAX_REPEATS if goes_further else 1


def candidates(error: ProviderError) -> list[Candidate]:
    """List what to try for an error, in order. Empty if the error is to reach the agent as it is."""
    rows = (row for row in TABLE if row.when(error))
    return list(dict.fromkeys(Candidate(row.remedy, defect) for row in rows for defect in row.defects(error)))
