"""A session's events, windows and notes in memory, and the ways to find them."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from engine.context.events import Block, Event, Kind, Note, Role, Tag, Trigger, Window
from engine.context.identity import call_signature, hashed
from engine.context.view import carries

EVENT_OVERHEAD_BYTES = 700


class Branches:
    """An event with a key is one that the agent resends. Those without lead up to one: the earlier blocks of a
    reply, reminders, and rounds with Turnleaf's tools. Together they are a segment."""

    def __init__(self) -> None:
        self.clear()

    def clear(self) -> None:
        self.events: dict[int, Event] = {}
        self.windows: dict[int, Window] = {1: Window()}
        self.notes: list[Note] = []  # every version, oldest first
        self.size = 0  # roughly, in bytes
        self.keyed: dict[int, Event] = {}
        self.tool_names: dict[str, str] = {}  # by call id
        self._replies_by_call: defaultdict[int, list[Event]] = defaultdict(list)
        self._unkeyed_child: dict[int, Event] = {}
        self._replied: set[int] = set()
        self._asides: set[int] = set()
        self._bases: dict[int, int] = {}  # by an injected block's key: that of the last event before it that is none
        self._injected_after: defaultdict[int, list[int]] = defaultdict(list)  # the other way round

    def index(self, event: Event) -> None:
        block = event.block
        self.events[event.seq] = event
        self.size += len(block.text) + len(block.extra) + len(block.media) + EVENT_OVERHEAD_BYTES
        if block.kind is Kind.CALL:
            self.tool_names[block.call_id] = block.name
        if event.tag is Tag.ASIDE:
            self._asides.add(_aside_key(event.parent, block))
        elif not event.key:
            self._unkeyed_child[event.parent] = event
        else:
            self.keyed[event.key] = event
            if event.tag in (Tag.STANDING, Tag.INJECTED):
                base = self._bases[event.key] = self._base_before(event)
                self._injected_after[base].append(event.key)
            if event.tag is Tag.HIDDEN or _is_reply(event):
                self._replied.add(event.parent)
                for call in self.segment(event):
                    if call.is_agents_call:
                        self._replies_by_call[hash(call_signature(call.block))].append(event)

    def ancestry(self, seq: int) -> Iterator[Event]:
        while seq:
            yield (event := self.events[seq])
            seq = event.parent

    def lineage(self, seq: int) -> list[Event]:
        """From the root to this event."""
        return list(self.ancestry(seq))[::-1]

    def segment(self, last: Event) -> list[Event]:
        events = [last]
        while (before := self.events.get(events[-1].parent)) and not before.key:
            events.append(before)
        return events[::-1]

    def reply_ending_in(self, last: Event) -> list[Event]:
        """Its segment, after that of the prefill which it continued."""
        events = self.segment(last)
        while (begun := self.events.get(events[0].parent)) and _is_reply(begun) and last.tag is not Tag.SUMMARY:
            events = self.segment(begun) + events
        return events

    def own_events_after(self, place: int, *, replying: bool) -> list[Event]:
        """What Turnleaf put after a place, and must put there again (law 3): reminders, and rounds with its tools.
        The rounds that led to a reply belong to it, and count only if a changed copy of it takes its place."""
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
        """The event that says the same at the same point of the conversation, but after other injected blocks (a log
        lacks them) or from before the compaction that kept it."""
        bases = [self._bases.get(place.key, place.key) if place else 0]
        if (summary := self.keyed.get(bases[0])) and summary.tag is Tag.SUMMARY:
            kept = (w for w in self.windows.values() if w.cut <= w.at and w.trigger is Trigger.COMPACTION)
            cuts = (self.events.get(w.cut) for w in kept if carries(summary.block.text, w))
            bases += [self._base_before(cut) for cut in cuts if cut][::-1]
        keys = (hashed(key, fingerprint) for base in bases for key in (base, *self._injected_after.get(base, ())))
        return next((self.keyed[key] for key in keys if key in self.keyed and key not in self._bases), None)

    def _base_before(self, event: Event) -> int:
        before = self.events.get(self.segment(event)[0].parent)
        return self._bases.get(before.key, before.key) if before else 0

    def reply_with(self, call: Block) -> Event | None:
        """The last event of the one reply that made this call."""
        replies = self._replies_by_call.get(hash(call_signature(call)), [])
        return replies[0] if len(replies) == 1 else None

    def has_aside(self, parent: int, block: Block) -> bool:
        return _aside_key(parent, block) in self._asides

    def window_at(self, seq: int) -> Window:
        """The window that is live at a place: the last one opened on the way there."""
        opened = {window.at: window for window in self.windows.values() if window.at}
        places = (event.seq for event in self.ancestry(seq if opened else 0))
        return opened.get(next((place for place in places if place in opened), 0), self.windows[1])

    def notes_on(self, lineage: Sequence[Event]) -> list[Note]:
        """The newest version of each note that was written on this path."""
        places = {0, *(event.seq for event in lineage)}
        newest = {note.name: note for note in self.notes if note.at in places}
        return [note for note in newest.values() if note.text]


def _is_reply(event: Event) -> bool:
    return event.block.role is Role.ASSISTANT and event.tag is Tag.PLAIN


def _aside_key(parent: int, block: Block) -> int:
    return hashed(parent, block.kind, block.text, block.media)
