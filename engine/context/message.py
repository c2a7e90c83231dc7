"""A history as the agent holds it, in the pieces by which it is recognised."""

from bisect import bisect_right
from collections.abc import Iterable, Sequence
from itertools import groupby

from msgspec import Struct

from engine.context.events import Block, Kind, Role
from engine.context.identity import fingerprint, hashed, reply_fingerprint


class Message(Struct, frozen=True):
    """One whole reply, or one other message."""

    blocks: Sequence[Block]
    fingerprints: Sequence[int]  # one for a reply, else one for each block
    key: int  # its identity if nothing before it was rewritten
    time: float = 0  # when it was said, where a log tells

    @property
    def is_reply(self) -> bool:
        return self.blocks[0].role is Role.ASSISTANT

    @property
    def calls(self) -> list[Block]:
        return [block for block in self.blocks if block.kind is Kind.CALL]


def message_of(blocks: Sequence[Block], before: Message | None, time: float = 0) -> Message:
    fingerprints = (
        [reply_fingerprint(blocks)] if blocks[0].role is Role.ASSISTANT else [fingerprint(block) for block in blocks]
    )
    key = before.key if before else 0
    for each in fingerprints:
        key = hashed(key, each)
    return Message(blocks, fingerprints, key, time)


def still_whole(messages: Sequence[Message], ends: Sequence[int], same: int) -> int:
    """How many passages hold for a history that begins with so many of the same messages.

    `ends` is how many messages there are up to the end of each. The next message may continue a reply.
    """
    whole = bisect_right(ends, same)
    return whole - 1 if whole and messages[whole - 1].is_reply else whole


def extend(messages: list[Message], ends: list[int], parts: Iterable[tuple[Sequence[Block], float]]) -> None:
    """Add messages, each as its blocks and its time. Replies in a row are one passage."""
    for is_reply, run in groupby(parts, lambda message: message[0][0].role is Role.ASSISTANT):
        for group in [list(run)] if is_reply else ([message] for message in run):
            blocks = [block for said, _ in group for block in said]
            messages.append(message_of(blocks, messages[-1] if messages else None, time=group[0][1]))
            ends.append((ends[-1] if ends else 0) + len(group))
