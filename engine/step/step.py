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
from engine.archive.models import ErrorRecord
from engine.archive.signals import usage_reported
from engine.archive.tree import ConflictError, Tree
from engine.context.budget import Usage
from engine.context.errors import Fault, ProviderError
from engine.context.events import Block, Kind
from engine.context.message import Message
from engine.step import commands, lessons, notices, outgoing, policy, replies, sizing
from engine.step.incoming import Incoming, LocalReply
from engine.step.recovery import mending
from engine.step.recovery.search import Next, Recovery, record
from engine.step.state import StepState, View, place_request
from engine.wire.protocol import Reply

T = TypeVar("T")
MAX_ROUNDS = 8  # with our tools alone. Then the model is asked once more, with no tools to choose
MAX_FORCED_ROUNDS = 2  # likewise where it has to call a tool. Then it has only the agent's to choose from


def start_step(incoming: Incoming, tree: Tree, messages: Sequence[Message]) -> "Step | LocalReply":
    """Place a request, and answer it or get it ready to be sent. Call this inside the tree's `transact`."""
    state = place_request(incoming, tree, messages)
    sizing.take_listing(state)
    if state.is_main and (command := commands.typed(state)):
        return commands.answer(state, command)
    if state.is_main and policy.leaves_rollover_to_agent(state):
        state.save()
        return LocalReply("", Usage(0), stalls=True)
    step = Step(state)
    step.prepare()
    if not outgoing.may_save_later(state, step.view):
        state.save()
    return step


@dataclass
class Step:
    """One request of the agent's, through however many upstream calls it takes."""

    state: StepState
    recovery: Recovery | None = None  # from a refusal until the provider takes the request
    said: list[Block] = field(default_factory=list)  # all that the agent has had of the reply
    rounds: int = 0
    view: View = field(init=False)  # what goes upstream next
    body: bytes = field(init=False)  # the same, as bytes
    notice: str = ""  # what the person has to be told in the reply

    def prepare(self, *, with_policy: bool = True) -> None:
        """Get the next upstream call ready."""
        state, request = self.state, self.state.incoming.request
        state.tools_withdrawn = self.rounds >= MAX_FORCED_ROUNDS and request.protocol.forces_a_call(request.get)
        state.tools_forbidden = self.rounds >= MAX_ROUNDS
        try:
            mending.mend_in_advance(state)
            self.view = policy.before_send(state) if with_policy and state.is_main else state.render()
        except ConflictError:
            raise
        except Exception as error:  # the last known window goes, with what is new (law 7)
            incidents.fault("Opening a window", error, state.tree.session)
            self.view = state.render()
        state.update_meter(self.view)
        outgoing.archive_prompt(state.tree, self.view)
        self.notice = notices.due(state, self.view)
        self.body = outgoing.body(state, self.view)

    def conclude(self, reply: Reply) -> bool:
        """Archive a reply and run its calls to our tools. True if another round follows, whose body is then ready."""

        def conclude() -> bool:
            state = self.state
            self._keep_adjustments()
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

    def recover(self, error: ProviderError, reply: Reply | None = None) -> Next:
        """Look for a remedy for the provider's refusal. Where that is to send again, the body is ready.

        `reply` is what came before the error, or in its place. It is billed like any other.
        """
        state = self.state
        recovery = self.recovery or Recovery(state.adjustments)

        def recover() -> Next:
            then = recovery.answer(state, sizing.by_its_size(state, error))
            if reply and (reply.usage or reply.blocks):
                if not (error.is_silent and then.passes_on):  # that one is charged as it is passed on
                    replies.archive_unfinished(state, reply)
            elif error.fault is Fault.CONTENT:  # the model may have written all of what was blocked
                replies.archive_unfinished(state, Reply([], None, ""))
            self.prepare(with_policy=then is Next.REPLAN_AND_RESEND)
            state.save()
            return then

        then = self._transact(recover)
        self.recovery = recovery if then.resends else None
        return then

    def break_off(self, reply: Reply) -> None:
        """Archive what came of a reply that did not end."""

        def break_off() -> None:
            if reply.blocks:
                self._keep_adjustments()
            replies.archive_unfinished(self.state, reply)
            self.state.save()

        self._transact(break_off)

    def note_error(self, error: ProviderError) -> None:
        """Archive an error that came in the middle of a reply, too late for any remedy."""

        def note_error() -> None:
            self._keep_adjustments()
            record(self.state, [error], ErrorRecord.Outcome.PASSED)
            self.state.save()

        self._transact(note_error)

    def save(self) -> None:
        """Save a request that `start_step` left for later."""
        self.state.tree.transact(lambda _: self.state.save())

    def _keep_adjustments(self) -> None:
        """Keep what helped, and forget the guesses that proved needless, now that the provider has taken a request."""
        if self.recovery:
            self.recovery.keep(self.state)
            self.recovery = None
        lessons.drop_disproved(self.state)

    def _transact(self, work: Callable[[], T]) -> T:
        """Run some work under the tree's lock, from the same start each time that another server forces a retry."""
        state = self.state
        path, last, adjustments = state.path, state.last_event, state.adjustments
        start = self.said, self.rounds, self.view, self.recovery

        def from_the_start(tree: Tree) -> T:
            if last.seq not in tree.events or tree.events[last.seq].time != last.time:
                raise LookupError("its request was not archived, and another server has written to the session since")
            state.path, state.last_event, state.adjustments = path, last, adjustments
            self.said, self.rounds, self.view, self.recovery = start
            return work()

        return state.tree.transact(from_the_start)
