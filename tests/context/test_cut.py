"""Where a rollover cuts, and what the new window holds."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from engine.context import view
from engine.context.cut import plan_rollover
from engine.context.events import Tag, Trigger
from engine.context.tokens import tokens_of
from tests.context.histories import Path, assert_whole_steps, lost_orders, snapshot_of, stretches, through


@settings(max_examples=300)
@given(stretches, st.sampled_from([Trigger.MANUAL, Trigger.PRESSURE]))
def test_every_window_has_whole_steps_and_the_orders_and_only_grows(stretches, trigger):
    path, window, before = Path().standing().request(), None, []
    for stretch in stretches:
        for move in stretch:
            snapshot = snapshot_of(move(path), window=window)
            shown = snapshot.visible(snapshot.window)
            assert shown[: len(before)] == before
            assert_whole_steps(shown, path)
            assert not lost_orders(shown, path)
            before = shown
        plan = plan_rollover(snapshot, trigger)
        if plan.gains:
            window, before = plan.window, snapshot.visible(plan.window)
            assert plan.size == snapshot.size(window) < snapshot.size(snapshot.window)
            assert not any(event.tag in (Tag.REMINDER, Tag.COMMAND) for event in before)


def test_a_window_opens_with_instructions_first_request_anchor_and_newest_request():
    snapshot = snapshot_of(Path().standing().request().step(900).answer().request().step(900).step(5))
    plan = plan_rollover(snapshot, Trigger.MANUAL)
    shown = snapshot.visible(plan.window)
    assert [event.seq for event in shown] == [1, 0, 2, 0, 6, 9, 10]
    assert (shown[1].block.text, shown[3].block.text) == (view.FIRST_REQUEST_MARK, plan.window.anchor)
    assert [event.seq for event in plan.left_out] == [3, 4, 5, 7, 8]


def test_only_the_newest_instruction_of_a_topic_is_kept():
    snapshot = snapshot_of(
        Path().standing().standing("runtime").request().step(900).standing("runtime").step(900).step(5)
    )
    shown = snapshot.visible(plan_rollover(snapshot, Trigger.MANUAL).window)
    assert [event.seq for event in shown if event.tag is Tag.STANDING] == [1, 6]


@pytest.mark.parametrize(("size", "pin", "kept"), [(10, True, (1,)), (10, False, ()), (2000, True, ())])
def test_the_first_request_stays_unless_it_crowds_or_is_not_pinned(size, pin, kept):
    snapshot = snapshot_of(
        Path().request(size).step(900).answer().request().step(5), rescue={"pin_first_user_message": pin}
    )
    assert plan_rollover(snapshot, Trigger.MANUAL).window.first == kept


@pytest.mark.parametrize(("trigger", "steps"), [(Trigger.MANUAL, 1), (Trigger.PRESSURE, 3), (Trigger.NEW_CONTEXT, 3)])
def test_a_rollover_in_mid_work_keeps_the_steps_that_fit(trigger, steps):
    snapshot = snapshot_of(Path().request().steps(18, 350))
    tail = snapshot.path[view.tail_start(snapshot.path, plan_rollover(snapshot, trigger).window) :]
    assert len(tail) == 2 * steps and tokens_of(tail) <= 0.16 * 8000


def test_the_tail_gives_way_where_the_new_window_would_be_nearly_full_at_once():
    snapshot = snapshot_of(Path().request(5_800).steps(8, 150))
    assert plan_rollover(snapshot, Trigger.PRESSURE).window.cut == snapshot.path[-2].seq


@pytest.mark.parametrize(
    "path",
    [Path(), Path().request(), Path().request().step(5000), Path().request().step(5).step(5000)],
    ids=["empty", "a request", "one step", "less than the anchor"],
)
def test_a_rollover_that_frees_nothing_gains_nothing(path):
    assert not plan_rollover(snapshot_of(path), Trigger.MANUAL).gains


def test_a_second_rollover_at_the_same_place_gains_nothing():
    snapshot = snapshot_of(Path().request().steps(9, 500))
    assert not plan_rollover(through(snapshot, plan_rollover(snapshot, Trigger.MANUAL)), Trigger.MANUAL).gains
