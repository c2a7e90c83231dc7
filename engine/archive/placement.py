"""Placing a history in its session's tree: recognise what is known, put back what is Turnleaf's, archive the rest."""

from collections import defaultdict, deque
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import islice, takewhile

from msgspec.structs import replace

from engine.agents import label_of
from engine.agents.agent import Agent
from engine.archive import records
from engine.archive.alignment import Alignment, match_replies
from engine.archive.cache import Boundary, Placed
from engine.archive.index import REWRITTEN
from engine.archive.tree import Tree
from engine.context import view
from engine.context.commands import RECEIPT_MARKS, command_in
from engine.context.events import ANCHOR_HEADER, Block, Event, Kind, Label, Role, Tag, Trigger, Window
from engine.context.identity import common_prefix_length, hashed, same_content, squashed
from engine.context.message import Message
from engine.context.options import Options
from engine.context.tokens import count_block
from engine.wire.thoughts import RESENT

_NOTHING = Placed([], [], [Boundary(0, None)])


def place(
    tree: Tree,
    messages: Sequence[Message],
    agent: Agent,
    options: Options,
    uncut: Mapping[str, Block] | None = None,
    *,
    remember: bool = True,
) -> Placed:
    """Walk a history through the tree, and archive what is new. This neither saves the tree nor moves its head.

    `uncut` holds, by call id, the whole of results that the agent may have shortened. docs/placement.md has an example.
    With `remember`, the next walk starts where it parts from this one.
    """
    earlier = tree.cache.placed or _NOTHING
    done = common_prefix_length(messages, earlier.messages)
    boundaries = earlier.boundaries[: done + 1]
    path, end = earlier.path[: boundaries[-1].path_length], boundaries[-1].event
    alignment = Alignment(tree.index, messages, partial(label_of, agent), tree.session.last_seq)
    walk = _Walk(tree, messages, agent, options, uncut or {}, alignment, path, end)
    for i in range(done, len(messages)):
        if messages[i].is_reply:
            walk.take_reply(i)
        else:
            walk.take_message(i)
        boundaries.append(Boundary(len(walk.path), walk.place))
    placed = Placed(list(messages), walk.path, boundaries)
    if remember:
        tree.cache.placed = placed
    return placed


def shares_an_event(tree: Tree, messages: Sequence[Message]) -> bool:
    """Whether a history begins as one in the tree does, or holds a distinctive reply from there."""
    return hashed(0, messages[0].fingerprints[0]) in tree.index.keyed or bool(match_replies(tree.index, messages, 0))


