"""What is due before an agent's next request: a rollover, or reminders. The gateway's step goes by the same rules."""

from collections.abc import Iterator, Sequence
from functools import partial

from django.conf import settings

from engine.archive import counters, plugin_state
from engine.archive.plugin_state import Duty, plugin_of
from engine.archive.tree import Tree
from engine.context import reminders, view
from engine.context.budget import Band, Budget
from engine.context.cut import plan_rollover, pressure_pays
from engine.context.events import Trigger, Window
from engine.operations import cold_cache, memory, meter, rollover
from engine.operations.snapshots import snapshot_at_head
from engine.plugins.messages import Step, Text

CHARS_PER_TOKEN = 4
CONTINUATION = "continuation"


def used_tokens(tree: Tree, call: Step) -> int:
    """Estimate the next request's size. The plugin's figures count where the archive is behind them."""
    session = tree.session
    if not session.reported_tokens and tree.windows[session.window_no].is_carried:
        return session.used_tokens  # the last reply may be one of the window before
    reported = call.used_tokens or session.reported_tokens
    return max(session.used_tokens, reported + (call.new_chars or 0) // CHARS_PER_TOKEN)


def trigger(tree: Tree, used: int = 0) -> Trigger | None:
    """Say why a window should open now, if one should. Without `used`, only for what a person asked."""
    session, options = tree.session, settings.OPTIONS
    if Duty.WINDOWS not in plugin_of(session).duties or rollover.barred(session, options):
        return None
    wish, budget = plugin_state.wish_of(session), meter.last_budget(session, options)
    if wish and wish.trigger is not Trigger.NEW_CONTEXT:
        return wish.trigger
    if used and not wish and cold_cache.is_due(session, options) and cold_cache.plan(session, snapshot_at_head(tree)):
        return Trigger.COLD_CACHE
    if not used or not options.rollover.auto or not (wish or budget.band(used) is Band.FORCED):
        return None
    snapshot, wanted = snapshot_at_head(tree), wish.trigger if wish else Trigger.PRESSURE
    plan = plan_rollover(snapshot, wanted)
    return wanted if plan.gains and (wish or pressure_pays(budget, used, _tail_share(tree))) else None


def _tail_share(tree: Tree) -> float:
    """Work out how much of the live window is neither the prompt nor the window's opening."""
    session = tree.session
    after = session.windows.filter(number=session.window_no).values_list("tokens_after", flat=True).first()
    opening = after or (session.system_tokens + session.tools_tokens) * session.scale
    return 1 - opening / (session.used_tokens or 1)


def texts(tree: Tree, budget: Budget, used: int) -> list[Text]:
    """List what the model has to be told now."""
    session, state = tree.session, plugin_of(tree.session)
    if Duty.REMINDERS not in state.duties:
        return []
    window = tree.windows[session.window_no]
    prefix = f"{window.number}:"
    told = {key.removeprefix(prefix) for key, seq in state.told.items() if key.startswith(prefix) and _holds(tree, seq)}
    due = [Text(id=prefix + topic, text=text) for topic, text in _due(tree, window, budget, used, told)]
    note_told(tree, [each.id for each in due if not each.text])  # which spares the window's later steps a query
    return [each for each in due if each.text]


def _due(tree: Tree, window: Window, budget: Budget, used: int, told: set[str]) -> Iterator[tuple[str, str]]:
    session, options = tree.session, budget.options.rollover
    if window.anchor and not window.cut and CONTINUATION not in told and not plugin_of(session).gateway:
        yield CONTINUATION, "\n".join([reminders.NOTICE_MARK, *view.briefing(window)])
    yield from memory.due(tree, window, budget, told, is_starting=True)
    topic = reminders.due(budget, used, told) if options.enabled and options.auto and session.notes_tool else None
    if topic and (topic != reminders.GRACE or plugin_of(session).has_opener):  # which promises a rollover
        yield topic, reminders.wording(topic, budget, used, session.notes_tool)


def note_told(tree: Tree, ids: Sequence[str]) -> None:
    """Record that the model was given these reminders. Those of an earlier window are forgotten."""
    session = tree.session
    prefix = f"{session.window_no}:"
    if not (given := [each for each in ids if each.startswith(prefix)]):
        return
    earlier = {key: seq for key, seq in plugin_of(session).told.items() if key.startswith(prefix)}
    plugin_state.update(session, told=earlier | dict.fromkeys(given, session.last_seq))
    topics = (each.removeprefix(prefix) for each in given if each not in earlier)
    counted = {f"reminder:{topic}": 1 for topic in topics if reminders.is_about_budget(topic)}
    tree.on_save(partial(counters.add, counted))


def _holds(tree: Tree, seq: int) -> bool:
    """Whether what the model was told after an event is still before it: the reply that followed was not rewound."""
    later = (tree.events[n] for n in range(seq + 1, tree.session.last_seq + 1) if n in tree.events)
    reply = next((event for event in later if event.is_reply), None)
    if reply is None:
        return True
    return next((each for each in tree.index.ancestry(tree.session.head) if each.seq <= reply.seq), None) is reply
