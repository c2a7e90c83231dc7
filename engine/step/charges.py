"""Putting each upstream call on its session's bill, whatever came of it."""

import time
from contextlib import suppress

from engine.archive import sessions
from engine.archive.models import UsageRecord
from engine.archive.tree import Tree
from engine.context.budget import Usage
from engine.context.events import Tag
from engine.operations import billing
from engine.step.incoming import Incoming, Passthrough
from engine.step.state import StepState, View
from engine.step.titles import reply_in
from engine.wire.splice import NOT_UNDERSTOOD

CHATGPT = "//chatgpt.com/"  # where a ChatGPT plan is served


def charge_step(
    state: StepState, sent: View, usage: Usage | None, seq: int, *, aside: bool, ours: bool = False
) -> None:
    """Charge a step's call, whose request ended at `seq`. `ours` is whether its reply only calls Turnleaf's tools."""
    incoming, prompt = state.incoming, sent.injected.prompt
    record = _record(incoming, state.tree, seq, sent.window.number, aside=aside)
    record.estimated = sent.used_tokens
    if not aside:
        record.system_hash, record.tools_hash = prompt.system_hash, prompt.tools_hash
    whole = 0 if ours else None
    if usage and not ours and sent.window.number > 1:
        # Without Turnleaf, the agent would have had to compact at the model's limit.
        whole = max(
            usage.input, min(sent.budget.window, usage.input + sent.budget.scaled(_tokens_left_out(state, sent)))
        )
    _charge(incoming, state.tree, record, usage, whole)


def charged(incoming: Incoming, tree: Tree, passthrough: Passthrough) -> Passthrough:
    """Have a call that passes through charged to a session, once its response is over."""

    def afterwards(status: int, body: bytes) -> None:
        if passthrough.afterwards:
            passthrough.afterwards(status, body)
        usage = None
        with suppress(*NOT_UNDERSTOOD):
            usage = reply_in(incoming.request.protocol, body).usage
        if status == 200 and (usage or not incoming.counts_tokens):  # `/responses/compact` is sent as a count is
            tree.transact(lambda tree: _charge_passed(incoming, tree, usage))

    return Passthrough(passthrough.body, afterwards)


def _charge_passed(incoming: Incoming, tree: Tree, usage: Usage | None) -> None:
    record = _record(incoming, tree, tree.session.head, tree.session.window_no, aside=True)
    _charge(incoming, tree, record, usage)
    tree.save()


def _charge(incoming: Incoming, tree: Tree, record: UsageRecord, usage: Usage | None, whole: int | None = None) -> None:
    tree.session.set_subscription(incoming.caller.subscribed or CHATGPT in billing.url_of(incoming.upstream))
    billing.charge(tree, record, usage, incoming.upstream, incoming.options, whole=whole)


def _record(incoming: Incoming, tree: Tree, seq: int, window: int, *, aside: bool) -> UsageRecord:
    model = sessions.stored_model(incoming.request.model)
    return UsageRecord(
        session_id=tree.session.pk, seq=seq, window=window, estimated=0, time=time.time(), model=model, aside=aside
    )


def _tokens_left_out(state: StepState, sent: View) -> int:
    """Count by how much the agent's history is larger than the window. That is done once for each window."""
    known, rendering = state.tree.cache.tokens_left_out, sent.rendering
    if sent.window.number not in known:
        history = sum(event.tokens for event in rendering.path if not event.is_ours and event.tag is not Tag.COMMAND)
        shown = rendering.total.message_tokens + rendering.total.result_tokens
        known[sent.window.number] = max(0, history - shown)
    return known[sent.window.number]
