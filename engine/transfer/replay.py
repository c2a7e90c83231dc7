"""An agent's log, placed in its session's tree as if its requests had come through the gateway."""

from collections import defaultdict
from collections.abc import Callable
from datetime import UTC, datetime
from functools import partial
from typing import NamedTuple

from django.conf import settings
from django.utils.translation import gettext as _
from msgspec.structs import replace

from engine.agents import agent_named, label_of
from engine.agents.agent import Agent
from engine.agents.folders import folder_in
from engine.agents.labels import INJECTED
from engine.agents.logs.histories import Histories, LoggedHistory
from engine.agents.logs.transcript import ROOT, Entry, Transcript
from engine.archive import crossing, projects, prompts, records
from engine.archive.cache import Boundary, Placed
from engine.archive.heads import newest_call
from engine.archive.models import ErrorRecord, UsageRecord
from engine.archive.placement import place
from engine.archive.sessions import first_request_title, stored_model, stored_name, title_from
from engine.archive.tree import Tree
from engine.context import view
from engine.context.budget import Usage, scale_of, was_truncated
from engine.context.events import Event, Label, Role, Tag, Trigger, Window
from engine.context.identity import common_prefix_length, hashed, squashed
from engine.context.message import Message
from engine.context.tokens import tokens_of
from engine.operations import meter, receipts, refusals
from engine.operations.snapshots import session_budget
from engine.transfer.log_bill import LogBill
from engine.transfer.relayed import RelayedReplies
from engine.transfer.truncated_log import drop_torn_reply
from engine.wire import messages as anthropic
from engine.wire.prompt import Prompt, read_prompt

MESSAGES_AT_ONCE = 1000  # between two saves, so that a long import never keeps a live session waiting


def replay(log: Transcript, tree: Tree, pause: Callable[[], object]) -> None:
    """Add what the tree lacks. It is whole whenever `pause` is called, and may be saved then."""
    drop_torn_reply(log, tree)
    Replay(log, tree).advance(pause)


class _Call(NamedTuple):
    """A reply in the log, and the request that it answered."""

    entry: Entry
    sent: int  # the tokens of that request's messages
    request: int  # the seq at which it ended
    reply: Event
    is_new: bool  # to the archive


