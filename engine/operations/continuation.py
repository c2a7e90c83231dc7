"""Going on from another session of the project: its anchor opens this one's window, with no model call."""

from collections.abc import Callable

from django.conf import settings
from django.utils.translation import gettext as _

from engine.archive.models import Session
from engine.archive.projects import sessions_in
from engine.archive.sessions import UnknownSessionError, by_start
from engine.archive.tree import Tree
from engine.context.continuation import inherited_anchor
from engine.context.cut import Plan
from engine.context.events import Trigger, Window
from engine.context.snapshot import Snapshot
from engine.context.tokens import count
from engine.operations import receipts
from engine.operations.outcome import Outcome
from engine.operations.rollover import note_declined
from engine.operations.snapshots import snapshot_at_head
from engine.operations.windows import open_window

MAX_CANDIDATES = 10  # of the project's latest sessions, which may hold nothing but typed commands


def continue_new_session(tree: Tree, snapshot: Callable[[], Snapshot], start: str) -> None:
    """Go on from the session that `turnleaf run --from` names. Sub-agents and resumed sessions get the flag too."""
    session = tree.session
    if session.continued_from or session.parent_name or tree.index.last_reply(session.head):
        return
    if not (outcome := continue_at(tree, snapshot(), start)).ok:
        note_declined(tree, outcome.receipt)


def continue_at(tree: Tree, snapshot: Snapshot, start: str) -> Outcome:
    """Go on from the session whose id starts so, or without `start` from the project's latest."""
    session, live = tree.session, snapshot.window
    try:
        source, theirs = _source(session, start.strip())
    except UnknownSessionError as problem:
        return _refused(live, str(problem))
    if live.at and (live.cut or live.pointers or live.excerpts or live.anchor):
        return _refused(live, _("This session has already left its first window. Start a new one, and type it there."))
    pins = list(dict.fromkeys([*session.pins, *source.pins]))
    anchor = inherited_anchor(theirs, snapshot, source.name, pins)
    # It lies at the root, so that it outlasts a retry or a rewind. Only after an undo must it lie further on.
    window = Window(snapshot.next_number, live.at, anchor=anchor.text, trigger=Trigger.MANUAL, previous=live.number)
    plan = Plan(window, snapshot.size(window), anchor_tokens=count(anchor.text), redactions=anchor.redactions)
    facts = (source.name, source.agent, f"{source.updated:%Y-%m-%d}", receipts.events(len(theirs.lineage)))
    receipt = receipts.success(
        _("Going on from “%s”") % (source.title or source.name)[:60],
        " · ".join(filter(None, facts)),
        _("The model is briefed with your next message, and can look up the rest. /turnleaf undo takes it back."),
    )
    before = session.continued_from, session.pins
    session.continue_from(source.name, pins)
    try:
        open_window(tree, snapshot, plan, receipt)
    except BaseException:
        session.continue_from(*before)
        raise
    return Outcome(True, receipt, window.number, window.anchor)


def _source(session: Session, start: str) -> tuple[Session, Snapshot]:
    """Find the session to go on from, among those that recall may reach, and take a snapshot at its head."""
    if not settings.OPTIONS.memory.projects:
        raise UnknownSessionError(_("No session can reach another, since config.toml has memory.projects = false."))
    if not session.project:
        raise UnknownSessionError(_("This session is in no project. Start the agent in the project's folder."))
    others = sessions_in(session.user_id, session.project).exclude(pk=session.pk)
    latest = others.filter(parent_name="", head__gt=0).order_by("-updated")[:MAX_CANDIDATES]
    for source in [by_start(others, start)] if start else latest:
        tree = Tree(source)  # a tree of our own, never saved, so that no two sessions wait for each other's lock
        tree.refresh()
        if _has_begun(snapshot := snapshot_at_head(tree)):
            return tree.session, snapshot
    if start:
        raise UnknownSessionError(_("The model has not answered in that session yet, so it has nothing to hand over."))
    raise UnknownSessionError(
        _("%s has no other session yet. `turnleaf import` brings in older ones.") % session.project
    )


def _has_begun(snapshot: Snapshot) -> bool:
    """Whether the model has said anything on the way to a place."""
    return any(event.is_reply for event in snapshot.lineage)


def _refused(live: Window, reason: str) -> Outcome:
    return Outcome(False, receipts.failure(_("Nothing handed over"), reason), live.number)
