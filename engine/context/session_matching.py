"""Whether two histories that hold the same text are one conversation, or only a coincidence."""

from collections.abc import Iterable, Sequence
from operator import ne

from engine.context.events import Block, Kind
from engine.context.identity import call_fingerprint, common_prefix_length, has_random_id, reply_fingerprint
from engine.context.unicode import utf8

DISTINCTIVE_BYTES = 80  # "Done." and `make test` recur in any conversation. Bytes give Chinese its due weight


def weight(blocks: Iterable[Block]) -> int:
    """Measure how unlikely these blocks are to recur by chance. From `DISTINCTIVE_BYTES` on, they are taken not to."""
    return sum(map(_weight, blocks))


def is_distinctive(blocks: Iterable[Block]) -> bool:
    return weight(blocks) >= DISTINCTIVE_BYTES


def distinctive_fingerprint(reply: Sequence[Block]) -> int:
    """Hash a reply so that it is known again whatever comes before it. 0 if it is not distinctive."""
    if calls := [block for block in reply if block.kind is Kind.CALL and has_random_id(block)]:
        return call_fingerprint(calls[-1])
    return reply_fingerprint(reply) if is_distinctive(reply) else 0


def resembles(one: str, other: str) -> bool:
    """Whether one text is the other with something added, or the two are alike but for a part in the middle."""
    shorter, longer = sorted((one.strip(), other.strip()), key=len)
    alike = common_prefix_length(shorter, longer, ne) + common_prefix_length(shorter[::-1], longer[::-1], ne)
    return bool(shorter) and (shorter in longer or 2 * alike >= len(longer))


def _weight(block: Block) -> int:
    if block.kind is Kind.CALL and has_random_id(block):
        return DISTINCTIVE_BYTES
    counts = block.kind in (Kind.TEXT, Kind.CALL, Kind.RESULT)
    return len(utf8(block.text.strip()[:DISTINCTIVE_BYTES])) if counts else 0
