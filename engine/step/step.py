"""One step, top to bottom. The gateway calls these in order, each on a worker thread, and moves the bytes in between.

1. `start_step` places the request in its session's tree. A typed command is answered there and then.
2. `Step.prepare` rolls over or reminds if the meter asks for it, and writes the live window into `Step.body`.
3. `Step.conclude` archives the reply and runs its calls to our tools. If it had no others, back to 2.
4. `Step.recover` takes the place of 3 when the provider refuses. If it finds a remedy, back to 2.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import TypeVar

from engine.archive import incidents
from engine.archive.signals import usage_reported
from engine.archive.tree import ConflictError, Tree
from engine.context.events import Block, Kind
from engine.context.message import Message
from engine.step import commands, mending, notices, outgoing, policy, replies
from engine.step.incoming import Incoming, LocalReply
from engine.step.recovery import Recovery
from engine.step.refusal import Remedy, UpstreamError
from engine.step.state import StepState, View, place_request
from engine.wire.protocol import Reply

T = TypeVar("T")
MAX_ROUNDS = 8  # with our tools alone. Then the model is asked once more, with no tools to choose
MAX_FORCED_ROUNDS = 2  # likewise where it has to call a tool. Then it has only the agent's to choose from


def start_step(incoming: Incoming, tree: Tree, messages: Sequence[Message]) -> "Step | LocalReply":
    """Place a request, and answer it or get it ready to be sent. Call this inside the tree's `transact`."""
    state = place_request(incoming, tree, messages)
    if state.is_main and (command := commands.typed(state)):
        return commands.answer(state, command)
    step = Step(state)
    step.prepare()
    if not outgoing.may_save_later(state, step.view):
        state.save()
    return step


@dataclass
class Step:
    """One request of the agent's, through however many upstream calls it takes."""

    state: StepState
    recovery: Recovery = field(default_factory=Recovery)
    said: list[Block] = field(default_factory=list)  # all that the agent has had of the reply
    rounds: int = 0
    view: View = field(init=False)  # what goes upstream next
    body: bytes = field(init=False)  # the same, as bytes
    notice: str = ""  # what the person has to be told in the reply

    def prepare(self, *, with_policy: bool = True) -> None:
        """Get the next upstream call ready."""
        state, request = self.state, self.state.incoming.request
        state.tools_withdrawn = self.rounds >= MAX_FORCED_ROUNDS and request.protocol.forces_a_call(request.get)
        try:
            mending.by_traits(state)
            self.view = policy.before_send(state) if with_policy and state.is_main else state.render()
        except ConflictError:
            raise
        except Exception as error:  # the last known window goes, with what is new (law 7)
            incidents.fault("Opening a window", error, state.tree.session)
            self.view = state.render()
        state.update_meter(self.view)
        outgoing.archive_prompt(state.tree, self.view)
        self.notice = notices.cut_notice(state, self.view.window) if self.view.window.excerpts else ""
        output_limit = self.recovery.size.output_limit
        self.body = outgoing.body(state, self.view, output_limit, forbid_tools=self.rounds >= MAX_ROUNDS)

    def conclude(self, reply: Reply) -> bool:
        """Archive a reply and run its calls to our tools. True if another round follows, whose body is then ready."""

        def conclude() -> bool:
            state = self.state
            self.recovery.taken(state)
            ours, theirs = replies.split(self.view, reply)
            self.said, self.rounds = self.said + theirs, self.rounds + 1
            goes_on = bool(ours) and not any(block.kind is Kind.CALL for block in theirs) and self.rounds <= MAX_ROUNDS
            replies.archive(state, self.view, reply, whole=[] if goes_on else self.said)
            if goes_on:
                self.prepare()
            else:
                state.update_meter(state.render())
            state.save()
            return goes_on

        if reply.usage:
            usage_reported.send_robust(Step, usage=reply.usage)
        return self._transact(conclude)

    def recover(self, error: UpstreamError) -> Remedy:
        """Look for a remedy for the provider's refusal. Where that is to send again, the body is ready."""

        def recover() -> Remedy:
            remedy = self.recovery.remedy(self.state, error)
            self.prepare(with_policy=remedy is Remedy.CHANGED)
            self.state.save()
            return remedy

        return self._transact(recover)

    def break_off(self, reply: Reply) -> None:
        """Archive what came of a reply that did not end."""

        def break_off() -> None:
            self.recovery.taken(self.state)
            replies.archive_unfinished(self.state, reply)
            self.state.save()

        self._transact(break_off)

    def note_error(self, error: UpstreamError) -> None:
        """Archive an error that came in the middle of a reply, too late for any remedy."""

        def note_error() -> None:
            self.recovery.passed(self.state, error)
            self.state.save()

        self._transact(note_error)

    def save(self) -> None:
        """Save a request that `start_step` left for later."""
        self.state.tree.transact(lambda _: self.state.save())

    def _transact(self, work: Callable[[], T]) -> T:
        """Run some work under the tree's lock, from the same start each time that another server forces a retry."""
        state = self.state
        path, last, start = state.path, state.last_event, (self.said, self.rounds, self.view)

        def from_the_start(tree: Tree) -> T:
            if last.seq not in tree.events or tree.events[last.seq].time != last.time:
                raise LookupError("its request was not archived, and another server has written to the session since")
            state.path, state.last_event = path, last
            self.said, self.rounds, self.view = start
            return work()

        return state.tree.transact(from_the_start)
