"""An agent's log, placed in its session's tree as if its requests had come through the gateway."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import partial

from django.conf import settings
from django.utils.translation import gettext as _
from msgspec.structs import replace

from engine.agents import agent_named, label_of
from engine.agents.agent import Agent
from engine.agents.labels import INJECTED
from engine.agents.logs.histories import LoggedHistory, as_pruned, histories
from engine.agents.logs.transcript import ROOT, Entry, Transcript
from engine.archive import projects, prompts, records
from engine.archive.cache import Placed
from engine.archive.heads import newest_call
from engine.archive.models import ErrorRecord, UsageRecord
from engine.archive.placement import place
from engine.archive.sessions import first_request_title, stored_model, stored_name, title_from
from engine.archive.tree import Tree
from engine.context.budget import Usage, scale_of, was_truncated
from engine.context.events import Event, Label, Tag, Trigger, Window
from engine.context.identity import hashed, squashed
from engine.context.options import Options
from engine.context.snapshot import Snapshot
from engine.context.tokens import tokens_of
from engine.operations import billing, meter, receipts, refusals
from engine.operations.snapshots import snapshot_at_head
from engine.transfer.truncated_log import drop_torn_reply
from engine.wire import messages as anthropic
from engine.wire.prompt import Prompt, read_prompt

MESSAGES_AT_ONCE = 1000  # between two saves, so that a long import never keeps a live session waiting


def replay(log: Transcript, tree: Tree, pause: Callable[[], object]) -> None:
    """Add what the tree lacks. It is whole whenever `pause` is called, and may be saved then."""
    drop_torn_reply(log, tree)
    prompt = read_prompt(anthropic, {"system": log.system, "tools": log.tools})
    anchors = [squashed(window.anchor) for window in tree.windows.values() if window.trigger is Trigger.COMPACTION]
    asides: defaultdict[int, list[Entry]] = defaultdict(list)
    for entry in log.entries:
        if entry.aside:
            asides[entry.parent].append(entry)
    _Replay(log, tree, pause, _agent_of(log), settings.OPTIONS, prompt, tree.session.last_seq, anchors, asides).run()


@dataclass
class _Replay:
    log: Transcript
    tree: Tree
    pause: Callable[[], object]
    agent: Agent
    options: Options
    prompt: Prompt
    known: int  # the last seq from before this import
    anchors: list[str]  # of the compactions that the tree has, and the log has not yet come to
    asides: defaultdict[int, list[Entry]]  # by the entry that they follow
    unlogged: int | None = None  # the tokens of the system prompt and tools that the log leaves out
    scale: float = 1.0  # by the newest report
    seqs: dict[int, int] = field(default_factory=lambda: {ROOT: 0})  # by entry: its last event
    refused: set[int] = field(default_factory=set)  # the seqs that a stored refusal follows
    sizes: list[int] = field(default_factory=lambda: [0])  # the tokens before each message of the present history

    def run(self) -> None:
        session, path = self.tree.session, list[Event]()
        self.refused = set(session.refusals.values_list("at", flat=True)) if self.known else set()
        self._set_aside(ROOT)
        for history in histories(self.log):
            if history.summary is not None and not self._has_window(self.log.entries[history.summary]):
                self._open_window(history, history.summary, path)
            for start in range(history.shared, len(history.messages) + 1, MESSAGES_AT_ONCE):
                self.pause()
                path = self._place(history, start).path
        placed = place(self.tree, as_pruned(self.log), self.agent, self.options)
        self._name()  # first, since the meter goes by the agent too
        if self._is_ahead(placed):
            self._describe()
            self._move_head(placed)
        else:
            meter.enter_window(session, self.tree.index.window_at(session.head).number)

    def _place(self, history: LoggedHistory, start: int) -> Placed:
        placed = place(self.tree, history.messages[: start + MESSAGES_AT_ONCE], self.agent, self.options)
        del self.sizes[start + 1 :]
        for position in range(start, len(placed.messages)):
            (begins, before), (ends, event) = placed.boundaries[position : position + 2]
            self.sizes.append(self.sizes[-1] + tokens_of(placed.path[begins:ends]))
            for index in history.entries_of(position):
                if event and index not in self.seqs:
                    self.seqs[index] = event.seq
                    self._set_aside(index)
                    if usage := self.log.entries[index].usage:
                        self._report(
                            usage, self.log.entries[index].model, self.sizes[-2], before.seq if before else 0, event
                        )
        return placed

    def _set_aside(self, index: int) -> None:
        tree, parent = self.tree, self.seqs[index]
        for entry in self.asides.pop(index, []):
            if entry.error:
                self._note_refusal(entry, parent)
            for block in entry.blocks:
                if not tree.index.has_aside(parent, block):
                    named = replace(block, name=tree.index.tool_names.get(block.call_id, block.name))
                    tree.add(parent, named, Label(Tag.ASIDE), when=entry.time)

    def _note_refusal(self, entry: Entry, seq: int) -> None:
        """Keep a provider's error, unless an earlier import or the gateway has one at that place."""
        if seq not in self.refused:
            row = refusals.row(self.tree, seq, stored_model(entry.model), entry.error, None)
            row.created, row.outcome = _moment(entry.time), ErrorRecord.Outcome.PASSED
            self.tree.attach(row)

    def _report(self, usage: Usage, model: str, sent: int, request: int, reply: Event) -> None:
        if self.unlogged is None:
            self.unlogged = 0 if self.log.tools else max(0, usage.input - sent - self._prompt_tokens())
        self.scale = scale_of(usage.input, sent + self._prompt_tokens())
        if reply.seq > self.known:
            record = UsageRecord(session=self.tree.session, seq=request, window=reply.window, time=reply.time)
            record.estimated, record.model = sent + self._prompt_tokens(), stored_model(model or self.log.model)
            if self.log.system:
                record.system_hash, record.tools_hash = self.prompt.system_hash, self.prompt.tools_hash
            billing.charge(self.tree, record, usage, "", self.options)

    def _prompt_tokens(self) -> int:
        return self.prompt.system_tokens + self.prompt.tools_tokens + (self.unlogged or 0)

    def _has_window(self, summary: Entry) -> bool:
        """Whether an earlier import or the gateway opened this compaction's window. Each counts once."""
        text = squashed(summary.summary.text)
        anchor = next((anchor for anchor in self.anchors if anchor in text), None)
        if anchor is not None:
            self.anchors.remove(anchor)
        return anchor is not None

    def _open_window(self, history: LoggedHistory, index: int, path: list[Event]) -> None:
        """Open a window whose anchor is the agent's summary, after the last event that it stands for."""
        tree, session, entry = self.tree, self.tree.session, self.log.entries[index]
        position = history.entries.index(index)
        before = history.messages[: sum(end <= position for end in history.ends)]
        start, tail = place(tree, before, self.agent, self.options).end, history.entries[position + 1 :]
        window = Window(
            number=max(tree.windows) + 1,
            at=self.seqs[entry.parent],
            cut=tree.index.segment(tree.events[self.seqs[tail[0]]])[0].seq if tail else session.last_seq + 1,
            anchor=entry.summary.text,
            trigger=Trigger.COMPACTION,
            previous=session.window_no,
        )
        meter.enter_window(session, window.number)
        parent, key, size = window.at, start.key if start else 0, 0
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
        session.set_model(session.upstream, stored_model(log.model) or session.model, managed=session.managed)
        if not session.upstream:  # else the gateway has measured the real ones
            meter.record_prompt(session, self._prompt_tokens() - self.prompt.tools_tokens, self.prompt.tools_tokens)
        if log.now:
            session.set_times(_moment(log.started), _moment(log.now))

    def _move_head(self, placed: Placed) -> None:
        session = self.tree.session
        session.move_head(placed.seq, placed.messages[-1].head_key, newest_call(placed.messages))
        meter.forget_report(session)
        snapshot = snapshot_at_head(self.tree)
        meter.record_window(session, snapshot, snapshot.window)
        self._calibrate(snapshot)
        meter.update_totals(session, snapshot.budget)

    def _calibrate(self, snapshot: Snapshot) -> None:
        """Set the meter by the provider's last report, if that was made in the live window."""
        log, session = self.log, self.tree.session
        reports = ((log.entries[i].usage, self.seqs[i]) for i in reversed(log.history(log.head)))
        usage, seq = next((report for report in reports if report[0]), (None, 0))
        if usage and seq > snapshot.window.at:
            replied = tokens_of(self.tree.index.segment(self.tree.events[seq]))
            sent = meter.own_tokens(session) - replied - tokens_of(event for event in snapshot.path if event.seq > seq)
            if sent > 0 and not was_truncated(usage.input, sent, session.scale):
                meter.record_usage(session, usage, sent, replied)

    def _name(self) -> None:
        log, session = self.log, self.tree.session
        session.set_origin(
            agent=session.agent or log.agent,
            parent=session.parent_name or stored_name(log.parent),
            forked_from=session.forked_from or stored_name(log.forked_from),
        )
        projects.assign(session, log.folder or projects.folder_in(log.agent, log.system, self.tree.events.values()))
        if title := title_from(log.title):
            session.set_title(title, by_agent=True)
        elif not session.title:
            session.set_title(first_request_title(self.tree.events.values()))
        if log.system and session.last_seq > self.known and self.unlogged is not None:  # a usage record names it
            self.tree.on_save(partial(prompts.keep, session.user_id, self.prompt))


def _agent_of(log: Transcript) -> Agent:
    """Return a log's agent, with labels that also follow the log's own word on who wrote a block."""
    agent = agent_named(log.agent)
    injected = {id(block) for entry in log.entries if entry.injected for block in entry.blocks}
    return replace(agent, label=lambda block: agent.label(block) or (INJECTED if id(block) in injected else None))


def _moment(time: float) -> datetime:
    return datetime.fromtimestamp(time, UTC)
