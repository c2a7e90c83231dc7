"""What happens before a request is sent: a rollover, a rescue or a reminder, as the meter asks."""

import logging
from functools import partial

from engine.archive import counters, plugin_state
from engine.archive.plugin_state import Duty
from engine.context import reminders
from engine.context.budget import Band, Budget
from engine.context.cut import plan_rollover, pressure_pays
from engine.context.events import Block, Kind, Label, Role, Tag, Trigger, Window
from engine.context.tokens import count, tokens_of
from engine.operations import cold_cache, memory, rollover
from engine.operations.continuation import continue_new_session
from engine.step.recovery import overflow
from engine.step.state import StepState, View
from engine.tools import specs
from engine.wire.arranging import takes_reminder

log = logging.getLogger(__name__)


def before_send(state: StepState) -> View:
    """Roll over, rescue and remind where each is due, and return the view that results."""
    if state.incoming.continues:
        continue_new_session(state.tree, state.snapshot, state.incoming.continues)
    if lost := state.left_behind:
        state.left_behind = None
        rollover.open_again(state.tree, state.snapshot(), lost)
    view = state.render()
    if state.adjustments.window:
        return view
    if state.adjustments.as_it_came or overflow.is_hopeless(state, view):
        return view
    log.debug("Session %r: %d of %d tokens are used.", state.tree.session.name, view.used_tokens, view.budget.size)
    options = state.incoming.options.rollover
    automatic = options.enabled and options.auto
    if not state.leaves_to_plugin(Duty.WINDOWS):
        if automatic and (trigger := _trigger(state, view)):
            view = _roll_over(state, trigger)
        elif cold_cache.is_due(state.tree.session, state.incoming.options):
            view = _roll_over_if_large(state)
        if _cannot_fit(view.budget, view.used_tokens):
            view = overflow.preflight(state, view)
    if state.leaves_to_plugin(Duty.REMINDERS) or not takes_reminder(state.incoming.request.protocol, state.path):
        return view
    view = _tell_of_memory(state, view)
    return _remind(state, view) if automatic and not state.traits.refuses_reminders else view


def leaves_rollover_to_agent(state: StepState) -> bool:
    """Whether a rollover is due that the agent can be made to ask for, so that it knows of it. That is tried once."""
    incoming, tree, at = state.incoming, state.tree, state.last_event.seq
    if not (
        incoming.caller.can_be_stalled and incoming.request.streams and (incoming.is_launched or tree.session.plugin)
    ):
        return False
    options, asked = incoming.options.rollover, tree.cache.rollover_asked
    if not (options.enabled and options.auto) or state.adjustments.as_it_came or (asked and asked[0] == at):
        return False
    if not (trigger := _trigger(state, state.render())):
        return False
    snapshot = state.snapshot()
    plan = plan_rollover(snapshot, trigger)
    if not plan.gains or _cannot_fit(snapshot.budget, snapshot.budget.scaled(plan.size)):
        return False
    tree.cache.rollover_asked = at, trigger
    return True


def _trigger(state: StepState, view: View) -> Trigger | None:
    if wish := plugin_state.wish_of(state.tree.session):  # as by a tool that a plugin offers
        return wish.trigger
    if Trigger.NEW_CONTEXT in view.rendering.total.topics:
        return Trigger.NEW_CONTEXT
    budget = view.budget
    if budget.band(view.used_tokens) is not Band.FORCED:
        return None
    tail_ratio = tokens_of(view.rendering.path[view.rendering.start :]) / (view.own_tokens or 1)
    return Trigger.PRESSURE if pressure_pays(budget, view.used_tokens, tail_ratio) else None


def _roll_over(state: StepState, trigger: Trigger) -> View:
    snapshot = state.snapshot()
    plan = plan_rollover(snapshot, trigger)
    if not _cannot_fit(snapshot.budget, snapshot.budget.scaled(plan.size)):  # or the ladder does it all in one window
        rollover.apply(state.tree, snapshot, plan)
    return state.render()


def _roll_over_if_large(state: StepState) -> View:
    snapshot = state.snapshot()
    if plan := cold_cache.plan(state.tree.session, snapshot):
        rollover.apply(state.tree, snapshot, plan)
    return state.render()


def _cannot_fit(budget: Budget, tokens: int) -> bool:
    rescue = budget.options.rescue
    return rescue.enabled and rescue.preflight and not budget.source.is_guess and tokens > budget.window


def _tell_of_memory(state: StepState, view: View) -> View:
    """Append what the window lacks of pins and notes. It must never cause an overflow, and the next window has room."""
    told, is_starting = view.rendering.total.topics, _is_starting(state, view.window)
    for topic, text in memory.due(state.tree, view.window, view.budget, told, is_starting=is_starting):
        if text and view.used_tokens + view.budget.scaled(count(text)) < view.budget.window:
            state.append(Block(Role.USER, Kind.TEXT, text), Label(Tag.REMINDER, topic))
            view = state.render()
    return view


def _is_starting(state: StepState, window: Window) -> bool:
    """Whether this is the first request in a window, and no retry, which must go as it went before."""
    if not (new := state.tree.unsaved_events):
        return False
    said = (event for event in reversed(state.path) if event.block.role is Role.ASSISTANT)
    reply = next((event for event in said if event.tag is not Tag.COMMAND), None)
    return reply is None or reply.seq <= window.at or new == len(state.tree.events)


def _remind(state: StepState, view: View) -> View:
    budget, notes_tool = view.budget, view.injected.name_of(specs.NOTES)
    topic = reminders.due(budget, view.used_tokens, view.rendering.total.topics)
    is_retry = not state.tree.unsaved_events  # it must go as it went before, or the provider's cache misses
    has_room = view.used_tokens < (budget.forced + budget.window) // 2  # a reminder must never cause an overflow
    if not topic or not notes_tool or is_retry or not has_room:
        return view
    text = reminders.wording(topic, budget, view.used_tokens, notes_tool)
    state.append(Block(Role.USER, Kind.TEXT, text), Label(Tag.REMINDER, topic))
    state.tree.on_save(partial(counters.add, {f"reminder:{topic}": 1}))
    return state.render()
