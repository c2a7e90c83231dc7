"""What is known of one model at one upstream, for one account: its limits, and the rules that it enforces."""

import re
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from operator import attrgetter

from msgspec import Struct
from msgspec.structs import replace

Facts = Mapping[str, int]  # values of `Traits`, by their names

HOUR, DAY = 3600, 24 * 3600
STATED_SECONDS = 7 * DAY  # for which what an error states is kept
SIZE_SECONDS = DAY  # likewise for a ceiling or a bound, since either may be raised without a word
INFERRED_SECONDS = HOUR
# A guess holds for so many calls, by how often in a row it has helped. Then a request goes without it.
HOLDS_FOR_CALLS = (0, 15, 255)


class Traits(Struct, frozen=True):
    """A model's traits. A new field needs no migration, so long as it is a number or a flag."""

    window_tokens: int = 0  # as one of the provider's errors stated it
    served_tokens: int = 0  # the window, as the server lists it
    counts_output: bool = False  # max_tokens counts against the window
    bound_tokens: int = 0  # the window, as bounded by an overflow that gave no number
    bound_refused: int = 0  # the size of the request that was refused then
    ceiling_tokens: int = 0  # the largest request that the account may send
    ceiling_counts_output: bool = False
    refuses_tools: bool = False  # in a conversation that has none of its own
    refuses_added_tools: bool = False  # beside the agent's own
    refuses_briefing: bool = False
    refuses_reminders: bool = False
    refused_window: int = 0  # the number of a session's window that was refused, while the agent's request was taken
    needs_guessed_mends: bool = False  # those of a session's mends that no error asked for
    max_images: int | None = None  # in one request
    max_image_size: int = 0  # in characters of base64
    max_image_side: int = 0  # in pixels
    many_images: int = 0  # the next two hold only for a request with so many
    max_size_of_many: int = 0
    max_side_of_many: int = 0
    binds_thinking: bool = False  # it takes a thought back only after the very bytes that led to it
    needs_reasoning_field: bool = False  # on every turn with tool calls, even when there was no reasoning
    refuses_thoughts: bool = False  # it takes none back that the agent did not send itself
    thinking_leads: bool = False  # with a thinking budget, a turn has to start with a thought


OF_ONE_SESSION = ("refused_window", "needs_guessed_mends")  # these say nothing of another, and are never shared


class Lesson(Struct, frozen=True, omit_defaults=True):
    """One trait that has been learned. A session's own is only inferred, and may have been chance."""

    trait: str
    value: int | bool
    until: int  # when it lapses, in seconds since the epoch
    session: int = 0  # the one session that it holds for, or 0 for all
    times: int = 1  # in a row that a request was refused without it, and taken with it
    retry_at: int | None = None  # that session's count of calls from which a request goes without it

    @property
    def is_confirmed(self) -> bool:
        return self.times > 1 or self.retry_at is None


def with_lessons(model: str, lessons: Iterable[Lesson], calls: int) -> Traits:
    """Return a model's traits for a session that has made so many calls. Its own lessons outweigh the shared ones."""
    held = (lesson for lesson in lessons if lesson.retry_at is None or calls < lesson.retry_at)
    return replace(guess_traits(model), **{each.trait: each.value for each in sorted(held, key=attrgetter("session"))})


def inferred(lessons: Sequence[Lesson], facts: Facts, session: int, calls: int, now: int) -> list[Lesson]:
    """Make lessons of guesses with which a request was taken. Each holds for longer than the last time it helped."""
    before = {(lesson.trait, lesson.value): lesson.times for lesson in lessons if lesson.session == session}
    made = []
    for trait, value in facts.items():
        times = before.get((trait, value), 0)
        held = HOLDS_FOR_CALLS[min(times, len(HOLDS_FOR_CALLS) - 1)]
        made.append(Lesson(trait, value, now + INFERRED_SECONDS, session, times + 1, held and calls + held + 1))
    return made


def merged(lessons: Sequence[Lesson], new: Sequence[Lesson]) -> list[Lesson]:
    """Put new lessons in place of those that they outdate. One that a second session confirms holds for all."""
    elsewhere = {(each.trait, each.session) for each in lessons if each.session and each.is_confirmed}
    agreed = [
        Lesson(lesson.trait, lesson.value, lesson.until)
        for lesson in new
        if lesson.session and lesson.is_confirmed and lesson.trait not in OF_ONE_SESSION
        if any(trait == lesson.trait and session != lesson.session for trait, session in elsewhere)
    ]
    shared = {lesson.trait: lesson for lesson in (*new, *agreed) if not lesson.session}
    own = {(each.trait, each.session): each for each in (*lessons, *new) if each.trait not in shared}
    return [*own.values(), *shared.values()]


# A first guess, by a pattern in the model's name. Nothing else in Turnleaf is decided by a name.
BY_NAME: dict[str, dict[str, bool]] = {
    "claude": {"binds_thinking": True},
    r"claude-(?:[a-z]+-)?(?:[1-4]|5(?![-.][1-9]\b))\b": {"binds_thinking": False},  # before 5.1
    "deepseek": {"needs_reasoning_field": True},
}


@lru_cache(maxsize=256)
def guess_traits(model: str) -> Traits:
    """Return what a model's name suggests, before any of its errors is known."""
    rows = (row for pattern, row in BY_NAME.items() if re.search(pattern, model.lower()))
    return Traits(**{name: value for row in rows for name, value in row.items()})