class Replay:
    """Places a log in a tree. It can go on as the log grows, at the cost of the new rows and the live window alone."""

    def __init__(self, log: Transcript, tree: Tree, *, live: bool = False) -> None:
        self.log, self.tree, self.options = log, tree, settings.OPTIONS
        self.live = live  # the log is where the session stands now, whatever the archive has
        self.histories = Histories(log)
        self.relayed = RelayedReplies(tree.index)
        self.bill = LogBill(log, tree)
        self.injected: set[int] = set()  # by `id`: the blocks that the log says the agent wrote
        self.agent = _with_injected(agent_named(log.agent), self.injected)
        self.prompt, self.prompt_of = _prompt_in(log), (log.system, log.tools)
        self.kept: Prompt | None = None  # the prompt that was archived last
        self.known = 0  # the last seq from before the present advance
        self.matched: set[int] = set()  # the windows whose compactions the log has come to
        self.asides: defaultdict[int, list[Entry]] = defaultdict(list)  # by the entry that they follow
        self.unlogged: int | None = None  # the tokens of the system prompt and tools that the log leaves out
        self.scale = 1.0  # by the newest report
        self.seqs = {ROOT: 0}  # by entry: its last event
        self.sizes = [0]  # the tokens before each message of the present history
        self.total = 0  # the tokens of all that has been placed
        self.unreported: _Call | None = None  # the newest, if its usage may still come in a later row

    def advance(self, pause: Callable[[], object], *, whole: bool = True) -> None:
        """Place the entries that have come since the last time. Unless `whole`, the newest reply may still grow."""
        log, tree, session = self.log, self.tree, self.tree.session
        self.known, end = session.last_seq, len(log.entries) if whole else self._newest_reply()
        self._take_in(log.entries[self.histories.walked : end])
        path = tree.cache.placed.path if tree.cache.placed else []
        self.relayed.read(self.known)
        for history in self.histories.up_to(end):
            if history.summary is not None and not self._has_window(log.entries[history.summary]):
                self._open_window(history, history.summary, path)
            for start in range(self._first_to_place(history), len(history.messages) + 1, MESSAGES_AT_ONCE):
                if tree.unsaved_events >= MESSAGES_AT_ONCE:
                    pause()
                path = self._place(history, start).path
        self._pass_relayed(self.histories.newest, messages := self.histories.as_sent())
        placed = place(tree, messages, self.agent, self.options)
        self.relayed.pass_over(session.last_seq)
        self._name()  # first, since the meter goes by the agent too
        if self._is_ahead(placed, is_end=end == len(log.entries)):
            self._describe()
            self._move_head(placed)
        else:
            meter.enter_window(session, tree.index.window_at(session.head).number)

    def _newest_reply(self) -> int:
        """Find the entry at which the newest reply starts, unless that is placed already. Else give the end."""
        entries, start = self.log.entries, len(self.log.entries)
        for index in reversed(range(self.histories.walked, len(entries))):
            entry = entries[index]
            if entry.aside:
                continue
            if entry.blocks[0].role is Role.ASSISTANT and entry.history is None:
                start = index
            elif start < len(entries) or entry.history is not None:
                break
        return start

    def _take_in(self, entries: list[Entry]) -> None:
        """Note what new entries say besides their messages, and what has changed in the earlier ones."""
        log = self.log
        if self.prompt_of != (log.system, log.tools):
            self.prompt, self.prompt_of = _prompt_in(log), (log.system, log.tools)
        if self.unreported and self.unreported.entry.usage:
            self._report(self.unreported)
        for entry in entries:
            if entry.injected:
                self.injected.update(map(id, entry.blocks))
            if entry.aside:
                self.asides[entry.parent].append(entry)
        for index in dict.fromkeys(entry.parent for entry in entries if entry.aside and entry.parent in self.seqs):
            self._set_aside(index)

    def _first_to_place(self, history: LoggedHistory) -> int:
        """Find the first message of a history that neither an earlier one nor the gateway has brought."""
        self._pass_relayed(history, history.messages)
        placed = self.tree.cache.placed
        done = common_prefix_length(history.messages, placed.messages) if placed else 0
        while done and not (placed and placed.boundaries[done].event):
            done -= 1
        self.sizes += [tokens_of(placed.path) if placed else 0] * (done + 1 - len(self.sizes))
        return done

    def _pass_relayed(self, history: LoggedHistory, messages: list[Message]) -> None:
        """Have the next placement start after the newest reply that came through the gateway."""
        tree = self.tree
        if not (tree.session.upstream and (newest := self.relayed.newest_in(history))):
            return
        position, reply = newest
        placed = tree.cache.placed
        if (
            placed
            and common_prefix_length(messages, placed.messages) > position
            and placed.boundaries[position + 1].event
        ):
            return
        path = tree.index.lineage(reply.seq)
        boundaries = [*[Boundary(0, None)] * (position + 1), Boundary(len(path), reply)]
        tree.cache.placed = Placed(messages[: position + 1], path, boundaries)
        for index in reversed(history.entries[: history.ends[position]]):
            reply = self.relayed.matched.get(index, reply)
            self.seqs.setdefault(index, reply.seq)

    def _place(self, history: LoggedHistory, start: int) -> Placed:
        placed = place(self.tree, history.messages[: start + MESSAGES_AT_ONCE], self.agent, self.options)
        del self.sizes[start + 1 :]
        for position in range(start, len(placed.messages)):
            (begins, before), (ends, event) = placed.boundaries[position : position + 2]
            self.sizes.append(self.sizes[-1] + tokens_of(placed.path[begins:ends]))
            fresh = [index for index in history.entries_of(position) if index not in self.seqs]
            if event is None:
                continue
            for index in fresh:
                self.seqs[index] = event.seq
                self._set_aside(index)
                if (entry := self.log.entries[index]).blocks[0].role is Role.ASSISTANT:
                    self._report(
                        _Call(entry, self.sizes[-2], before.seq if before else 0, event, event.seq > self.known)
                    )
            self.total += self.sizes[-1] - self.sizes[-2] if fresh else 0
        return placed

    def _set_aside(self, index: int) -> None:
        tree, parent = self.tree, self.seqs[index]
        for entry in self.asides.pop(index, []):
            if entry.error:
                self._note_refusal(entry, parent)
            if entry.usage:
                record = UsageRecord(
                    seq=parent, window=tree.session.window_no, time=entry.time, estimated=0, aside=True
                )
                self.bill.charge(entry, record, is_new=parent > self.known)
            for block in entry.blocks:
                if not tree.index.has_aside(parent, block):
                    named = replace(block, name=tree.index.tool_names.get(block.call_id, block.name))
                    tree.add(parent, named, Label(Tag.ASIDE), when=entry.time)

    def _note_refusal(self, entry: Entry, seq: int) -> None:
        """Keep a provider's error, unless an earlier import or the gateway has one at that place."""
        if seq > self.known or not self.tree.session.refusals.filter(at=seq).exists():
            row = refusals.row(self.tree, seq, stored_model(entry.model), entry.error, None)
            row.created, row.outcome = _moment(entry.time), ErrorRecord.Outcome.PASSED
            self.tree.attach(row)

    def _report(self, call: _Call) -> None:
        """Take a reply's usage, and put it on the bill. Codex logs that in a later row."""
        usage = call.entry.usage
        self.unreported = None if usage else call
        if not usage:
            return
        if self.unlogged is None:
            self.unlogged = 0 if self.log.tools else max(0, usage.input - call.sent - self._prompt_tokens())
        sent = call.sent + self._prompt_tokens()
        self.scale = scale_of(usage.input, sent)
        record = UsageRecord(seq=call.request, window=call.reply.window, time=call.reply.time, estimated=sent)
        if self.log.system:
            record.system_hash, record.tools_hash = self.prompt.system_hash, self.prompt.tools_hash
        self.bill.charge(call.entry, record, is_new=call.is_new, whole=self._whole_size(usage))

    def _whole_size(self, usage: Usage) -> int | None:
        """Estimate a request's size with the whole history, if a plugin has left some of that out."""
        session = self.tree.session
        if not self.tree.windows[session.window_no].by_plugin:
            return None
        return max(usage.input, min(session.window_tokens, round((self.total + self._prompt_tokens()) * session.scale)))

    def _prompt_tokens(self) -> int:
        return self.prompt.system_tokens + self.prompt.tools_tokens + (self.unlogged or 0)

    def _has_window(self, summary: Entry) -> bool:
        """Whether a plugin, the gateway or an earlier import opened this compaction's window. Each counts once."""
        text = squashed(summary.summary.text)
        waiting = (each for each in self.tree.windows.values() if each.is_carried and each.number not in self.matched)
        if window := next((each for each in waiting if squashed(each.anchor) in text), None):
            self.matched.add(window.number)
        return window is not None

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
        self.matched.add(window.number)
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

    def _is_ahead(self, placed: Placed, *, is_end: bool) -> bool:
        """Whether the log knows more than the archive, where the session may have gone on through the gateway."""
        head = self.tree.events.get(self.tree.session.head)
        if not placed.path or head is None:
            return bool(placed.path)
        is_new = any(event.seq > self.known for event in placed.path)
        if self.live:
            return is_new or is_end
        return is_new and (self.log.now >= head.time or not self.tree.session.upstream)

    def _describe(self) -> None:
        log, session = self.log, self.tree.session
        session.set_model(session.upstream, stored_model(log.model) or session.model, managed=session.managed)
        if not session.upstream:  # else the gateway has measured the real ones
            crossing.note_provider(session, "" if session.plugin else log.provider)
            meter.record_prompt(session, self._prompt_tokens() - self.prompt.tools_tokens, self.prompt.tools_tokens)
        if log.now:
            session.set_times(_moment(log.started), _moment(log.now))

    def _move_head(self, placed: Placed) -> None:
        tree, session = self.tree, self.tree.session
        session.move_head(placed.seq, placed.messages[-1].head_key, newest_call(placed.messages))
        meter.forget_report(session)
        window, budget = tree.index.window_at(placed.seq), session_budget(session)
        meter.record_shown(session, view.visible(placed.path, window, tree.events), window.number, budget)
        self._calibrate(placed.path, window)
        meter.update_totals(session, budget)

    def _calibrate(self, path: list[Event], window: Window) -> None:
        """Set the meter by the provider's last report, if that was made in the live window."""
        log, session = self.log, self.tree.session
        reports = ((log.entries[i].usage, self.seqs[i]) for i in reversed(self.histories.newest.entries))
        usage, seq = next((report for report in reports if report[0]), (None, 0))
        if usage and seq > window.at:
            replied = tokens_of(self.tree.index.segment(self.tree.events[seq]))
            sent = meter.own_tokens(session) - replied - tokens_of(event for event in path if event.seq > seq)
            if sent > 0 and not was_truncated(usage.input, sent, session.scale):
                meter.record_usage(session, usage, sent, replied)

    def _name(self) -> None:
        log, session = self.log, self.tree.session
        session.set_origin(
            agent=session.agent or log.agent,
            parent=session.parent_name or stored_name(log.parent),
            forked_from=session.forked_from or stored_name(log.forked_from),
        )
        projects.assign(session, log.folder or folder_in(log.agent, log.system, self.tree.events.values()))
        if title := title_from(log.title):
            session.set_title(title, by_agent=True)
        elif not session.title:
            session.set_title(first_request_title(self.tree.events.values()))
        if log.system and self.prompt is not self.kept and self.unlogged is not None:  # a usage record names it
            self.kept = self.prompt
            self.tree.on_save(partial(prompts.keep, session.user_id, self.prompt))


def _prompt_in(log: Transcript) -> Prompt:
    return read_prompt(anthropic, {"system": log.system, "tools": log.tools})


def _with_injected(agent: Agent, injected: set[int]) -> Agent:
    """Return an agent whose labels also follow its log's own word on who wrote a block."""
    return replace(agent, label=lambda block: agent.label(block) or (INJECTED if id(block) in injected else None))


def _moment(time: float) -> datetime:
    return datetime.fromtimestamp(time, UTC)
