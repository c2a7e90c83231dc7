"""Finding a managed request's session, and deciding what becomes of the request."""

from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from weakref import WeakValueDictionary

from msgspec.structs import replace

from engine.agents import identify
from engine.agents.agent import Headers, Purpose
from engine.archive import incidents, sessions, trees
from engine.archive.models import Session
from engine.archive.placement import shares_an_event
from engine.archive.tree import Tree
from engine.context.identity import hashed
from engine.context.message import Message
from engine.operations.probe import Measurements
from engine.step import commands, compaction, titles
from engine.step.incoming import Incoming, LocalReply, Passthrough
from engine.step.state import StepState
from engine.step.step import Step
from engine.wire.edits import without_bound_thinking
from engine.wire.history import History, read_history
from engine.wire.prompt import prompt_of
from engine.wire.request import Request

_histories: WeakValueDictionary[tuple[int, str | int], History] = WeakValueDictionary()  # their trees keep them


def take(
    user_id: int, upstream: str, headers: Headers, request: Request, *, counting: bool
) -> Step | LocalReply | Passthrough:
    """If Turnleaf's own work fails, the request goes as it came, less any bound thinking (law 7)."""
    try:
        agent, caller = identify(headers, request)
        caller = replace(caller, purpose=Purpose.SIDE) if counting else caller
        outcome = _take(Incoming(user_id, upstream, request, agent, caller))
    except Exception as error:
        Measurements.note(ok=False)
        incidents.fault("Placing a request", error)
        with suppress(Exception):
            return Passthrough(request.body(without_bound_thinking(request)))
        return Passthrough(request.body())
    Measurements.note(ok=True)
    # A request to count tokens is about the live window, and its answer is no reply.
    return Passthrough(outcome.body) if counting and isinstance(outcome, Step) else outcome


def _take(incoming: Incoming) -> Step | LocalReply | Passthrough:
    request = incoming.request
    if request.keeps_history_upstream:
        _mark_unmanaged(incoming)
    # Our tools could not be hidden among several choices, nor offered beside the functions of Chat's old spelling.
    unfit = request.get("n") not in (None, 1) or request.get("functions")
    if request.keeps_history_upstream or unfit or not request.messages:
        return Passthrough(request.body())
    key = incoming.user_id, incoming.caller.session or hashed(bytes(request.messages[0]))
    history = read_history(request.protocol, request.messages, _histories.get(key))
    messages = history.messages
    for last_try in (False, True):
        if (tree := _tree(incoming, messages)) is None:
            break
        if tree.history is None or len(history.messages) > 1:  # a title request must not displace the conversation
            tree.history = _histories[key] = history
        try:
            return tree.transact(partial(_decide, incoming, messages))
        except Session.DoesNotExist:  # it was forgotten, and begins anew
            trees.drop(tree.session)
            if last_try:
                raise
    return Passthrough(request.body())


def _tree(incoming: Incoming, messages: Sequence[Message]) -> Tree | None:
    if name := incoming.caller.session:
        return sessions.named(incoming.user_id, name)
    tree = sessions.continued(incoming.user_id, messages)
    return tree or (sessions.unnamed(incoming.user_id) if incoming.caller.purpose is Purpose.MAIN else None)


def _decide(incoming: Incoming, messages: Sequence[Message], tree: Tree) -> Step | LocalReply | Passthrough:
    purpose, request = incoming.caller.purpose, incoming.request
    if purpose is Purpose.COMPACTION:
        return compaction.compact(incoming, tree, messages)
    if purpose is Purpose.SIDE and not shares_an_event(tree, messages):
        return Passthrough(request.body())
    if purpose is Purpose.TITLE or _looks_like_a_title(incoming, messages, tree):
        return Passthrough(request.body(), partial(titles.take, incoming, tree))
    titles.take_earlier(incoming, tree, messages)
    cursor = StepState(incoming, tree, messages)
    command = commands.typed(cursor) if cursor.is_main else None
    return commands.answer(cursor, command) if command else Step(cursor)


def _looks_like_a_title(incoming: Incoming, messages: Sequence[Message], tree: Tree) -> bool:
    if prompt_of(incoming.request).tool_names or not tree.events:
        return False
    return not any(message.is_reply for message in messages) and not shares_an_event(tree, messages)


def _mark_unmanaged(incoming: Incoming) -> None:
    def mark(tree: Tree) -> None:
        session = tree.session
        session.managed, session.agent = False, incoming.agent.name
        session.upstream, session.model = incoming.upstream, sessions.stored_model(incoming.request.model)
        tree.save()

    # Requests without an id cannot be told apart, so those of one upstream share a row.
    sessions.named(incoming.user_id, incoming.caller.session or f"unmanaged-{incoming.upstream}").transact(mark)