@dataclass
class _Walk:
    """One pass over a history's messages, from the point where it parts from the history placed before."""

    tree: Tree
    messages: Sequence[Message]
    agent: Agent
    options: Options
    uncut: Mapping[str, Block]
    alignment: Alignment
    path: list[Event]
    place: Event | None  # the archived event that the last message ended at
    _window: int = 0  # the number of a window that this walk opened

    @property
    def _seq(self) -> int:
        return self.place.seq if self.place else 0

    def _add(self, parent: int, block: Block, label: Label, *, key: int = 0, when: float) -> Event:
        return self.tree.add(parent, block, label, key=key, when=when, window=self._window)

    def take_message(self, i: int) -> None:
        message = self.messages[i]
        for n, (block, fingerprint) in enumerate(zip(message.blocks, message.fingerprints, strict=True)):
            key = hashed(self.place.key if self.place else 0, fingerprint)
            event = self._known(key, fingerprint) or self.alignment.find_block(i, n, self._seq)
            event = event or self._add_block(block, key, message.time, self._after(i))
            if not same_content(block, event.block):
                topic = "" if block.kind is Kind.RESULT else REWRITTEN
                self.tree.add_aside(event.seq, replace(block, name=event.block.name), topic)
            self.path += [*self.tree.index.segment(event)[:-1], _as_resent(event, block)]
            self.place = event
        if summaries := [event for event in self.path[-len(message.blocks) :] if event.tag is Tag.SUMMARY]:
            self.path += self._unseen_step(summaries[0], self._after(i))

    def _after(self, i: int) -> Iterator[Message]:
        return (self.messages[later] for later in range(i + 1, len(self.messages)))

    def _unseen_step(self, summary: Event, later: Iterator[Message]) -> list[Event]:
        """Return the step to put back after a summary: one whose result the agent compacted before the model saw it."""
        window = self._compaction_carried_by(summary.block)
        if window is None or window.by_plugin or self.tree.events[window.at].block.kind is not Kind.RESULT:
            return []
        step = list(takewhile(lambda event: event.seq >= window.cut, self.tree.index.ancestry(window.at)))[::-1]
        keeps_it = any(call.call_id == step[-1].block.call_id for message in later for call in message.calls)
        return [] if keeps_it else step

    def take_reply(self, i: int) -> None:
        message, is_prefill = self.messages[i], i == len(self.messages) - 1
        key = hashed(self.place.key if self.place else 0, message.fingerprints[0])
        known = self._known(key, message.fingerprints[0]) or self.alignment.find_reply(i, self._seq)
        if not (known or is_prefill or message.calls):
            known = self._find_by_excerpt(message)
        self.place = known or self._add_reply(message, key)
        segment = self.tree.index.reply_ending_in(self.place)
        for block in _new_blocks(message.blocks, segment):
            self.tree.add_aside(self.place.seq, block)
        has_rounds = any(event.tag is Tag.HIDDEN for event in segment)
        self.path += _less_dropped_calls(segment, message) if has_rounds else _reply_as_resent(segment, message.blocks)

    def _known(self, key: int, fingerprint: int) -> Event | None:
        return self.tree.index.keyed.get(key) or self.tree.index.find_equivalent(self.place, fingerprint)

    def _find_by_excerpt(self, message: Message) -> Event | None:
        """Find the reply of which this is a part, if a window opened right after it: that window must still hold."""
        for window in self.tree.windows.values():
            if self.place and window.at > self.place.seq and (last := self.tree.events[window.at]).key:
                reply = self.tree.index.segment(last)
                if reply[0].parent == self.place.seq and last.block.role is Role.ASSISTANT:
                    return None if _new_blocks(message.blocks, reply) else last
        return None

    def _parent(self, *, replying: bool) -> int:
        ours = self.tree.index.own_events_after(self._seq, replying=replying)
        return ours[-1].seq if ours else self._seq

    def _add_reply(self, message: Message, key: int) -> Event:
        label = Label(Tag.COMMAND if _is_receipt(message) and self._follows_command() else Tag.PLAIN)
        parent = self._parent(replying=True)
        if self._is_summary(message):
            window = self._compaction_carried_by(message.blocks[-1])
            label, parent = Label(Tag.SUMMARY), window.at if window else self._open_for_summary(message.blocks[-1])
        for block in message.blocks[:-1]:
            parent = self._add(parent, block, label, when=message.time).seq
        return self._add(parent, message.blocks[-1], label, key=key, when=message.time)

    def _is_summary(self, reply: Message) -> bool:
        """Whether a reply answers only the agent's own text at the start of a history, and so is its summary."""
        if not self.path and reply.blocks[0].is_compaction:  # the provider wrote it, and the agent kept nothing else
            return bool(self.tree.session.head)
        unasked = bool(self.path) and all(event.tag is Tag.INJECTED for event in self.path)
        return unasked and bool(self.tree.session.head) and not reply.calls

    def _follows_command(self) -> bool:
        said = (e for e in reversed(self.path) if e.tag in (Tag.PLAIN, Tag.COMMAND) and e.block.role is not Role.SYSTEM)
        return any(event.tag is Tag.COMMAND for event in islice(said, 1))

    def _add_block(self, block: Block, key: int, when: float, later: Iterator[Message]) -> Event:
        tree, parent = self.tree, self._parent(replying=False)
        if block.kind is Kind.RESULT:
            if not block.media_tokens and len((whole := self.uncut.get(block.call_id, block)).text) > len(block.text):
                block = replace(block, text=whole.text, media=b"")
            block = replace(block, name=tree.index.tool_names.get(block.call_id, ""))
            return self._add(parent, block, label_of(self.agent, block), key=key, when=when)
        label = label_of(self.agent, block, self.place)
        if command_in(block, self.options) and not _answered_by_model(later):
            label = Label(Tag.COMMAND)
        elif window := self._compaction_carried_by(block):
            label, parent = Label(Tag.SUMMARY), window.at
        elif label.tag is Tag.SUMMARY and tree.session.head and not self._has_replies():
            parent = self._open_for_summary(block)
        return self._add(parent, block, label, key=key, when=when)

    def _has_replies(self) -> bool:
        return any(event.block.role is Role.ASSISTANT for event in self.path)

    def _compaction_carried_by(self, block: Block) -> Window | None:
        if ANCHOR_HEADER not in block.text:
            return None
        compactions = (w for w in reversed(self.tree.index.windows.values()) if w.is_carried)
        return next((window for window in compactions if view.carries(block.text, window)), None)

    def _open_for_summary(self, summary: Block) -> int:
        """Open a window for a summary that a model wrote for the agent, and return the seq that it follows."""
        tree, session = self.tree, self.tree.session
        window = Window(
            number=max(tree.windows) + 1,
            at=session.head,
            cut=session.last_seq + 1,
            anchor=summary.text,
            trigger=Trigger.COMPACTION,
            previous=session.window_no,
        )
        tree.attach(records.window_row(session, window))
        self._window = window.number
        return window.at


