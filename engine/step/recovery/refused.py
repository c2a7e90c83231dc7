"""What a remedy has to go on."""

from collections.abc import Callable
from typing import NamedTuple

from engine.context.adjustments import Adjustments
from engine.context.errors import ProviderError
from engine.context.mends import Defect
from engine.step.state import StepState, View


class Refused(NamedTuple):
    """A refused request: its state, what it sent, and the provider's answer."""

    state: StepState
    sent: View
    error: ProviderError
    defect: Defect | None = None  # that the remedy is to mend
    tries: int = 0  # how often the remedy has been tried on this request

    @property
    def tried(self) -> Adjustments:
        return self.state.adjustments


Adjust = Callable[[Refused], Adjustments | None]  # a remedy. It changes nothing, and gives None if it does not apply
