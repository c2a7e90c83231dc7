"""A session takes its title from the reply to its agent's title request."""

from collections.abc import Sequence
from contextlib import suppress

from engine.archive.placement import shares_an_event
from engine.archive.sessions import title_from
from engine.archive.tree import Tree
from engine.context.events import Kind, Role
from engine.context.message import Message
from engine.step.incoming import Incoming
from engine.wire.codec import FrameSplitter, object_in
from engine.wire.parts import joined
from engine.wire.prompt import prompt_of
from engine.wire.protocol import Protocol, Reply
from engine.wire.splice import NOT_UNDERSTOOD

MAX_REPLY_CHARS = 400  # a longer one answers some other question


def take_from_reply(incoming: Incoming, tree: Tree, status: int, body: bytes) -> None:
    """Name a session by the response to a title request, unless its agent has named it before."""

    def entitle(tree: Tree) -> None:
        if not tree.session.titled:
            tree.session.set_title(title, by_agent=True)
            tree.session.set_origin(agent=tree.session.agent or incoming.agent.name)
            tree.save()

    with suppress(*NOT_UNDERSTOOD):
        text = joined(_reply_in(incoming.request.protocol, body).blocks, Kind.TEXT)
        if status == 200 and len(text) <= MAX_REPLY_CHARS and (title := title_from(incoming.agent.title(text))):
            tree.transact(entitle)


def take_earlier(incoming: Incoming, tree: Tree, messages: Sequence[Message]) -> None:
    """Name a session by its first exchange, once a conversation with tools shows that to have been a title request."""
    session = tree.session
    if session.titled or session.tools_tokens or not session.head or not prompt_of(incoming.request).tool_names:
        return
    if not shares_an_event(tree, messages):
        reply = tree.events[session.head].block
        answered = reply.role is Role.ASSISTANT and len(reply.text) <= MAX_REPLY_CHARS
        session.set_title(title_from(incoming.agent.title(reply.text)) if answered else "")


def _reply_in(protocol: Protocol, body: bytes) -> Reply:
    if whole := object_in(body):
        return protocol.read_reply(whole)
    splice = protocol.splice((), {})
    for frame in FrameSplitter().feed(body + b"\n\n"):
        splice.feed(frame)
    return protocol.read_reply(splice.body())
