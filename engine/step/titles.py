"""A session takes its title from the reply to a title request."""

import re
from collections.abc import Sequence
from contextlib import suppress

from engine.archive.placement import shares_an_event
from engine.archive.sessions import title_from
from engine.archive.tree import Tree
from engine.context.events import Block, Kind, Role
from engine.context.message import Message
from engine.step.incoming import Incoming
from engine.wire.codec import FrameSplitter, object_in
from engine.wire.parts import joined
from engine.wire.prompt import prompt_of
from engine.wire.protocol import Protocol, Reply
from engine.wire.splice import NOT_UNDERSTOOD

MAX_REPLY_CHARS = 400  # a longer one answers some other question
SEARCHED_CHARS = 600  # at each end of a text. What is to be titled lies between them
_ASKS = re.compile(
    r"\b(?:generat|creat|writ|giv|suggest|produc|mak|provid"
    r"|propos|need|choos|pick|come up|summari[sz]|reply with|return)[^.?!\n]{0,60}\btitle\b(?! of\b)"
    r"|\btitle (?:this|generat|for th(?:is|e) (?:chat|conversation|session|thread))"
    r"|(?:生成|起|取|拟|总结)[^。？\n]{0,30}标题",
    re.IGNORECASE,
)


def is_asked(incoming: Incoming, messages: Sequence[Message]) -> bool:
    """Whether a request's words ask for a title. If this is wrong, the request is archived all the same."""
    texts = [prompt_of(incoming.request).system, *(block.text for message in messages for block in message.blocks)]
    return any(_ASKS.search(text[:SEARCHED_CHARS]) or _ASKS.search(text[-SEARCHED_CHARS:]) for text in texts)


def take(incoming: Incoming, tree: Tree, reply: Sequence[Block]) -> None:
    """Name a session by the reply to a title request, unless its agent has named it before."""
    session, text = tree.session, joined(reply, Kind.TEXT)
    if not session.titled and len(text) <= MAX_REPLY_CHARS and (title := title_from(incoming.agent.title(text))):
        session.set_title(title, by_agent=True)
        session.set_origin(agent=session.agent or incoming.agent.name)


def take_from_response(incoming: Incoming, tree: Tree, status: int, body: bytes) -> None:
    """Do the same for a title request that passed through."""

    def entitle(tree: Tree) -> None:
        take(incoming, tree, blocks)
        tree.save()

    with suppress(*NOT_UNDERSTOOD):
        if status == 200 and (blocks := reply_in(incoming.request.protocol, body).blocks):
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


def reply_in(protocol: Protocol, body: bytes) -> Reply:
    """Read the reply in a response that has passed through, be it streamed or not."""
    if whole := object_in(body):
        return protocol.read_reply(whole)
    splice = protocol.splice((), {})
    for frame in FrameSplitter().feed(body + b"\n\n"):
        splice.feed(frame)
    return protocol.read_reply(splice.body())
