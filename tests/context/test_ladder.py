"""The rescue ladder as a plan."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from engine.context.events import Kind, Tag
from engine.context.ladder import Reason, Target, descend, without_old_images
from tests.context.histories import Path, assert_whole_steps, lost_orders, snapshot_of, stretches, through

TARGET = Target(tokens=6000, fit=7200)
TALK = Path().request().steps(60, 100).request()  # nothing in it is large


def steps_of(result):
    return [f"{step.rung} {step.why}" for step in result.attempts]


@settings(max_examples=300)
@given(stretches, st.sampled_from([4000, 8000, 32_000]), st.sampled_from(["auto", "fold"]), st.booleans())
def test_any_history_ends_up_valid_and_small_enough_or_honestly_refused(stretches, size, mode, trim):
    path, window, target = Path().standing().request(), None, Target(int(size * 0.75), int(size * 0.9))
    for stretch in stretches:
        for move in stretch:
            move(path)
        snapshot = snapshot_of(path, size, window, rescue={"mode": mode, "trim_oversized_messages": trim})
        if snapshot.size(snapshot.window) <= target.fit:
            continue
        result = descend(snapshot, target)
        taken = [step for step in result.attempts if step.why is Reason.TAKEN]
        if result.plan is None:
            assert not taken and len(result.attempts) == 4
            assert not trim or sum(event.block.media_tokens for event in path) > target.fit / 2
            continue
        window = result.plan.window
        shown = snapshot.visible(window)
        assert [step.tokens for step in taken] == [snapshot.size(window)]
        assert snapshot.size(window) <= (target.tokens if len(result.attempts) < 4 else target.fit)
        assert_whole_steps(shown, path)
        assert all(json.loads(event.block.text) for event in shown if event.block.kind is Kind.CALL)
        for lost in lost_orders(shown, path):
            assert lost.tag is not Tag.STANDING and any(f"at seq {lost.seq}." in e.block.text for e in shown)
            request = [event for event in path if event.is_user_message and event.seq in {e.seq for e in shown}]
            assert sum(event.tokens for event in request) > target.fit / 3


def test_old_outputs_go_first_and_no_more_than_needed():
    result = descend(snapshot_of(Path().request().steps(9, 1000)), TARGET)
    assert steps_of(result) == ["T1 taken"]
    assert result.plan.window.pointers == (3, 5, 7, 9) and not result.plan.window.anchor


@pytest.mark.parametrize(
    ("options", "lane", "steps"),
    [
        ({}, Reason.OFF, ["T2 taken"]),
        ({"rescue": {"mode": "fold"}}, Reason.HANDED, ["T2 off", "T3 taken"]),
        ({"rollover": {"enabled": False}}, Reason.HANDED, ["T2 handed"]),
        ({"rollover": {"enabled": False}}, Reason.COMPACTION_BLOCKED, ["T2 lane-closed", "T3 taken"]),
        ({"rollover": {"enabled": False}, "rescue": {"zero_model_only": True}}, Reason.HANDED, ["T2 off", "T3 taken"]),
        (
            {"rollover": {"enabled": False}, "rescue": {"allow_model_compaction": False}},
            Reason.HANDED,
            ["T2 off", "T3 taken"],
        ),
    ],
)
def test_the_settings_decide_who_holds_the_slot(options, lane, steps):
    result = descend(snapshot_of(TALK, **options), Target(6000, 7200, agent_may_compact=lane))
    assert steps_of(result) == ["T1 nothing", *steps]


@pytest.mark.parametrize(
    ("rescue", "least", "most"),
    [
        ({}, 24_000, 25_000),
        ({"retain_ratio": 0.1}, 9_000, 10_000),
        ({"retain_ratio": 0}, 3_000, 4_000),
        ({"retain_ratio": 0, "retain_min_tokens": 9_000}, 8_000, 9_000),
        ({"retain_ratio": 0.6}, 39_000, 40_000),
        ({"retain_max_tokens": 7_000}, 6_000, 7_000),
    ],
)
def test_a_fold_keeps_the_tail_that_the_settings_ask_for(rescue, least, most):
    snapshot = snapshot_of(Path().request().steps(700, 150), 100_000, rescue=rescue | {"mode": "fold"})
    cut = descend(snapshot, Target(75_000, 90_000)).plan.window.cut
    assert least < sum(event.tokens for event in snapshot.path if event.seq >= cut) <= most


def test_a_fold_below_min_fold_tokens_is_not_made():
    snapshot = snapshot_of(Path().request().steps(10, 150).step(120_000), 100_000, rescue={"mode": "fold"})
    result = descend(snapshot, Target(75_000, 90_000))
    assert steps_of(result)[2:] == ["T3 too-little", "T4 taken"] and not result.plan.window.cut


def test_a_huge_result_costs_none_of_the_history_before_it():
    snapshot = snapshot_of(Path().request().steps(20, 150).step(9000), rescue={"excerpt_chars": 500})
    result = descend(snapshot, TARGET)
    assert steps_of(result)[-1] == "T4 taken"
    assert snapshot.visible(result.plan.window)[:-1] == list(snapshot.path[:-1])


def test_a_huge_result_is_cut_before_the_request_is():
    snapshot = snapshot_of(Path().request(3000).step(9000), rescue={"excerpt_chars": 500})
    request, _, result = snapshot.visible(descend(snapshot, TARGET).plan.window)
    whole = snapshot.path[-1].block.text
    assert request == snapshot.path[0]
    assert result.block.text.startswith(whole[:500]) and result.block.text.endswith(whole[-500:])
    assert f"of {len(whole)} characters" in result.block.text and "seq 3" in result.block.text


@pytest.mark.parametrize(
    ("snapshot", "target", "why"),
    [
        (snapshot_of(Path().request(9000), rescue={"trim_oversized_messages": False}), TARGET, Reason.OFF),
        (snapshot_of(Path().request(9000)), Target(6000, 7200, certain=False), Reason.ASSUMED),
        (snapshot_of(Path().standing(size=9000).request()), TARGET, Reason.NOTHING),
        (snapshot_of(Path().request(2000), prompt=9000), TARGET, Reason.NOT_ENOUGH),
    ],
    ids=["switched off", "assumed window", "standing instructions", "system prompt"],
)
def test_what_may_not_be_cut_is_refused_with_the_reason(snapshot, target, why):
    result = descend(snapshot, target)
    assert result.plan is None and result.attempts[-1].why is why


def test_the_oldest_images_go_first_and_the_newest_stays():
    snapshot = snapshot_of(Path().request().image().answer().image().answer().image().answer().image())
    plan = without_old_images(snapshot)
    assert plan.window.pointers == (2, 4, 6)
    assert without_old_images(through(snapshot, plan)) is Reason.NOTHING
