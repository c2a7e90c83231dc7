"""A session's events, windows and notes in memory, and the ways to find them."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import takewhile

from msgspec.structs import replace

from engine.context.events import Block, Event, Kind, Note, Role, Tag, Window
from engine.context.identity import has_random_id, hashed, reply_fingerprint
from engine.context.message import Message
from engine.context.notes import Version, notes_on
from engine.context.view import carries

EVENT_OVERHEAD_BYTES = 700
REWRITTEN = "rewritten"  # the topic of an aside that is a newer version of its parent, a user's or system text


class TreeIndex:
    """Looks up a session's events by seq, key and call, and its windows and notes by their place.

    An event with a key is one that the agent resends. Those without lead up to one: the earlier blocks of a reply,
    reminders, and rounds with Turnleaf's tools. Together they are a segment.
    """

    def __init__(self) -> None:
        self.events: dict[int, Event] = {}
        self.windows: dict[int, Window] = {1: Window()}
        self.notes: list[Version] = []  # oldest first
        self.size = 0  # roughly, in bytes
        self.keyed: dict[int, Event] = {}
        self.tool_names: dict[str, str] = {}  # by call id
        self.rewritten: dict[int, Event] = {}  # by seq: the messages that the agent has changed, as it last sent them
        self._replies_by_call: defaultdict[str, list[Event]] = defaultdict(list)  # by random call id
        # Few sessions ever need their replies by content, so these are filled on demand.
        self._unread_replies: list[Event] = []
        self._reply_fingerprints: dict[int, int] = {}
        self._replies_by_content: defaultdict[int, list[Event]] = defaultdict(list)
        self._unkeyed_child: dict[int, Event] = {}
        self._replied: set[int] = set()
        self._asides: set[int] = set()
        # An agent's injected blocks come and go, so these two look past them. Both map keys to keys.
        self._last_said_before: dict[int, int] = {}
        self._injected_after: defaultdict[int, list[int]] = defaultdict(list)

    def add(self, event: Event) -> None:
        block = event.block
        self.events[event.seq] = event
        self.size += len(block.text) + len(block.extra) + len(block.media) + EVENT_OVERHEAD_BYTES
        if block.kind is Kind.CALL:
            self.tool_names[block.call_id] = block.name
        if event.tag is Tag.ASIDE:
            self._asides.add(_aside_key(event.parent, block))
            if event.topic == REWRITTEN:
                self.rewritten[event.parent] = replace(self.events[event.parent], block=block, tokens=event.tokens)
        elif not event.key:
            self._unkeyed_child[event.parent] = event
        else:
            self.keyed[event.key] = event
            if event.tag in (Tag.STANDING, Tag.INJECTED):
                said = self._last_said_before[event.key] = self._key_said_before(event)
                self._injected_after[said].append(event.key)
            if event.tag is Tag.HIDDEN or event.is_reply:
                self._replied.add(event.parent)
                self._unread_replies.append(event)
                for call in self.segment(event):
                    if call.is_agents_call and has_random_id(call.block):
                        self._replies_by_call[call.block.call_id].append(event)

    def ancestry(self, seq: int) -> Iterator[Event]:
        """Yield an event, its parent, and so on up to the root."""
        while seq:
            yield (event := self.events[seq])
            seq = event.parent

    def lineage(self, seq: int) -> list[Event]:
        """List the events from the root to this one."""
        return list(self.ancestry(seq))[::-1]

    def segment(self, last: Event) -> list[Event]:
        """List an event and the unkeyed ones that lead up to it, oldest first."""
        events = [last]
        while (before := self.events.get(events[-1].parent)) and not before.key:
            events.append(before)
        return events[::-1]

    def reply_ending_in(self, last: Event) -> list[Event]:
        """List a reply's segment, after that of the prefill which it continued."""
        events = self.segment(last)
        while (begun := self.events.get(events[0].parent)) and begun.is_reply and last.tag is not Tag.SUMMARY:
            events = self.segment(begun) + events
        return events

    def own_events_after(self, place: int, *, replying: bool) -> list[Event]:
        """List the reminders and hidden rounds that follow a place, which must go upstream again (law 3).

        Rounds that ended in a reply are part of that reply, so a retry starts without them. They are listed only
        when `replying`: the agent has sent a changed copy of the reply, which then takes them over.
        """
        chain: list[Event] = []
        while child := self._unkeyed_child.get(chain[-1].seq if chain else place):
            chain.append(child)
        with_rounds = replying or not chain or chain[-1].seq not in self._replied
        whole = 0
        for count, event in enumerate(chain, 1):
            if event.is_agents_call or not (with_rounds or event.tag is Tag.REMINDER):
                break
            if event.is_ours and event.block.role is not Role.ASSISTANT:
                whole = count
        return chain[:whole]

    def find_equivalent(self, place: Event | None, fingerprint: int) -> Event | None:
        """Find an event that says the same at the same point of the conversation, but has another key.

        Its key differs if it came after other injected blocks (a log lacks them), or before a compaction that kept it.
        """
        points = [self._last_said_before.get(place.key, place.key) if place else 0]
        if (summary := self.keyed.get(points[0])) and summary.tag is Tag.SUMMARY:
            kept = (w for w in self.windows.values() if w.cut <= w.at and w.is_carried)
            cuts = (self.events.get(w.cut) for w in kept if carries(summary.block.text, w))
            points += [self._key_said_before(cut) for cut in cuts if cut][::-1]
        keys = (hashed(key, fingerprint) for said in points for key in (said, *self._injected_after.get(said, ())))
        return next((self.keyed[key] for key in keys if key in self.keyed and key not in self._last_said_before), None)

    def _key_said_before(self, event: Event) -> int:
        """Return the key of the last event before this one that the agent did not inject."""
        before = self.events.get(self.segment(event)[0].parent)
        return self._last_said_before.get(before.key, before.key) if before else 0

    def replies_with_call(self, message: Message) -> list[Event]:
        """List the last events of the replies that made one of this reply's calls, if its id is random."""
        return next(filter(None, (self._replies_by_call.get(call.call_id) for call in message.calls)), [])

    def replies_like(self, message: Message) -> list[Event]:
        """List the last events of the replies that are this one by a call's id or by their content, oldest first."""
        if any(map(has_random_id, message.calls)) and (replies := self.replies_with_call(message)):
            return replies
        self._read_replies()
        return self._replies_by_content.get(message.fingerprints[0], [])

    def is_like(self, reply: Event, message: Message) -> bool:
        """Whether `replies_like` would list this reply."""
        return reply in self.replies_with_call(message) or self._fingerprint(reply) == message.fingerprints[0]

    def last_reply(self, seq: int) -> Event | None:
        """Find the last event of the newest reply at or before a place."""
        return next((e for e in self.ancestry(seq) if e.key and (e.tag is Tag.HIDDEN or e.is_reply)), None)

    def reply_before(self, reply: Event) -> Event | None:
        return self.last_reply(self.reply_ending_in(reply)[0].parent)

    def turn_before(self, reply: Event) -> list[Event]:
        """List what the agent sent between a reply and the one before it."""
        keyed = (event for event in self.ancestry(self.reply_ending_in(reply)[0].parent) if event.key)
        return list(takewhile(lambda e: e.block.role is not Role.ASSISTANT and not e.is_ours, keyed))[::-1]

    def leads_to(self, event: Event, seq: int) -> bool:
        """Whether an event lies on the way to a place, since the agent's last compaction."""
        ends = (each.seq for each in self.ancestry(seq) if each.seq <= event.seq or each.tag is Tag.SUMMARY)
        return next(ends, 0) == event.seq

    def _fingerprint(self, reply: Event) -> int:
        if reply.seq not in self._reply_fingerprints:
            said = [event.block for event in self.reply_ending_in(reply) if not event.is_ours]
            self._reply_fingerprints[reply.seq] = reply_fingerprint(said)
        return self._reply_fingerprints[reply.seq]

    def _read_replies(self) -> None:
        for reply in self._unread_replies:
            self._replies_by_content[self._fingerprint(reply)].append(reply)
        self._unread_replies.clear()

    def has_aside(self, parent: int, block: Block) -> bool:
        return _aside_key(parent, block) in self._asides

    def window_at(self, seq: int) -> Window:
        """Find the window that is live at a place: the last one opened on the way there, or at the root."""
        opened = {window.at: window for window in self.windows.values() if window.at}
        places = (event.seq for event in self.ancestry(seq if opened else 0))
        if place := next((place for place in places if place in opened), 0):
            return opened[place]
        return next(window for window in reversed(self.windows.values()) if not window.at and not window.cut)

    def notes_on(self, lineage: Sequence[Event]) -> list[Note]:
        """List the notes as the model reads them on this path."""
        return notes_on({0, *(event.seq for event in lineage)}, self.notes) if self.notes else []


def _aside_key(parent: int, block: Block) -> int:
    return hashed(parent, block.kind, block.text, block.media)
