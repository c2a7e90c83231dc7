"""An agent's log, placed in its session's tree as if its requests had come through the gateway."""

from collections import defaultdict
from collections.abc import Callable
from datetime import UTC, datetime
from functools import partial

from django.utils.translation import gettext as _
from msgspec.structs import replace

from engine.agents import agent_named, label_of
from engine.agents.agent import Agent
from engine.agents.labels import INJECTED
from engine.agents.logs.histories import History, as_pruned, histories
from engine.agents.logs.transcript import ROOT, Entry, Transcript
from engine.archive import prompts, records
from engine.archive.models import Reading
from engine.archive.placement import Placed, place
from engine.archive.sessions import first_request_title, newest_call, stored_model, stored_name, title_from
from engine.archive.tree import Tree
from engine.context.budget import Usage, scale_of, was_truncated
from engine.context.cut import Snapshot, tokens_of
from engine.context.events import Event, Label, Tag, Trigger, Window
from engine.context.identity import hashed, squashed
from engine.operations import meter, receipts
from engine.operations.snapshots import snapshot_at_head
from engine.wire import messages as anthropic
from engine.wire.prompt import read_prompt

MESSAGES_AT_ONCE = 1000  # between two saves, so that a long import never keeps a live session waiting


def replay(log: Transcript, tree: Tree, pause: Callable[[], object]) -> None:
    """Add what the tree lacks. It is whole whenever `pause` is called, and may be saved then."""
    _Replay(log, tree, pause).run()


