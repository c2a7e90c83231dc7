"""Archiving the model's reply, with the results of its calls to our tools and the usage that came with it."""

from collections.abc import Sequence

from msgspec.structs import replace

from engine.agents.agent import Purpose
from engine.archive.models import DistinctiveReply
from engine.context.events import Block, Kind, Label, Role, Tag, Trigger
from engine.context.identity import hashed
from engine.context.message import Message, message_of
from engine.context.session_matching import distinctive_fingerprint
from engine.step import sizing, titles
from engine.step.charges import charge_step
from engine.step.state import StepState, View
from engine.tools import history, specs
from engine.tools.base import ToolContext
from engine.tools.calls import run_tool
from engine.wire.protocol import Reply


def split(sent: View, reply: Reply) -> tuple[list[Block], list[Block]]:
    """Split a reply into its calls to our tools, and the blocks that are for the agent."""
    ours = [block for block in reply.blocks if _tool_called(sent, block)]
    return ours, [block for block in reply.blocks if not _tool_called(sent, block)]


def archive(state: StepState, sent: View, reply: Reply, *, whole: Sequence[Block]) -> None:
    """Archive one round's reply, and run its calls to our tools.

    In the last round, `whole` is all that the agent has had of the reply. Its identity then goes on the last event.
    """
    ours, asked = split(sent, reply)[0], state.last_event
    resent = _as_resent(state.messages, whole)
    key = hashed(state.before_prefill.key if state.before_prefill else 0, *resent.fingerprints) if resent else 0
    blocks = list(filter(_says_something, reply.blocks))
    if key and not blocks:  # only earlier rounds spoke
        blocks = [Block(Role.ASSISTANT, Kind.TEXT, "")]
    replied = 0
    for block in blocks:
        replied += _append(state, sent, block, key if block is blocks[-1] and not ours else 0)
    charge_step(state, sent, reply.usage, asked.seq, aside=not state.is_main, ours=bool(ours) and not whole)
    if state.is_main:
        _record_usage(state, sent, reply, replied)
    for call in ours:
        state.append(
            _result(state, _tool_called(sent, call), call), Label(Tag.HIDDEN), key=key if call is ours[-1] else 0
        )
    if resent:
        _end_turn(state, resent)


def _result(state: StepState, tool: str, call: Block) -> Block:
    """Run a call to one of our tools. An image that is recalled comes back as an image, if the protocol allows."""
    text = run_tool(_tool_context(state), tool, call.text)
    result = Block(Role.TOOL, Kind.RESULT, text, call.call_id, call.name)
    if tool != specs.HISTORY.name or not (images := history.images_read(state.tree, call.text)):
        return result
    with_images = state.incoming.request.protocol.with_images(result, images)
    return with_images or replace(result, text=f"{text}\n{history.NO_IMAGES}")


def _end_turn(state: StepState, reply: Message) -> None:
    """Move the head to a whole reply, and leave the marks by which a history with no id finds it again."""
    tree, mark = state.tree, distinctive_fingerprint(reply.blocks)
    state.move_head(reply.head_key, mark)
    if mark and tree.session.anonymous:
        tree.attach(DistinctiveReply(session_id=tree.session.pk, hash=mark))
    if state.incoming.caller.purpose is Purpose.TITLE:
        titles.take(state.incoming, tree, reply.blocks)


def archive_unfinished(state: StepState, reply: Reply) -> None:
    """Archive a reply that broke off, beside the path. It is charged, if only as a call of unknown cost."""
    charge_step(state, state.render(), reply.usage, state.last_event.seq, aside=True)
    for block in filter(_says_something, reply.blocks):
        state.tree.add_aside(state.last_event.seq, block)


def _as_resent(messages: Sequence[Message], said: Sequence[Block]) -> Message | None:
    """Return a reply as the agent's next request will hold it, joined to its prefill. An empty one is not resent."""
    if not any(_says_something(block) for block in said if block.kind is not Kind.THOUGHT):
        return None
    *earlier, last = messages[-2:]
    return message_of([*last.blocks, *said], next(iter(earlier), None)) if last.is_reply else message_of(said, last)


def _append(state: StepState, sent: View, block: Block, key: int) -> int:
    """Archive one block of a reply, and return its tokens."""
    if block.kind is Kind.THOUGHT:
        thought = replace(block, name=state.incoming.request.model)
        return state.append(thought, Label(), key=key, prefix_hash=sent.rendering.total.prefix_hash).tokens
    tool = _tool_called(sent, block)
    topic = (
        Trigger.NEW_CONTEXT if tool == specs.NEW_CONTEXT.name else ""
    )  # the policy looks for it until a window opens
    return state.append(block, Label(Tag.HIDDEN, topic) if tool else Label(), key=key).tokens


def _record_usage(state: StepState, sent: View, reply: Reply, replied: int) -> None:
    session = state.tree.session
    session.note_answered()
    if session.window_no == sent.window.number:  # unless a click has opened another meanwhile
        sizing.take_usage(state, sent, reply, replied)


def _tool_context(state: StepState) -> ToolContext:
    view = state.render()
    at = state.last_event.seq
    return ToolContext(state.tree, at, view.window.number, view.budget, view.used_tokens, state.snapshot, state.save)


def _tool_called(sent: View, block: Block) -> str:
    """Return the own name of the tool of ours that a block calls. Empty for any other block."""
    return sent.injected.tools.get(block.name, "") if block.kind is Kind.CALL else ""


def _says_something(block: Block) -> bool:
    return block.kind is not Kind.TEXT or bool(block.text)
