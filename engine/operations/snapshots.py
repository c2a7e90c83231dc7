"""From the archive to the snapshot that a plan is made on."""

from collections.abc import Sequence
from itertools import takewhile

from django.conf import settings

from engine.agents import agent_named
from engine.archive import mends, trees
from engine.archive.models import Session
from engine.archive.plugin_state import plugin_of
from engine.archive.traits import traits_of
from engine.archive.tree import Tree
from engine.context.budget import Budget, Cap, Source
from engine.context.continuation import inherited_by
from engine.context.events import Event, Kind, Tag
from engine.context.options import Options
from engine.context.sizes import budget_for
from engine.context.snapshot import Snapshot
from engine.context.traits import Traits
from engine.operations import memory


def budget_of(session: Session, traits: Traits, options: Options) -> Budget:
    """Work out a session's window, and the size that its bands go by."""
    budget, rollover = budget_for(session.model, traits, options, session.scale), options.rollover
    plugin = plugin_of(session)
    if plugin.window_tokens and budget.source in (Source.FAMILY, Source.ASSUMED):
        budget = Budget(plugin.window_tokens, Source.AGENT, options, session.scale).capped(
            budget.cap, budget.cap_source
        )
    # An agent's default is worth keeping under, but says nothing of a session that is only known from its log.
    by_default = agent_named(session.agent).compacts_at(budget.window) if session.door else 0
    compacts_at = rollover.compacts_at.get(session.agent, plugin.compacts_at or by_default)
    return budget.capped(session.budget_or(rollover.budget_tokens), Cap.BUDGET).capped(compacts_at, Cap.AGENT)


def session_budget(session: Session) -> Budget:
    """The same by all that is known of its model now."""
    return budget_of(session, traits_of(session), settings.OPTIONS)


def head_snapshot(session: Session) -> Snapshot:
    return trees.transact(session, snapshot_at_head)


def snapshot_at_head(tree: Tree) -> Snapshot:
    """Take a snapshot at the head. Its path is as the agent pruned it, as far as this process has seen it."""
    head, placed = tree.session.head, tree.cache.placed
    seen = placed.seq if placed else 0
    rest = list(takewhile(lambda event: event.seq != seen, tree.index.ancestry(head)))[::-1]
    rest = _as_last_sent(tree, rest)
    leads_there = placed is not None and (rest[0].parent if rest else head) == seen
    path = placed.path + rest if placed and leads_there else rest
    mended = mends.applied(tree, path, mends.in_force(tree.session, tree.session.model_key, traits_of(tree.session)))
    return snapshot_at(tree, mended, head, settings.OPTIONS)


def snapshot_at(tree: Tree, path: Sequence[Event], seq: int, options: Options) -> Snapshot:
    """Take a snapshot of a path that ends at the event `seq`."""
    session, lineage = tree.session, tree.index.lineage(seq)
    window, lineage = tree.index.window_at(seq), _as_last_sent(tree, lineage, path)
    while lineage and lineage[-1].tag is Tag.COMMAND and lineage[-1].seq > window.at:
        lineage.pop()  # an agent need not resend a command, so no window may hang on one
    traits = traits_of(session)
    if traits.binds_thinking:  # a new window drops them, so they must not weigh on its plan
        path = [event for event in path if event.block.kind is not Kind.THOUGHT]
    budget = budget_of(session, traits, options)
    return Snapshot(
        path=path,
        lineage=lineage,
        archive=tree.events,
        window=window,
        next_number=max(tree.windows) + 1,
        budget=budget,
        prompt_tokens=session.system_tokens + session.tools_tokens,
        notes=tree.index.notes_on(lineage),
        memory=memory.at_opening(tree, budget),
        tasks=agent_named(session.agent).tasks(lineage),
        wordings=agent_named(session.agent).wordings,
        is_subagent=bool(session.parent_name),
        inherited=inherited_by(window, tree.windows),
        history_tool=session.history_tool,
        notes_tool=session.notes_tool,
    )


def _as_last_sent(tree: Tree, events: list[Event], path: Sequence[Event] = ()) -> list[Event]:
    """Put the agent's present wording in place of each message that it has rewritten (law 5)."""
    if not (rewritten := tree.index.rewritten):
        return events
    versions = rewritten | {event.seq: event for event in path if event.seq in rewritten}
    return [versions.get(event.seq, event) for event in events]
