"""The table of remedies, row by row, and how long what helped is believed."""

import time

import pytest

from engine.archive.models import ModelTraits
from engine.context.errors import read_error
from engine.context.mends import Defect
from engine.context.remedies import DOUBTFUL, TABLE, Candidate, Remedy, candidates
from engine.context.traits import HOLDS_FOR_CALLS, Lesson, inferred, merged, with_lessons
from engine.step.recovery.search import ADJUST

OVERFLOW, OPAQUE = "prompt is too long: 213462 tokens > 200000 maximum", "Provider returned error"
BAD_SIGNATURE = "messages.1.content.0: Invalid `signature` in `thinking` block"
# An error for each row that only some call for. The rest are for any that nothing explains.
SAMPLES = {
    "has_too_many_items": "Invalid 'input': array too long. Expected an array with maximum length 600.",
    "is_about_size": OVERFLOW,
    "names_bad_reasoning": BAD_SIGNATURE,
    "names_a_thinking_rule": BAD_SIGNATURE,
    "may_name_its_cause": "Too many images in request. Max is 10.",
    "refuses_all_tools": "gemma3 does not support tools",
    "is_on_policy": "Output blocked by content filtering policy",
    "hints_at_tools": "Functions cannot be combined with this output mode.",
    "is_unexplained": "The picture is no good.",
}


def remedies(text, status=400):
    return list(dict.fromkeys(each.remedy for each in candidates(read_error(text, status))))


@pytest.mark.parametrize("row", TABLE, ids=lambda row: f"{row.when.__name__}-{row.remedy.name}")
def test_each_row_is_reached_by_its_error_and_by_no_outage(row):
    assert row.remedy in remedies(SAMPLES[row.when.__name__]) and row.remedy in ADJUST
    assert not row.when(read_error("Overloaded", 529))


def test_an_overflow_gets_the_ladder_and_no_guess():
    assert remedies(OVERFLOW) == [Remedy.BACK_TO_WINDOWS, Remedy.LADDER, Remedy.WITHOUT_OUR_WEIGHT]


@pytest.mark.parametrize("text", ["You're out of extra usage.", "Your image was flagged by our safety system."])
def test_policy_and_billing_get_one_try_without_our_additions(text):
    assert remedies(text) == [Remedy.WITHOUT_ADDITIONS]


@pytest.mark.parametrize(("text", "status"), [("Slow down.", 429), ("Bad key", 401), ("temperature must be 1", 400)])
def test_a_limit_a_key_or_a_setting_gets_nothing(text, status):
    assert remedies(text, status) == []


def test_what_an_error_names_comes_before_any_guess():
    first, second, *_ = candidates(read_error(SAMPLES["may_name_its_cause"], 400))
    assert (first, second) == (Candidate(Remedy.MEND, Defect.TOO_MANY_IMAGES), Candidate(Remedy.RESEND))


def test_chance_is_ruled_out_first_and_the_users_content_changed_last():
    tried = candidates(read_error(OPAQUE, 400))
    assert tried[0].remedy is Remedy.RESEND and tried[-len(DOUBTFUL) - 2].remedy is Remedy.AS_IT_CAME
    assert [each.defect for each in tried[-len(DOUBTFUL) - 1 : -1]] == list(DOUBTFUL)
    assert tried[-1].remedy is Remedy.NEW_WINDOW


def helped(lessons, session, times, trait="refuses_briefing"):
    for _ in range(times):
        lessons = merged(lessons, inferred(lessons, {trait: True}, session, 100, 0))
    return lessons


@pytest.mark.parametrize(("times", "calls"), list(enumerate(HOLDS_FOR_CALLS, 1)))
def test_a_guess_holds_for_longer_each_time_that_it_helps(times, calls):
    lessons = helped([], 1, times)
    assert sum(with_lessons("m", lessons, made).refuses_briefing for made in range(101, 1000)) == calls


@pytest.mark.parametrize(("first", "second", "shared"), [(1, 1, False), (3, 1, False), (1, 2, False), (2, 2, True)])
def test_a_guess_is_shared_once_two_sessions_have_confirmed_it(first, second, shared):
    assert any(not lesson.session for lesson in helped(helped([], 1, first), 2, second)) == shared


def test_sending_a_history_as_it_came_is_never_shared():
    assert all(lesson.session for lesson in helped(helped([], 1, 2, "refused_window"), 2, 2, "refused_window"))


def test_what_is_stated_outdates_a_guess():
    stated = Lesson("refuses_briefing", False, 9)
    assert merged(helped([], 1, 2), [stated]) == [stated]


def test_every_lesson_lapses():
    learned = [{"trait": "window_tokens", "value": 8, "until": int(time.time()) + seconds} for seconds in (60, -1)]
    assert [ModelTraits(learned=[lesson]).window_tokens for lesson in learned] == [8, 0]
