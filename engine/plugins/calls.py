"""A plugin's calls. Each but `hello` first takes in the log's new slice, and ends with how the session stands."""

import time
from collections.abc import Callable
from functools import partial
from importlib.metadata import version

from django.conf import settings
from django.utils.translation import gettext as _

from engine.archive import crossing, plugin_state, projects, sessions, trees
from engine.archive.models import Session
from engine.archive.plugin_state import Duty, Wish, plugin_of
from engine.archive.tree import Tree
from engine.context.commands import parse_command
from engine.context.events import Trigger, Window
from engine.operations import commands, meter, reports
from engine.operations.continuation import continue_new_session
from engine.operations.snapshots import session_budget, snapshot_at_head
from engine.plugins import compaction, due, presence
from engine.plugins import messages as wire
from engine.plugins.logs import FollowedLog, followed
from engine.plugins.messages import Answer, Envelope
from engine.tools import specs
from engine.tools.base import ToolContext
from engine.tools.calls import run_tool
from engine.wire.codec import dumps_text

HEARD_SECONDS = 60  # how exactly the time of a plugin's last call is kept
MAX_SHOWN = 4 * reports.MAX_NOTICES

Work = Callable[[Tree, Answer], None]  # does a call's own part, and fills in its keys of the answer


def hello(user_id: int, call: wire.Hello) -> wire.Welcome:
    """Note that a plugin has loaded, and tell it what to offer the model and the person."""
    presence.note(user_id, call.agent, agent_version=call.agent_version, plugin_version=call.plugin_version)
    opens = call.gateway or Duty.WINDOWS in call.owns
    offered = [each for each in specs.offered(settings.OPTIONS) if opens or each not in specs.OPENING_WINDOWS]
    notes, history = call.tool_name(specs.NOTES.name), call.tool_name(specs.HISTORY.name)
    return wire.Welcome(
        version=version("turnleaf"),
        briefing=specs.BRIEFING.format(notes=notes, history=history) if offered and notes else "",
        tools=[
            wire.Tool(
                name=tool.name,
                description=tool.description,
                input_schema=tool.parameters,
                read_only=tool in specs.READ_ONLY,
            )
            for tool in offered
        ],
        commands=[wire.CommandSpec.model_validate(each) for each in commands.offered(settings.OPTIONS)],
    )


def sync(user_id: int, call: wire.Sync, origin: str) -> Answer:
    """Archive what is new. A poll with nothing new starts no session, and writes nothing."""

    def work(tree: Tree, answer: Answer) -> None:
        if call.button:
            reason = reports.state_of(tree.session).reason
            answer.button = wire.Button(enabled=not reason, label=_("New window"), reason=reason)

    answer = _in_session(user_id, call, origin, work, starts=False)
    if call.button and not (answer.button or answer.behind):
        answer.button = wire.Button(enabled=False, label=_("New window"), reason=_("There is nothing to archive yet."))
    return answer


def step(user_id: int, call: wire.Step, origin: str) -> Answer:
    """Say what is due before the agent's next request."""

    def work(tree: Tree, answer: Answer) -> None:
        if call.continues:
            continue_new_session(tree, partial(snapshot_at_head, tree), call.continues)
        used = due.used_tokens(tree, call)
        answer.rollover = due.trigger(tree, used)
        if not answer.rollover:
            answer.reminders = due.texts(tree, meter.last_budget(tree.session, settings.OPTIONS), used)

    return _in_session(user_id, call, origin, work)


def compact(user_id: int, call: wire.Compact, origin: str) -> Answer:
    """Answer the agent's compaction."""

    def work(tree: Tree, answer: Answer) -> None:
        decision = compaction.decide(tree, call)
        answer.action, answer.receipt, answer.window = decision.action, decision.receipt, _opening(decision.window)
        if decision.window:  # its receipt is the notice
            _note_shown(tree.session, [reports.window_notice_id(decision.window.number)])

    return _in_session(user_id, call, origin, work)


def tool(user_id: int, call: wire.ToolCall, origin: str) -> Answer:
    """Run one of the model's tools."""

    def work(tree: Tree, answer: Answer) -> None:
        session = tree.session
        if call.name not in (offered := [each.name for each in specs.offered(settings.OPTIONS)]):
            answer.text = f"Error: Turnleaf has no such tool. It offers: {', '.join(offered) or 'none'}."
            return
        budget, snapshot = meter.last_budget(session, settings.OPTIONS), partial(snapshot_at_head, tree)
        context = ToolContext(tree, session.head, session.window_no, budget, session.used_tokens, snapshot, tree.save)
        answer.text = run_tool(context, call.name, dumps_text(call.arguments or {}))
        if call.name == specs.NEW_CONTEXT.name and not plugin_state.wish_of(session):
            plugin_state.update(session, wish=Wish(session.window_no, Trigger.NEW_CONTEXT))
            answer.rollover = due.trigger(tree, session.used_tokens)

    return _in_session(user_id, call, origin, work)


