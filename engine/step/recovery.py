"""After a provider has refused a request: the order in which remedies are tried."""

from dataclasses import dataclass, field

from engine.context.overflow import refuses_tools
from engine.step import thinking
from engine.step.oversize import SizeRescue
from engine.step.refusal import Remedy, UpstreamError
from engine.step.state import StepState


@dataclass
class Recovery:
    """What has been tried for one request of the agent's."""

    size: SizeRescue = field(default_factory=SizeRescue)

    def remedy(self, state: StepState, error: UpstreamError) -> Remedy:
        """Make the first change that the error calls for. If there is none, take back those that did not help."""
        remedies = (self.size.remedy, thinking.remedy, _without_tools)
        remedy = next(filter(None, (each(state, error) for each in remedies)), Remedy.NONE)
        if remedy is Remedy.NONE:
            state.trial.take_back()
        return remedy


def _without_tools(state: StepState, error: UpstreamError) -> Remedy | None:
    if state.render().injected.tools and not state.brought_tools and refuses_tools(error.text):
        state.suppose(refuses_tools=True)
        return Remedy.CHANGED
    return None