def _is_receipt(reply: Message) -> bool:
    return reply.blocks[-1].text.startswith(RECEIPT_MARKS)


def _answered_by_model(later: Iterator[Message]) -> bool:
    """Whether a model answered a command, as before the session came to Turnleaf. It is then a plain request."""
    reply = next((message for message in later if message.is_reply), None)
    return reply is not None and not _is_receipt(reply)


def _as_resent(event: Event, block: Block) -> Event:
    """Return an archived event with the agent's version of its block, which is the one that goes upstream."""
    if block.text == event.block.text and block.media == event.block.media:
        return replace(event, block=block)
    return replace(event, block=block, tokens=count_block(block), prefix_hash=0)


def _reply_as_resent(segment: list[Event], blocks: Sequence[Block]) -> list[Event]:
    """Pair a resent reply's blocks with their archived events, and put back the thoughts that the agent dropped."""
    archived: defaultdict[tuple[Kind, str], deque[Event]] = defaultdict(deque)
    for event in segment:
        if not event.is_ours:
            archived[event.block.kind, event.block.call_id].append(event)
    resent = [_as_resent((archived[b.kind, b.call_id] or deque(segment[-1:])).popleft(), b) for b in blocks]
    dropped = [] if any(block.kind is Kind.THOUGHT for block in blocks) else archived[Kind.THOUGHT, ""]
    return [*(event for event in segment if event.is_ours), *dropped, *resent]


def _less_dropped_calls(segment: list[Event], resent: Message) -> list[Event]:
    """Leave out the calls that the agent did not resend, since no result follows them (law 4). Mark the thoughts."""
    kept = {call.call_id for call in resent.calls}
    events = [e for e in segment if e.is_ours or e.block.kind is not Kind.CALL or e.block.call_id in kept]
    if not any(block.kind is Kind.THOUGHT for block in resent.blocks):
        return events
    return [replace(e, topic=RESENT) if e.block.kind is Kind.THOUGHT else e for e in events]


def _new_blocks(blocks: Sequence[Block], segment: list[Event]) -> list[Block]:
    """List the blocks of a resent reply that say what the archived one does not."""
    archived = [event.block for event in segment]

    def is_known(block: Block) -> bool:
        alike = [other for other in archived if other.kind is block.kind]
        if any(same_content(block, other) for other in alike):
            return True
        is_prose = block.kind in (Kind.TEXT, Kind.THOUGHT)
        return is_prose and squashed(block.text) in "".join(squashed(other.text) for other in alike)

    return [block for block in blocks if not is_known(block)]
