"""How small a rescue has to make a request."""

from msgspec import Struct

from engine.context.budget import Budget, Source
from engine.context.ladder.results import Reason

CEILING_RATIO = 0.98  # of the window
UNSTATED_TARGET, UNSTATED_FIT = 1 / 3, 0.9  # of the refused request, where the error gives no window


class Target(Struct, frozen=True):
    """The sizes that a rescue tries to get under, from the best to the least good, in Turnleaf's own tokens."""

    tokens: int
    fit: int  # accepted where `tokens` is out of reach, rather than leave a session stuck
    certain: bool = True  # that the request is too large: a provider said so, or the window is known
    agent_may_compact: Reason = Reason.OFF  # HANDED if the agent may be asked to compact, else why it may not
    ceiling: int = 0  # just under the window: the last resort, where the orders alone are past `fit`
    request_room: int = 0  # what a newest request that has to be cut may fill, where that is more than `tokens`


def target_for_window(budget: Budget, agent_may_compact: Reason = Reason.OFF) -> Target:
    """Return the target for a request that no provider has refused."""
    options, certain = budget.options.rescue, not budget.source.is_guess
    tokens, fit = budget.window_share(options.target_ratio), budget.window_share(options.fit_ratio)
    return Target(tokens, fit, certain, agent_may_compact, budget.window_share(CEILING_RATIO), (tokens + fit) // 2)


def target_after_refusal(budget: Budget, refused: int, agent_may_compact: Reason, *, window_stated: bool) -> Target:
    """Return the target for a refused request. Whatever the figures say, the next must be clearly smaller."""
    options = budget.options.rescue
    tokens, fit = budget.window_share(options.target_ratio), budget.window_share(options.fit_ratio)
    if window_stated:
        tokens, fit = min(tokens, int(refused * options.target_ratio)), min(fit, int(refused * UNSTATED_FIT))
        return Target(
            tokens,
            fit,
            True,
            agent_may_compact,
            int(min(budget.window_share(1), refused) * CEILING_RATIO),
            (tokens + fit) // 2,
        )
    if budget.source is Source.ASSUMED:
        tokens = fit = refused
    return Target(
        min(tokens, int(refused * UNSTATED_TARGET)), min(fit, int(refused * UNSTATED_FIT)), True, agent_may_compact
    )
