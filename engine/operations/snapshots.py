"""From the archive to the scene that a plan is made on."""

from collections.abc import Sequence
from itertools import takewhile

from engine.agents import agent_named
from engine.archive import traits, trees
from engine.archive.models import Session
from engine.archive.tree import Tree
from engine.context.cut import Snapshot
from engine.context.events import Event, Kind, Tag
from engine.wire.render import binds_thinking


def head_snapshot(session: Session) -> Snapshot:
    return trees.transact(session, snapshot_at_head)


def snapshot_at_head(tree: Tree) -> Snapshot:
    """The path is the agent's own as far as this process has seen it, since the agent may have pruned it."""
    head, placed = tree.session.head, tree.placed
    seen = placed.seq if placed else 0
    rest = list(takewhile(lambda event: event.seq != seen, tree.ancestry(head)))[::-1]
    leads_there = placed is not None and (rest[0].parent if rest else head) == seen
    return snapshot_at(tree, placed.path + rest if placed and leads_there else rest, head)


def snapshot_at(tree: Tree, path: Sequence[Event], seq: int) -> Snapshot:
    session, lineage = tree.session, tree.lineage(seq)
    window = tree.window_at(seq)
    while lineage and lineage[-1].tag is Tag.COMMAND and lineage[-1].seq > window.at:
        lineage.pop()  # an agent need not resend a command, so no window may hang on one
    if binds_thinking(session.model):  # a new window drops them, so they must not weigh on its plan
        path = [event for event in path if event.block.kind is not Kind.THOUGHT]
    return Snapshot(
        path=path,
        lineage=lineage,
        archive=tree.events,
        window=window,
        next_number=max(tree.windows) + 1,
        budget=traits.budget_of(session),
        prompt_tokens=session.system_tokens + session.tools_tokens,
        notes=tree.notes_on(lineage),
        tasks=agent_named(session.agent).tasks(lineage),
        history_tool=session.history_tool,
        notes_tool=session.notes_tool,
    )
