"""Having an agent compact its own history, before that outgrows what a request may weigh.

An agent goes by the usage that it is told, which is the live window's, so left alone it never compacts.
Its compaction is answered with the anchor, at no model call.
"""

from django.conf import settings

from engine.agents.agent import CompactsOn, Headers
from engine.archive.plugin_state import Duty
from engine.context.events import Kind
from engine.step.step import Step
from engine.wire.codec import Json

COMPACTS_ON_HEADER = "x-turnleaf-compacts-on"  # for an agent that can be made to compact only in some of its modes
GROWTH = 1.25  # an agent that did not compact is asked again once its history has grown by this factor


def overflow_error(step: Step, headers: Headers) -> Json | None:
    """Return the error to send in place of this step's reply, if that is how its agent has to be asked now."""
    if CompactsOn.OVERFLOW not in (step.state.incoming.agent.compacts_on, headers.get(COMPACTS_ON_HEADER)) or not _ask(
        step
    ):
        return None
    window = step.view.budget.window
    return step.state.incoming.request.protocol.overflow(window + 1, window)


def closing(step: Step, frames: bytes) -> bytes:
    """Return the frames that end a reply, with a usage that no window could hold if its agent has to be asked now."""
    incoming = step.state.incoming
    if incoming.agent.compacts_on is not CompactsOn.USAGE or not (compaction := incoming.request.protocol.COMPACTION):
        return frames
    # In mid-turn the agent may blank the newest results before it compacts, so the turn's end is worth a wait.
    patience = 2 if any(block.kind is Kind.CALL for block in step.said) else 1
    return compaction.as_full(frames) if _ask(step, patience) else frames


def _ask(step: Step, patience: int = 1) -> bool:
    """Whether the history is heavy enough to ask now. If so, that is noted."""
    state = step.state
    incoming, rollover = state.incoming, state.incoming.options.rollover
    if not (state.is_main and rollover.enabled and rollover.auto) or state.leaves_to_plugin(Duty.WINDOWS):
        return False
    size, limit = (
        sum(map(len, incoming.request.messages)),
        settings.OPTIONS.server.max_history_mb * patience * (1 << 20),
    )
    if size <= limit or not limit:
        state.tree.cache.compaction_asked_at = 0
        return False
    if size <= GROWTH * state.tree.cache.compaction_asked_at:
        return False
    state.tree.cache.compaction_asked_at = size
    return True
