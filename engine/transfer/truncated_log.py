"""A copy of a log that ends in the middle of a reply, which the archive already has whole."""

from collections.abc import Sequence
from itertools import dropwhile, takewhile

from engine.agents.logs.transcript import Transcript
from engine.archive.tree import Tree
from engine.context.events import Block, Event, Kind, Role


def drop_torn_reply(log: Transcript, tree: Tree) -> None:
    """End a log before its last reply, if that is only the start of an archived one. It would repeat that otherwise."""
    newest_first = log.history(log.head)[::-1] if tree.events else []
    answered = list(dropwhile(lambda index: log.entries[index].blocks[0].kind is Kind.RESULT, newest_first))
    parts = list(takewhile(lambda index: log.entries[index].blocks[0].role is Role.ASSISTANT, answered))
    if not parts or len(parts) == len(answered):
        return
    reply = [block for index in reversed(parts) for block in log.entries[index].blocks]
    before = answered[len(parts)]
    replies = (event for event in tree.events.values() if event.key and event.block.role is Role.ASSISTANT)
    if any(_goes_on(tree, last, log.entries[before].blocks, reply) for last in replies):
        log.head = before
        for entry in log.entries[parts[-1] :]:
            entry.aside, entry.blocks, entry.usage = True, [], None


def _goes_on(tree: Tree, last: Event, prompt: Sequence[Block], start: Sequence[Block]) -> bool:
    """Whether the reply that ends in `last` followed that prompt, and has more blocks after those."""
    whole = [event for event in tree.index.segment(last) if not event.tag]
    if len(whole) <= len(start) or not all(map(_same, (event.block for event in whole), start)):
        return False
    earlier = takewhile(lambda e: e.block.role is not Role.ASSISTANT or e.tag, tree.index.ancestry(whole[0].parent))
    return any(_same(event.block, prompt[-1]) for event in earlier)


def _same(one: Block, other: Block) -> bool:
    return one.kind is other.kind and (one.call_id == other.call_id if one.call_id else one.text == other.text)
