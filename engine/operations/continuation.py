"""Going on from another session of the project: its anchor opens this one's window, with no model call."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from itertools import islice

from django.conf import settings
from django.utils.translation import gettext as _
from msgspec.structs import replace

from engine.archive.crossing import Access, Reader
from engine.archive.models import Session
from engine.archive.notes import Notebook
from engine.archive.projects import sessions_in
from engine.archive.sessions import UnknownSessionError, by_start
from engine.archive.tree import Tree
from engine.context.continuation import inherited_anchor
from engine.context.cut import Plan
from engine.context.events import Trigger, Window
from engine.context.notes import PINS
from engine.context.snapshot import Snapshot
from engine.context.tokens import count
from engine.operations import memory, pins, receipts
from engine.operations.outcome import Outcome
from engine.operations.rollover import note_declined
from engine.operations.snapshots import snapshot_at_head
from engine.operations.windows import open_window

MAX_CANDIDATES = 10  # of the project's latest sessions, which may hold nothing but typed commands
LISTED_CANDIDATES = 5


def continue_new_session(tree: Tree, snapshot: Callable[[], Snapshot], start: str) -> None:
    """Go on from the session that `turnleaf run --from` names. Sub-agents and resumed sessions get the flag too."""
    session = tree.session
    if len(tree.windows) > 1 or session.parent_name or tree.index.last_reply(session.head):
        return
    if not (outcome := continue_at(tree, snapshot(), start)).ok:
        note_declined(tree, outcome.receipt)


def continue_at(tree: Tree, snapshot: Snapshot, start: str) -> Outcome:
    """Go on from the session whose id starts so, or without `start` from the latest in this worktree."""
    session, live = tree.session, snapshot.window
    if live.at and (live.cut or live.pointers or live.excerpts or live.anchor):
        return _refused(live, _("This session has already left its first window. Start a new one, and type it there."))
    try:
        source = _source(session, start.strip())
    except UnknownSessionError as problem:
        return _refused(live, str(problem))
    theirs, described = snapshot_at_head(source), source.session
    anchor = inherited_anchor(theirs, snapshot, described.name)
    receipt = receipts.success(
        _("Going on from “%s”") % str(described)[:60],
        f"{_facts(described)} · {receipts.events(len(theirs.lineage))}",
        _("The model is briefed with your next message, and can look up the rest. /turnleaf undo takes it back."),
    )
    with going_on_from(tree, source):
        shape = Window(anchor=anchor.text)
        window = replace(snapshot, memory=memory.at_opening(tree, snapshot.budget)).successor(shape, Trigger.MANUAL)
        # It lies at the root, so that it outlasts a retry or a rewind. Only after an undo must it lie further on.
        window = replace(window, at=live.at)
        plan = Plan(window, snapshot.size(window), anchor_tokens=count(anchor.text), redactions=anchor.redactions)
        open_window(tree, snapshot, plan, receipt)
    return Outcome(True, receipt, window.number, window.anchor)


@contextmanager
def going_on_from(tree: Tree, source: Tree | None) -> Iterator[None]:
    """Give a session another's pins and archive, in place of any that it was handed before, unless the block fails."""
    book, session, before = Notebook(tree), tree.session, tree.session.continued_from
    handed = _handed_pins(book, before) if before else set()
    own = [pin for pin in book.pins if pin not in handed]
    name, theirs = (source.session.name, Notebook(source).pins) if source else ("", ())
    try:
        with tree.all_or_nothing():
            if handed:
                book.add(pins.version_with(own))
            if theirs:
                book.add(pins.version_with(list(dict.fromkeys([*own, *theirs])), origin=name))
            session.continue_from(name)
            yield
    except BaseException:
        session.continue_from(before)
        raise


def _handed_pins(book: Notebook, source: str) -> set[str]:
    """Find the pins that came with the last hand-over from a session."""
    history = book.history(PINS)
    index = max((i for i, version in enumerate(history.versions) if version.origin == source), default=-1)
    return set(history.user_lines(index)) - set(history.user_lines(index - 1)) if index >= 0 else set()


def _source(session: Session, start: str) -> Tree:
    """Find the session to go on from. Only one of this worktree, and in recall's reach, is taken without its id."""
    if not settings.OPTIONS.memory.projects:
        raise UnknownSessionError(_("No session can reach another, since config.toml has memory.projects = false."))
    if not session.project:
        raise UnknownSessionError(_("This session is in no project. Start the agent in the project's folder."))
    others = sessions_in(session.user_id, session.project).exclude(pk=session.pk)
    if start:
        if tree := next(_begun([by_start(others, start)]), None):
            return tree
        raise UnknownSessionError(_("The model has not answered in that session yet, so it has nothing to hand over."))
    latest = others.filter(parent_name="", head__gt=0).order_by("-updated")
    tree = next(_begun(latest.filter(folder=session.folder)[:MAX_CANDIDATES]), None)
    if tree and Reader(session).access(tree.session.providers) is not Access.NONE:
        return tree
    if not (candidates := [each.session for each in islice(_begun(latest[:MAX_CANDIDATES]), LISTED_CANDIDATES)]):
        problem = _("%s has no other session yet. `turnleaf import` brings in older ones.") % session.project
        raise UnknownSessionError(problem)
    problem = (
        _("The latest session here ran on a local model, and would go to this session's provider.")
        if tree
        else _("This folder has no other session, but the project has.")
    )
    listed = (f"{_facts(each)} · {str(each)[:60]}" for each in candidates)
    raise UnknownSessionError("\n".join([problem, _("Name one: /turnleaf continue ID"), *listed]))


def _begun(sessions: Iterable[Session]) -> Iterator[Tree]:
    """Read the sessions in which the model has answered."""
    for session in sessions:
        tree = Tree(session)  # a tree of our own, never saved, so that no two sessions wait for each other's lock
        tree.refresh()
        if any(event.is_reply for event in tree.index.ancestry(tree.session.head)):
            yield tree


def _facts(session: Session) -> str:
    place = session.folder or session.project
    return " · ".join(filter(None, (session.name, session.agent, f"{session.updated:%Y-%m-%d}", place, session.branch)))


def _refused(live: Window, reason: str) -> Outcome:
    return Outcome(False, receipts.failure(_("Nothing handed over"), reason), live.number)