def command(user_id: int, call: wire.TypedCommand, origin: str) -> Answer:
    """Run what the person typed, if it is one of Turnleaf's commands."""
    typed = parse_command(call.text, settings.OPTIONS)

    def work(tree: Tree, answer: Answer) -> None:
        if typed:
            outcome = commands.run_at(tree, snapshot_at_head(tree), typed, origin)
            answer.ok, answer.receipt = outcome.ok, outcome.receipt

    return _in_session(user_id, call, origin, work, starts=bool(typed))


def _in_session(user_id: int, call: Envelope, origin: str, work: Work, *, starts: bool = True) -> Answer:
    """Read a call's slice of the log, and do its work in its session. Without `starts`, only new rows make one."""
    with followed(user_id, call) as log:
        if call.log and not log.read(call.log):
            return Answer(cursor=log.cursor, behind=True)
        if not (call.log and call.log.more):
            for _attempt in range(2):
                if not (tree := _tree_for(user_id, call, log, starts=starts)):
                    break
                try:
                    return tree.transact(partial(_answer, call, log, origin, work))
                except Session.DoesNotExist:  # it was forgotten
                    trees.drop(tree.session)
        return Answer(cursor=log.cursor, line=reports.terminal_line(None))


def _tree_for(user_id: int, call: Envelope, log: FollowedLog, *, starts: bool) -> Tree | None:
    """Find a call's session, or start it. One that was forgotten comes back only if it goes on, as at the gateway."""
    if tree := sessions.existing(user_id, call.session):
        return tree
    has_news = log.transcript.entries and not sessions.was_forgotten(user_id, call.session)
    return sessions.named(user_id, call.session) if starts or has_news else None


def _answer(call: Envelope, log: FollowedLog, origin: str, work: Work, tree: Tree) -> Answer:
    answer, session = Answer(cursor=log.cursor), tree.session
    _describe(tree, call)
    due.note_told(tree, call.seen)
    _note_shown(session, [each for each in call.seen if not each[:1].isdigit()])
    if not call.gateway:
        log.archive(tree, whole=call.whole)
    if not (call.gateway and session.upstream):  # else the gateway keeps the meter
        session.set_model(session.upstream, sessions.stored_model(call.model or "") or session.model)
        crossing.note_provider(session, call.provider or "")
        meter.update_totals(session, session_budget(session))
    tree.save(touch=False)  # first, since reports read the tables
    work(tree, answer)
    tree.save(touch=False)

    shown = plugin_of(session).shown
    answer.line, answer.url = reports.terminal_line(session), reports.page_of(session, origin)
    answer.band, answer.window_no = session.band, session.window_no
    answer.notices = [wire.Text.model_validate(each) for each in reports.notices(session) if each.id not in shown]
    answer.rollover = answer.rollover or due.trigger(tree)
    if call.splices and not answer.window:
        answer.window = _opening(_spliced(tree))
    return answer


def _describe(tree: Tree, call: Envelope) -> None:
    """Record what the plugin says of its session and of itself."""
    session, state, now = tree.session, plugin_of(tree.session), time.time()
    if not state.heard:  # what happened before the plugin came is no news
        _note_shown(session, [notice.id for notice in reports.notices(session)])
    if now - state.heard > HEARD_SECONDS:
        plugin_state.update(session, heard=now)
        tree.on_save(partial(presence.note, session.user_id, call.agent))
    plugin_state.update(
        session,
        duties=tuple(call.owns),
        gateway=call.gateway,
        splices=call.splices,
        window_tokens=call.window_tokens or state.window_tokens,
        compacts_at=call.compacts_at or state.compacts_at,
    )
    session.set_origin(agent=call.agent, parent=sessions.stored_name(call.parent or ""))
    session.take_header_budget(call.budget)
    if Duty.TOOLS in call.owns or not call.gateway:
        has_tools = Duty.TOOLS in call.owns and bool(specs.offered(settings.OPTIONS))
        session.set_tool_names(*(call.tool_name(spec.name) * has_tools for spec in (specs.HISTORY, specs.NOTES)))
    if not session.last_seq or now - state.heard > HEARD_SECONDS:
        projects.assign(session, call.folder or "", project=call.project or "")


def _note_shown(session: Session, ids: list[str]) -> None:
    if ids:
        plugin_state.update(session, shown=tuple(dict.fromkeys([*plugin_of(session).shown, *ids]))[-MAX_SHOWN:])


def _spliced(tree: Tree) -> Window | None:
    """Find the window that a plugin has to apply. One of the gateway's rescues may lie on top of it."""
    window = tree.windows.get(tree.session.window_no)
    while window and not window.by_plugin and window.trigger is Trigger.OVERFLOW:
        window = tree.windows.get(window.previous)
    return window


def _opening(window: Window | None) -> wire.Opening | None:
    if not (window and (tail := window.tail)):
        return None
    return wire.Opening(number=window.number, text=window.anchor, keep=tail.keep, call_id=tail.call_id, mark=tail.mark)
