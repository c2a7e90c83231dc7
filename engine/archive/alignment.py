"""Finding the way back into a session's tree where the agent did not resend its history faithfully.

Clients decorate their newest message, drop their oldest, or correct an old line. That breaks the chain of keys. What
they do resend is the model's replies, so those are matched first, and then the messages that lie between two of them.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from difflib import SequenceMatcher
from itertools import takewhile

from engine.archive.index import TreeIndex
from engine.context.events import Block, Event, Kind, Label
from engine.context.identity import fingerprint
from engine.context.message import Message
from engine.context.session_matching import is_distinctive, resembles

MAX_CANDIDATES = 4  # of the archived replies that say the same, only the newest are tried


@dataclass
class Alignment:
    """Finds archived events for the messages of one history whose keys are unknown. Ask in the history's order.

    `here` is always the seq at which the history so far ends.
    """

    index: TreeIndex
    messages: Sequence[Message]
    label: Callable[[Block], Label]
    archived: int  # the last seq from before this history came
    _distinctive: dict[int, Event] | None = None  # replies by position, worked out at the first break
    _turn_end: int = 0  # the position of the reply before which `_pairs` holds
    _pairs: dict[tuple[int, int], Event] = field(default_factory=dict)  # by the positions of message and block

    def find_reply(self, i: int, here: int) -> Event | None:
        """Find a reply's last event: by its being distinctive, or by its being the one that comes next anyway."""
        reply = self._distinctive_reply(i, here)
        return reply or (self._next_reply(i, here) if self.index.last_reply(here) or self._pairs else None)

    def find_block(self, i: int, n: int, here: int) -> Event | None:
        """Find the event that block `n` of a message stands for, going by the reply that follows it."""
        if i >= self._turn_end:
            count = len(self.messages)
            self._turn_end = next((j for j in range(i, count) if self.messages[j].is_reply), count)
            self._pairs = self._pair_turn(i, n, here)
        return self._pairs.get((i, n))

    def _pair_turn(self, i: int, n: int, here: int) -> dict[tuple[int, int], Event]:
        index, distinctive = self.index, self._distinctive_reply(self._turn_end, here)
        if not (reply := distinctive or self._next_reply(self._turn_end, here)):
            return {}
        last = index.last_reply(here)  # with none, a short reply alone does not show that this is the same place
        same_place = index.reply_before(reply) is last and bool(last or distinctive)
        positions = [(j, m) for j in range(i, self._turn_end) for m in range(len(self.messages[j].blocks))][n:]
        events = [event for event in index.turn_before(reply) if not index.leads_to(event, here)]
        pairs = _pair([self.messages[j].blocks[m] for j, m in positions], events, self.label, same_place=same_place)
        return {positions[at]: event for at, event in pairs.items()}

    def _distinctive_reply(self, i: int, here: int) -> Event | None:
        if self._distinctive is None:
            self._distinctive = match_replies(self.index, self.messages, i) if self.archived else {}
        reply = self._distinctive.get(i)
        return None if reply is None or self.index.leads_to(reply, here) else reply

    def _next_reply(self, i: int, here: int) -> Event | None:
        if i >= len(self.messages) - 1:
            return None
        last = self.index.last_reply(here)
        if (after := last.seq if last else 0) >= self.archived:
            return None
        later = takewhile(lambda reply: reply.seq > after, reversed(self.index.replies_like(self.messages[i])))
        return next((reply for reply in later if self.index.reply_before(reply) is last), None)


def match_replies(index: TreeIndex, messages: Sequence[Message], start: int) -> dict[int, Event]:
    """Match a history's replies from `start` on with archived ones, wherever those lie, and return them by position.

    Replies match in runs that are alike one after the other, and together too distinctive to be a coincidence.
    """
    waiting = [i for i in range(start, len(messages) - 1) if messages[i].is_reply]  # a last one would be a prefill
    matched: dict[int, Event] = {}
    while waiting:
        candidates = index.replies_like(messages[waiting[-1]])[::-1][:MAX_CANDIDATES]
        run = max((dict(_run(index, messages, waiting, last)) for last in candidates), key=len, default={})
        if is_distinctive(block for i in run for block in messages[i].blocks):
            matched |= run
        del waiting[-max(1, len(run)) :]
    return matched


def _pair(
    blocks: Sequence[Block], events: Sequence[Event], label: Callable[[Block], Label], *, same_place: bool
) -> dict[int, Event]:
    """Pair the blocks before a reply with the events before its archived copy, and return those by position.

    A text that differs is another version of its counterpart if the two resemble each other, or if they are in the
    `same_place`: after the same reply too.
    """
    matcher = SequenceMatcher(None, list(map(fingerprint, blocks)), [fingerprint(e.block) for e in events], False)
    pairs: dict[int, Event] = {}
    for change, start, end, old_start, old_end in matcher.get_opcodes():
        for i, event in zip(reversed(range(start, end)), reversed(events[old_start:old_end]), strict=False):
            block, old = blocks[i], event.block
            if change == "equal" or (
                block.kind is old.kind is Kind.TEXT
                and (block.role, label(block)) == (old.role, Label(event.tag, event.topic))
                and (same_place or resembles(block.text, old.text))
            ):
                pairs[i] = event
    return pairs


def _run(
    index: TreeIndex, messages: Sequence[Message], positions: Sequence[int], last: Event
) -> Iterator[tuple[int, Event]]:
    """Go back through the history's replies and the archive's side by side, for as long as they are alike."""
    reply: Event | None = last
    for i in reversed(positions):
        if reply is None or not index.is_like(reply, messages[i]):
            return
        yield i, reply
        reply = index.reply_before(reply)
