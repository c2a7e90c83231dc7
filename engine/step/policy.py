"""Before a request is sent: roll over, rescue or remind, as the meter asks."""

import logging
from functools import partial

from engine.archive import counters
from engine.context import reminders
from engine.context.budget import Band, Source
from engine.context.cut import plan_rollover
from engine.context.events import Block, Kind, Label, Role, Tag, Trigger
from engine.operations import rollover
from engine.step import injection, recovery
from engine.step.state import StepState

log = logging.getLogger(__name__)


def relieve(cursor: StepState) -> None:
    if recovery.is_hopeless(cursor):
        return
    options, session = cursor.budget.options, cursor.tree.session
    log.debug("Session %r: %d of %d tokens are used.", session.name, session.used_tokens, session.window_tokens)
    automatic = options.rollover.enabled and options.rollover.auto
    if automatic and (trigger := _trigger(cursor)):
        _roll_over(cursor, trigger)
    if _cannot_fit(cursor, cursor.used_tokens):
        recovery.preflight(cursor)
    if automatic:
        _remind(cursor)


def _trigger(cursor: StepState) -> Trigger | None:
    if Trigger.NEW_CONTEXT in cursor.rendering.total.topics:  # it stays there until a window opens
        return Trigger.NEW_CONTEXT
    return Trigger.PRESSURE if cursor.budget.band(cursor.used_tokens) is Band.FORCED else None


def _roll_over(cursor: StepState, trigger: Trigger) -> None:
    snapshot = cursor.snapshot()
    plan = plan_rollover(snapshot, trigger)
    if not _cannot_fit(cursor, snapshot.budget.scaled(plan.size)):  # or the ladder does it all in one window
        rollover.apply(cursor.tree, snapshot, plan)
        cursor.look()


def _cannot_fit(cursor: StepState, tokens: int) -> bool:
    budget, rescue = cursor.budget, cursor.budget.options.rescue
    return rescue.enabled and rescue.preflight and budget.source is not Source.ASSUMED and tokens > budget.window


def _remind(cursor: StepState) -> None:
    notes_tool = cursor.outfit.name_of(injection.NOTES)
    topic = reminders.due(cursor.budget, cursor.used_tokens, cursor.rendering.total.topics)
    prefilled = cursor.tip.block.role is Role.ASSISTANT
    if topic and notes_tool and not prefilled and cursor.used_tokens < cursor.budget.forced + _slack(cursor):
        text = reminders.wording(topic, cursor.budget, cursor.used_tokens, notes_tool)
        cursor.append(Block(Role.USER, Kind.TEXT, text), Label(Tag.REMINDER, topic))
        cursor.tree.on_save(partial(counters.add, {f"reminder:{topic}": 1}))
        cursor.look()


def _slack(cursor: StepState) -> int:
    """A reminder must never be what makes a request overflow."""
    return (cursor.budget.window - cursor.budget.forced) // 2
