"""What a logged session cost, and what it would have cost under a budget."""

from collections.abc import Sequence
from itertools import accumulate

from msgspec import Struct

from engine.agents.logs.transcript import Transcript
from engine.context import caching
from engine.context.budget import Budget, Usage
from engine.context.caching import Call
from engine.context.events import Role
from engine.context.prices import rates_for
from engine.context.snapshot import Snapshot


class Savings(Struct, frozen=True):
    calls: int
    is_reported: bool  # the log has the provider's usage. Else it is counted, and the cache taken to always hit
    windows: int
    input_tokens: int
    budget_input_tokens: int
    cost: float | None  # in US dollars, or None if a price is unknown
    budget_cost: float | None


def savings(log: Transcript | None, snapshot: Snapshot, model: str, budget: Budget) -> Savings:
    """Price a session's calls as they were, and as they would be if its windows kept to `budget`."""
    reported = [Call(e.usage, e.model or model, e.time) for e in (log.entries if log else []) if e.usage]
    calls = reported or _counted(snapshot, model)
    actual = [call.usage for call in calls]
    managed = list(caching.under_budget(actual, budget))
    rates = [rates_for(call.model, "", budget.options, call.time) for call in calls]

    def cost(usages: Sequence[Usage]) -> float | None:
        costs = [each.cost(usage) for each, usage in zip(rates, usages, strict=True) if each]
        return sum(costs) if costs and len(costs) == len(calls) else None

    return Savings(
        calls=len(calls),
        is_reported=bool(reported),
        windows=1 + sum(opens for _, opens in managed),
        input_tokens=sum(usage.input for usage in actual),
        budget_input_tokens=sum(usage.input for usage, _ in managed),
        cost=cost(actual),
        budget_cost=cost([usage for usage, _ in managed]),
    )


def _counted(snapshot: Snapshot, model: str) -> list[Call]:
    """Work out a call for each reply on a path, by Turnleaf's own count."""
    path, calls, before = snapshot.path, [], 0
    sizes = list(accumulate((event.tokens for event in path), initial=snapshot.prompt_tokens))
    speaks = [False, *(event.block.role is Role.ASSISTANT for event in path), False]
    starts = [i for i in range(len(path)) if speaks[i + 1] and not speaks[i]]
    ends = [i + 1 for i in range(len(path)) if speaks[i + 1] and not speaks[i + 2]]
    for start, end in zip(starts, ends, strict=True):
        size = sizes[start]
        calls.append(Call(Usage(size, sizes[end] - size, before, size - before), model, path[start].time))
        before = size
    return calls
