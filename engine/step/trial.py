"""Changes that are on trial: they last only if the provider then takes the request (law 10)."""

from collections.abc import Callable
from dataclasses import dataclass, field

Action = Callable[[], object]


@dataclass
class Trial:
    """What to do once it is known whether the remedies helped. Actions run under the tree's lock, before a save."""

    if_taken: list[Action] = field(default_factory=list)
    if_refused: list[Action] = field(default_factory=list)

    def keep(self) -> None:
        """End the trial of remedies that helped."""
        self._end(self.if_taken)

    def take_back(self) -> None:
        """End the trial of remedies that did not help, undoing the newest first."""
        self._end(self.if_refused[::-1])

    def _end(self, actions: list[Action]) -> None:
        self.if_taken, self.if_refused = [], []
        for action in actions:
            action()
