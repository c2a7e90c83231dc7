"""An agent's own compaction. Its request for a summary is answered with the anchor, at no model call."""

from collections.abc import Sequence
from functools import partial
from itertools import takewhile

from msgspec.structs import replace

from engine.agents.detect import closing_texts
from engine.archive.heads import newest_call
from engine.archive.placement import place, shares_an_event
from engine.archive.tree import Tree
from engine.context.budget import Usage
from engine.context.cut import plan_rollover
from engine.context.events import Kind, Trigger
from engine.context.message import Message
from engine.context.tokens import count
from engine.context.user_messages import last_said, rewound_to
from engine.operations import receipts, rescue
from engine.operations.snapshots import snapshot_at_head
from engine.operations.windows import open_window
from engine.step.incoming import Incoming, LocalReply, Passthrough
from engine.step.outgoing import whole_history
from engine.step.state import place_request


def compact(incoming: Incoming, tree: Tree, messages: Sequence[Message]) -> LocalReply | Passthrough:
    """Open a window and answer with its anchor. Where rollover is off, let the agent's request through."""
    _archive(incoming, tree, messages)
    if not incoming.options.rollover.enabled or not tree.session.head:
        return Passthrough(whole_history(incoming.model_key, incoming.request), partial(_watch_for_refusal, incoming))
    snapshot = snapshot_at_head(tree)
    window = snapshot.window
    focus = next(filter(None, map(incoming.agent.focus, closing_texts(incoming.request))), "")
    if focus or not (window.is_final and window.at == snapshot.at):  # or else it is asking again
        at, trigger = tree.cache.rollover_asked or (0, Trigger.COMPACTION)
        # Placement puts a tail back only in mid-turn. The agent itself keeps a request that is still open.
        in_mid_turn = bool(snapshot.lineage) and snapshot.lineage[-1].block.kind is Kind.RESULT
        trigger = trigger if at == snapshot.at else Trigger.COMPACTION
        plan = plan_rollover(replace(snapshot, focus=focus), trigger, None if in_mid_turn else 0)
        plan = replace(plan, window=replace(plan.window, held=True))
        open_window(tree, snapshot, plan, receipts.opened(snapshot, plan, preview=False))
        window = plan.window
    return LocalReply(incoming.agent.summary(window.anchor), Usage(tree.session.used_tokens, count(window.anchor)))


def _archive(incoming: Incoming, tree: Tree, messages: Sequence[Message]) -> None:
    session = tree.session
    if not any(message.is_reply for message in messages) and not shares_an_event(tree, messages):
        # The history came as one text. It may end in results that no request has brought yet.
        for block in messages[-1].blocks if session.head else ():
            tree.add_aside(session.head, block)
        tree.save()
        return
    # Only a new session is measured by this request, which may lack the tools and the newest steps.
    head, agent = session.head, incoming.agent
    if head:
        path = place(tree, messages, agent, incoming.options, agent.uncut(incoming.request)).path
    else:
        state = place_request(incoming, tree, messages)
        state.update_meter(state.render())
        path = state.path
    end = last_said(path)
    later = list(takewhile(lambda event: event.seq != end, tree.index.ancestry(head)))[::-1]
    if not head or (later and later[0].parent != end):
        session.move_head(end, call=newest_call(messages))
    elif agent.summarises_all and (place_of_rewind := rewound_to(tree.events[end], later)):
        session.move_head(place_of_rewind, call=newest_call(messages))
    tree.save()


def _watch_for_refusal(incoming: Incoming, status: int, body: bytes) -> None:
    rescue.note_blocked_compaction(incoming.route, body.decode(errors="replace"), incoming.options.rescue)
