"""One step, from a placed request to the archived reply. Each method is one visit to the tree, on a worker thread."""

import time
from collections.abc import Callable
from typing import TypeVar

from msgspec.structs import replace

from engine.archive import incidents, metrics, sessions
from engine.archive.models import Reading
from engine.archive.tree import ConflictError, Tree
from engine.context.budget import Usage
from engine.context.events import Block, Kind, Label, Tag
from engine.context.identity import hashed
from engine.operations import meter
from engine.step import policy
from engine.step.recovery import Recovery, Remedy, UpstreamError, output_room
from engine.step.state import StepState
from engine.tools import calls
from engine.wire.edits import output_limited
from engine.wire.protocol import Reply
from engine.wire.request import raw_fields

T = TypeVar("T")
MAX_ROUNDS = 8  # with our tools alone. Then the model is asked once more, with no tools to choose


class Step:
    def __init__(self, cursor: StepState) -> None:
        self.cursor = cursor
        self.said: list[Block] = []  # all that the agent has had of the reply
        self.rounds = 0
        self.recovery = Recovery()
        self.body = b""  # what goes upstream next
        self._prepare()
        if not cursor.may_save_later:
            cursor.save()

    def save(self) -> None:
        self.cursor.tree.transact(lambda _: self.cursor.save())

    def conclude(self, reply: Reply) -> bool:
        """Archive a reply and run its calls to our tools. True if another round follows, whose body is then ready."""
        if reply.usage:
            for kind in ("input", "output", "cached"):
                metrics.tokens.labels(kind).inc(max(0, getattr(reply.usage, kind)))
        return self._visit(lambda: self._conclude(reply))

    def break_off(self, reply: Reply) -> None:
        """Archive what came of a reply that did not end."""

        def keep() -> None:
            for block in filter(_says_something, reply.blocks):
                self.cursor.tree.add_aside(self.cursor.tip.seq, block)
            self.cursor.save()

        self._visit(keep)

    def recover(self, refused: UpstreamError) -> Remedy:
        """Where the remedy is to send again, the body is ready."""

        def recover() -> Remedy:
            self.cursor.look()
            remedy = self.recovery.remedy(self.cursor, refused)
            self.cursor.look()
            self._prepare(relieve=remedy is Remedy.CHANGED)
            self.cursor.save()
            return remedy

        return self._visit(recover)

    def _visit(self, work: Callable[[], T]) -> T:
        cursor = self.cursor
        path, tip, said, rounds = cursor.path, cursor.tip, self.said, self.rounds

        def from_the_start(tree: Tree) -> T:
            if tip.seq not in tree.events or tree.events[tip.seq].time != tip.time:
                raise LookupError("its request was not archived, and another server has written to the session since")
            cursor.path, cursor.tip, self.said, self.rounds = path, tip, said, rounds
            return work()

        return cursor.tree.transact(from_the_start)

    def _prepare(self, *, relieve: bool = True) -> None:
        cursor, request = self.cursor, self.cursor.incoming.request
        try:
            if relieve and cursor.is_main:
                policy.relieve(cursor)
        except ConflictError:
            raise
        except Exception as error:  # the last known window goes, with what is new (law 7)
            incidents.fault("Opening a window", error, cursor.tree.session)
            cursor.look()
        cursor.keep_prompt()
        history = request.protocol.HISTORY
        changes = cursor.outfit.fields | {history: cursor.outfit.fields[history] + cursor.rendering.messages}
        if 0 < (limit := self._output_limit()) < request.output_limit:
            changes |= output_limited(request, limit)
        if self.rounds >= MAX_ROUNDS:
            changes |= raw_fields({"tool_choice": request.protocol.NO_TOOL_CHOICE})
        self.body = request.body(changes)

    def _output_limit(self) -> int:
        cursor = self.cursor
        room = output_room(cursor.known.window_tokens, cursor.used_tokens) if cursor.known.counts_output else 0
        return min(filter(None, (room, self.recovery.output_limit)), default=0)

    def _conclude(self, reply: Reply) -> bool:
        cursor = self.cursor
        ours = [block for block in reply.blocks if calls.is_ours(cursor, block)]
        theirs = [block for block in reply.blocks if block not in ours]
        self.said, self.rounds = self.said + theirs, self.rounds + 1
        goes_on = bool(ours) and not any(block.kind is Kind.CALL for block in theirs) and self.rounds <= MAX_ROUNDS
        # The reply's identity sits on its last event. An agent need not resend an empty reply, so that has none.
        answered = not goes_on and any(_says_something(block) for block in self.said if block.kind is not Kind.THOUGHT)
        resent = cursor.as_resent(self.said) if answered else None
        key = hashed(cursor.asked.key if cursor.asked else 0, *resent.fingerprints) if resent else 0
        if cursor.is_main:
            self._take_reading(reply.usage)
        prefix_hash, blocks = cursor.rendering.total.prefix_hash, list(filter(_says_something, reply.blocks))
        if key and not blocks:  # only earlier rounds spoke
            blocks = [Block(self.said[0].role, Kind.TEXT, "")]
        for block in blocks:
            is_thought, is_last = block.kind is Kind.THOUGHT, block is blocks[-1] and not ours
            named = replace(block, name=cursor.incoming.request.model) if is_thought else block
            label = calls.label_of(cursor, block)
            event = cursor.append(named, label, key=key if is_last else 0, prefix_hash=prefix_hash if is_thought else 0)
            if cursor.is_main and reply.usage:
                cursor.tree.session.reported_own += event.tokens
        for call in ours:
            cursor.append(calls.run(cursor, call), Label(Tag.HIDDEN), key=key if call is ours[-1] else 0)
        if resent and cursor.is_main:
            cursor.move_head(resent.key, sessions.newest_call([resent]))
        cursor.look()
        if goes_on:
            self._prepare()
        cursor.save()
        return goes_on

    def _take_reading(self, usage: Usage | None) -> None:
        cursor, session, prompt = self.cursor, self.cursor.tree.session, self.cursor.outfit.prompt
        cursor.tree.attach(
            Reading(
                session_id=session.pk,
                seq=cursor.tip.seq,
                window=cursor.window.number,
                estimated=cursor.used_tokens,
                input=usage.input if usage else None,
                output=usage.output if usage else 0,
                cached=usage.cached if usage else 0,
                system_hash=prompt.system_hash,
                tools_hash=prompt.tools_hash,
                time=time.time(),
            )
        )
        session.hopeless = session.handed_tokens = 0
        if usage and session.window_no == cursor.window.number:  # unless a click has opened another meanwhile
            meter.calibrate(session, usage, cursor.own_tokens)
            meter.read(session, cursor.budget)


def _says_something(block: Block) -> bool:
    return block.kind is not Kind.TEXT or bool(block.text)
