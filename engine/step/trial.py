"""Changes that are on trial: they last only if the provider then takes the request (law 10)."""

from collections.abc import Callable
from dataclasses import dataclass, field

Action = Callable[[], object]
Mark = tuple[int, int]  # how many actions of each kind a trial had at some point


@dataclass
class Trial:
    """What to do once it is known whether the remedies helped. Actions run under the tree's lock, before a save."""

    if_taken: list[Action] = field(default_factory=list)
    if_refused: list[Action] = field(default_factory=list)
    resent: bool = False  # the request has been sent again unchanged

    def mark(self) -> Mark:
        return len(self.if_taken), len(self.if_refused)

    def keep(self) -> None:
        """End the trial of remedies that helped."""
        actions, self.if_taken, self.if_refused = self.if_taken, [], []
        self.resent = False
        for action in actions:
            action()

    def take_back(self, since: Mark = (0, 0)) -> None:
        """Undo the remedies that did not help, the newest first: all of them, or those after a mark."""
        actions = self.if_refused[since[1] :]
        self.if_taken, self.if_refused = self.if_taken[: since[0]], self.if_refused[: since[1]]
        for action in reversed(actions):
            action()
