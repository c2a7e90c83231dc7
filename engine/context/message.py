"""The messages of a history, in no protocol's spelling, each with the fingerprints by which it is recognised."""

from bisect import bisect_right
from collections.abc import Iterable, Sequence
from itertools import groupby

from msgspec import Struct

from engine.context.events import Block, Kind, Role
from engine.context.identity import fingerprint, has_random_id, hashed, reply_fingerprint


class Message(Struct, frozen=True):
    """One message. A reply is one, even where the protocol sends it in several parts."""

    blocks: Sequence[Block]
    fingerprints: Sequence[int]  # one for a reply, else one for each block
    key: int  # its identity if nothing before it was rewritten
    time: float = 0  # when it was said, where a log tells
    results_hash: int = 0  # of all results so far whose calls are numbered, which the key does not tell apart

    @property
    def head_key(self) -> int:
        """What finds a session with no id whose history ends here."""
        return hashed(self.key, self.results_hash) if self.results_hash else self.key

    @property
    def is_reply(self) -> bool:
        return self.blocks[0].role is Role.ASSISTANT

    @property
    def calls(self) -> list[Block]:
        return [block for block in self.blocks if block.kind is Kind.CALL]


def message_of(blocks: Sequence[Block], before: Message | None, time: float = 0) -> Message:
    """Make the message that follows another, or the first."""
    fingerprints = (
        [reply_fingerprint(blocks)] if blocks[0].role is Role.ASSISTANT else [fingerprint(block) for block in blocks]
    )
    key = before.key if before else 0
    for each in fingerprints:
        key = hashed(key, each)
    results_hash = before.results_hash if before else 0
    for block in blocks:
        if block.kind is Kind.RESULT and not has_random_id(block):
            results_hash = hashed(results_hash, block.text)
    return Message(blocks, fingerprints, key, time, results_hash)


def still_whole(messages: Sequence[Message], ends: Sequence[int], same: int) -> int:
    """Count the messages that can be reused for a history whose first `same` parts are unchanged.

    `ends` is how many parts there are up to the end of each. A last reply is not reused: the next part may continue it.
    """
    whole = bisect_right(ends, same)
    return whole - 1 if whole and messages[whole - 1].is_reply else whole


def extend(messages: list[Message], ends: list[int], parts: Iterable[tuple[Sequence[Block], float]]) -> None:
    """Append the messages of these parts, each given as blocks and a time. The model's parts in a row are one."""
    for is_reply, run in groupby(parts, lambda part: part[0][0].role is Role.ASSISTANT):
        for group in [list(run)] if is_reply else ([part] for part in run):
            blocks = [block for said, _ in group for block in said]
            messages.append(message_of(blocks, messages[-1] if messages else None, time=group[0][1]))
            ends.append((ends[-1] if ends else 0) + len(group))
