"""Finding a managed request's session, and deciding what becomes of the request."""

from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from urllib.parse import unquote
from weakref import WeakValueDictionary

from django.utils.crypto import salted_hmac
from msgspec.structs import replace

from engine.agents import identify
from engine.agents.agent import Headers, Purpose
from engine.archive import incidents, sessions, trees
from engine.archive.heads import continued_session
from engine.archive.models import Session
from engine.archive.placement import shares_an_event
from engine.archive.traits import ModelKey
from engine.archive.tree import Tree
from engine.context.identity import hashed
from engine.context.message import Message
from engine.context.options import Options
from engine.operations.overview import Measurements
from engine.step import compaction, titles
from engine.step.charges import charged
from engine.step.incoming import Incoming, LocalReply, Passthrough, Upstream
from engine.step.outgoing import whole_history
from engine.step.step import Step, start_step
from engine.wire.history import ParsedHistory, read_history
from engine.wire.prompt import prompt_of
from engine.wire.request import Request

FROM_HEADER, LOGS_HEADER = "x-turnleaf-from", "x-turnleaf-logs"
Dispatched = Step | LocalReply | Passthrough
ACCOUNT_HEADERS = ("authorization", "x-api-key", "api-key", "x-goog-api-key", "openai-organization", "openai-project")

# A request's history is read before its tree is known. So it is found by a key of its own, while a tree holds it.
_histories: WeakValueDictionary[tuple[int, str | int], ParsedHistory] = WeakValueDictionary()


def dispatch(
    user_id: int, to: Upstream, headers: Headers, request: Request, options: Options, *, counts_tokens: bool
) -> Dispatched:
    """Decide what becomes of a request. If Turnleaf's own work fails, it goes with its whole history (law 7)."""
    account = _account(headers)
    try:
        agent, caller = identify(headers, request)
        caller = replace(caller, purpose=Purpose.SIDE) if counts_tokens else caller
        incoming = Incoming(
            user_id=user_id,
            upstream=to.name,
            request=request,
            agent=agent,
            caller=caller,
            options=options,
            counts_tokens=counts_tokens,
            origin=origin_of(headers),
            continues=unquote(headers.get(FROM_HEADER, "")),
            account=account,
            is_nearby=to.is_nearby,
            is_launched=LOGS_HEADER in headers,
            listing=to.listing,
        )
        outcome = _in_its_session(incoming)
    except Exception as error:
        Measurements.note(ok=False)
        incidents.fault("Placing a request", error)
        with suppress(Exception):
            key = ModelKey(user_id, account, to.name, sessions.stored_model(request.model))
            return Passthrough(whole_history(key, request))
        return Passthrough(request.body())
    Measurements.note(ok=True)
    return outcome


def _in_its_session(incoming: Incoming) -> Dispatched:
    request = incoming.request
    if request.keeps_history_upstream:
        return charged(incoming, _marked_unmanaged(incoming), Passthrough(request.body()))
    if not request.is_manageable:
        return Passthrough(request.body())
    key = incoming.user_id, incoming.caller.session or hashed(bytes(request.messages[0]))
    history = read_history(request.protocol, request.messages, _histories.get(key))
    for last_try in (False, True):
        if (tree := _find_session(incoming, history.messages)) is None:
            break
        if not tree.cache.history or len(request.messages) > 1:  # a title request must not displace the conversation
            tree.cache.history = _histories[key] = history
        try:
            outcome = tree.transact(partial(_by_purpose, incoming, history.messages))
            if incoming.counts_tokens and isinstance(outcome, Step):  # it is about the live window, and gets no reply
                outcome = Passthrough(outcome.body)
            return charged(incoming, tree, outcome) if isinstance(outcome, Passthrough) else outcome
        except Session.DoesNotExist:  # it was forgotten, and begins anew
            trees.drop(tree.session)
            if last_try:
                raise
    return Passthrough(request.body())


def _find_session(incoming: Incoming, messages: Sequence[Message]) -> Tree | None:
    """Find or start the request's session. Only the main conversation starts one without an id."""
    if name := incoming.caller.session:
        return sessions.named(incoming.user_id, name)
    if session := continued_session(incoming.user_id, messages, prompt_of(incoming.request).system_hash):
        return trees.tree_of(session)
    return sessions.unnamed(incoming.user_id) if incoming.caller.purpose is Purpose.MAIN else None


def _by_purpose(incoming: Incoming, messages: Sequence[Message], tree: Tree) -> Dispatched:
    purpose, request = incoming.caller.purpose, incoming.request
    if purpose is Purpose.COMPACTION:
        return compaction.compact(incoming, tree, messages)
    if purpose is Purpose.MAIN and _is_lone_question(incoming, messages, tree):
        # Beside a conversation with tools it is one of the agent's chores. Else it is the next conversation.
        purpose = (
            Purpose.TITLE if titles.is_asked(incoming, messages) else Purpose.SIDE if _uses_tools(tree) else purpose
        )
        incoming = replace(incoming, caller=replace(incoming.caller, purpose=purpose))
    if purpose is not Purpose.MAIN and not tree.events:  # an event now would keep the session from becoming a fork
        return Passthrough(
            request.body(), partial(titles.take_from_response, incoming, tree) if purpose is Purpose.TITLE else None
        )
    if incoming.counts_tokens and not shares_an_event(tree, messages):
        return Passthrough(request.body())
    titles.take_earlier(incoming, tree, messages)
    return start_step(incoming, tree, messages)


def _is_lone_question(incoming: Incoming, messages: Sequence[Message], tree: Tree) -> bool:
    """Whether a request has no tools and no replies, and shares nothing with a session that has begun."""
    if prompt_of(incoming.request).tool_names or not tree.events:
        return False
    return not any(message.is_reply for message in messages) and not shares_an_event(tree, messages)


def _uses_tools(tree: Tree) -> bool:
    """Whether the session's agent brings tools. Turnleaf's own are counted with them only from the second window on."""
    session = tree.session
    return bool(session.tools_tokens) and (
        session.window_no == 1 or any(e.is_agents_call for e in tree.events.values())
    )


def _marked_unmanaged(incoming: Incoming) -> Tree:
    def mark(tree: Tree) -> None:
        tree.session.set_origin(agent=incoming.agent.name)
        tree.session.set_model(incoming.upstream, sessions.stored_model(incoming.request.model), managed=False)
        tree.save()

    # Requests without an id cannot be told apart, so those of one upstream share a row.
    tree = sessions.named(incoming.user_id, incoming.caller.session or f"unmanaged-{incoming.upstream}")
    tree.transact(mark)
    return tree


def _account(headers: Headers) -> str:
    """Tell provider keys apart by a short salted hash, from which none can be recovered."""
    sent = "\n".join(headers.get(name, "") for name in ACCOUNT_HEADERS)
    return salted_hmac("turnleaf.account", sent, algorithm="sha256").hexdigest()[:16]


def origin_of(headers: Headers) -> str:
    """Spell this server's address as the client reached it, for links to its pages."""
    scheme = "https" if headers.get("x-forwarded-proto") == "https" else "http"
    return f"{scheme}://{headers['host']}" if "host" in headers else ""