class _Replay:
    def __init__(self, log: Transcript, tree: Tree, pause: Callable[[], object]) -> None:
        self.log, self.tree, self.pause = log, tree, pause
        self.agent = _agent_of(log)
        self.prompt = read_prompt(anthropic, {"system": log.system, "tools": log.tools})
        self.unlogged: int | None = None  # the tokens of the system prompt and tools that the log leaves out
        self.scale = 1.0  # by the newest report
        self.known = tree.session.last_seq
        self.anchors = [squashed(w.anchor) for w in tree.windows.values() if w.trigger is Trigger.COMPACTION]
        self.seqs = {ROOT: 0}  # by entry: its last event
        self.sizes = [0]  # the tokens before each passage of the present history
        self.asides: defaultdict[int, list[Entry]] = defaultdict(list)
        for entry in log.entries:
            if entry.aside:
                self.asides[entry.parent].append(entry)

    def run(self) -> None:
        session, path = self.tree.session, list[Event]()
        self._set_aside(ROOT)
        for history in histories(self.log):
            if history.summary is not None and not self._has_window(self.log.entries[history.summary]):
                self._open_window(history, history.summary, path)
            for start in range(history.shared, len(history.messages) + 1, MESSAGES_AT_ONCE):
                self.pause()
                path = self._place(history, start).path
        placed = place(self.tree, as_pruned(self.log), self.agent)
        if self._is_ahead(placed):
            self._describe()
            self._move_head(placed)
        else:
            session.window_no = self.tree.window_at(session.head).number
        self._name()

    def _place(self, history: History, start: int) -> Placed:
        placed = place(self.tree, history.messages[: start + MESSAGES_AT_ONCE], self.agent)
        del self.sizes[start + 1 :]
        for position in range(start, len(placed.messages)):
            (begins, before), (ends, event) = placed.marks[position : position + 2]
            self.sizes.append(self.sizes[-1] + tokens_of(placed.path[begins:ends]))
            for index in history.entries_of(position):
                if event and index not in self.seqs:
                    self.seqs[index] = event.seq
                    self._set_aside(index)
                    if usage := self.log.entries[index].usage:
                        self._report(usage, self.sizes[-2], before.seq if before else 0, event)
        return placed

    def _set_aside(self, index: int) -> None:
        tree, parent = self.tree, self.seqs[index]
        for entry in self.asides.pop(index, []):
            for block in entry.blocks:
                if not tree.has_aside(parent, block):
                    named = replace(block, name=tree.tool_names.get(block.call_id, block.name))
                    tree.add(parent, named, Label(Tag.ASIDE), when=entry.time)

    def _report(self, usage: Usage, sent: int, request: int, reply: Event) -> None:
        if self.unlogged is None:
            self.unlogged = 0 if self.log.tools else max(0, usage.input - sent - self._prompt_tokens())
        self.scale = scale_of(usage.input, sent + self._prompt_tokens())
        if reply.seq > self.known:
            reading = Reading(session=self.tree.session, seq=request, window=reply.window, time=reply.time)
            reading.estimated, reading.input = sent + self._prompt_tokens(), usage.input
            reading.output, reading.cached = usage.output, usage.cached
            if self.log.system:
                reading.system_hash, reading.tools_hash = self.prompt.system_hash, self.prompt.tools_hash
            self.tree.attach(reading)

    def _prompt_tokens(self) -> int:
        return self.prompt.system_tokens + self.prompt.tools_tokens + (self.unlogged or 0)

    def _has_window(self, summary: Entry) -> bool:
        """From an earlier import, or from the gateway. Each window answers for one compaction."""
        text = squashed(summary.summary.text)
        anchor = next((anchor for anchor in self.anchors if anchor in text), None)
        if anchor is not None:
            self.anchors.remove(anchor)
        return anchor is not None

    def _open_window(self, history: History, index: int, path: list[Event]) -> None:
        """The summary is the window's anchor, and hangs on the last event of the path that it stands for."""
        tree, session, entry = self.tree, self.tree.session, self.log.entries[index]
        position = history.entries.index(index)
        before = history.messages[: sum(end <= position for end in history.ends)]
        start, tail = place(tree, before, self.agent).place, history.entries[position + 1 :]
        window = Window(
            number=max(tree.windows) + 1,
            at=self.seqs[entry.parent],
            cut=tree.segment(tree.events[self.seqs[tail[0]]])[0].seq if tail else session.last_seq + 1,
            anchor=entry.summary.text,
            trigger=Trigger.COMPACTION,
            previous=session.window_no,
        )
        session.window_no, parent, key, size = window.number, window.at, start.key if start else 0, 0
        for block, fingerprint in zip(entry.blocks, history.messages[len(before)].fingerprints, strict=True):
            label = Label(Tag.SUMMARY) if block is entry.summary else label_of(self.agent, block)
            event = tree.add(parent, block, label, key=hashed(key, fingerprint), when=entry.time)
            parent, key, size = event.seq, event.key, size + event.tokens
        gone = path[: next((i for i, event in enumerate(path) if event.seq == window.cut), len(path))]
        row = records.window_row(session, window)
        row.created, row.archived_events = _moment(entry.time), len(gone)
        row.archived_tokens = round(tokens_of(gone) * self.scale)
        row.tokens_before = round((tokens_of(path) + self._prompt_tokens()) * self.scale)
        row.tokens_after = row.tokens_before - row.archived_tokens + round(size * self.scale)
        row.receipt = receipts.success(_("Window #%d opened by the agent's own compaction") % window.number)
        tree.attach(row)

    def _is_ahead(self, placed: Placed) -> bool:
        """Whether the log knows more than the archive, where the session may have gone on through the gateway."""
        head = self.tree.events.get(self.tree.session.head)
        is_new = any(event.seq > self.known for event in placed.path)
        return head is None or (is_new and (self.log.now >= head.time or not self.tree.session.upstream))

    def _describe(self) -> None:
        log, session = self.log, self.tree.session
        session.model = stored_model(log.model) or session.model
        if not session.upstream:  # else the gateway has measured the real ones
            session.tools_tokens = self.prompt.tools_tokens
            session.system_tokens = self._prompt_tokens() - session.tools_tokens
        if log.now:
            session.created, session.updated = min(session.created, _moment(log.started)), _moment(log.now)

    def _move_head(self, placed: Placed) -> None:
        session = self.tree.session
        session.head, session.reported_tokens = placed.seq, 0
        session.head_key, session.head_call = placed.messages[-1].key, newest_call(placed.messages)
        snapshot = snapshot_at_head(self.tree)
        meter.measure(session, snapshot, snapshot.window)
        self._calibrate(snapshot)
        meter.read(session, snapshot.budget)

    def _calibrate(self, snapshot: Snapshot) -> None:
        """By the provider's last report, if that was made in the live window."""
        log, session = self.log, self.tree.session
        reports = ((log.entries[i].usage, self.seqs[i]) for i in reversed(log.history(log.head)))
        usage, seq = next((report for report in reports if report[0]), (None, 0))
        if usage and seq > snapshot.window.at:
            replied = tokens_of(self.tree.segment(self.tree.events[seq]))
            sent = meter.own_tokens(session) - replied - tokens_of(event for event in snapshot.path if event.seq > seq)
            if sent > 0 and not was_truncated(usage.input, sent, session.scale):
                meter.calibrate(session, usage, sent)
                session.reported_own += replied

    def _name(self) -> None:
        log, session = self.log, self.tree.session
        session.agent = session.agent or log.agent
        session.parent_name = session.parent_name or stored_name(log.parent)
        session.forked_from = session.forked_from or stored_name(log.forked_from)
        if title := title_from(log.title):
            session.title, session.titled = title, True
        elif not session.title:
            session.title = first_request_title(self.tree.events.values())
        if log.system and session.last_seq > self.known and self.unlogged is not None:  # a reading names it
            self.tree.on_save(partial(prompts.keep, session.user_id, self.prompt))


def _agent_of(log: Transcript) -> Agent:
    """A log knows who wrote a block even where its wording does not tell."""
    agent = agent_named(log.agent)
    injected = {id(block) for entry in log.entries if entry.injected for block in entry.blocks}
    return replace(agent, label=lambda block: agent.label(block) or (INJECTED if id(block) in injected else None))


def _moment(time: float) -> datetime:
    return datetime.fromtimestamp(time, UTC)
