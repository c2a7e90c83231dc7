"""What a logged session cost, and what it would have cost with rollovers: under a budget, or on a cold cache."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import accumulate

from msgspec import Struct

from engine.agents.logs.transcript import Entry, Transcript
from engine.context import caching
from engine.context.budget import Budget, Cap, Usage
from engine.context.caching import Call
from engine.context.events import Role
from engine.context.prices import CostSource, Tariff
from engine.context.snapshot import Snapshot

BUDGETS = (50_000, 80_000, 120_000, 200_000, 400_000)  # to choose the best from. Less leaves an agent little room


class Estimate(Struct, frozen=True):
    """A session's calls under one policy."""

    windows: int
    input_tokens: int
    cost: float  # in US dollars, of the calls that have a price


class Savings(Struct, frozen=True):
    calls: int
    unpriced_calls: int
    is_reported: bool  # the log has the provider's usage. Else it is counted, and the cache taken to always hit
    sources: set[CostSource]
    logged: Estimate
    when_cold: Estimate
    by_budget: Mapping[int, Estimate]

    @property
    def is_priced(self) -> bool:
        return self.unpriced_calls < self.calls


def savings(log: Transcript | None, snapshot: Snapshot, model: str, asked: int, seen: set[str]) -> Savings:
    """Price a session's calls as they were, and with rollovers. `asked` is a budget to try beside the usual ones.

    `seen` has the ids of the calls that other logs were charged for, as a fork's parent is. This log's are added.
    """
    entries = [entry for entry in log.entries if entry.usage] if log else []
    calls = [Call(e.usage, e.model or model, e.time) for e in entries if e.usage] or _counted(snapshot, model)
    steps = [i for i in range(len(calls)) if not entries or not entries[i].aside]
    own = list(_own(entries, seen)) if entries else steps
    budget = snapshot.budget.uncapped()
    tariffs = {i: Tariff(calls[i].model, "", budget.options, calls[i].time) for i in own}
    priced = [i for i in own if tariffs[i].cost(calls[i].usage) is not None]

    def estimate(changed: Mapping[int, tuple[Usage, bool]]) -> Estimate:
        usages = {i: changed[i][0] if i in changed else calls[i].usage for i in own}
        cost = sum(tariffs[i].cost_if(calls[i].usage, usages[i]) or 0 for i in priced)
        return Estimate(1 + sum(opens for _, opens in changed.values()), sum(u.input for u in usages.values()), cost)

    def with_rollovers(budget: Budget, *, when_cold: bool = False) -> Estimate:
        changed = caching.with_rollovers([calls[i] for i in steps], budget, when_cold=when_cold)
        return estimate(dict(zip(steps, changed, strict=True)))

    return Savings(
        calls=len(own),
        unpriced_calls=len(own) - len(priced),
        is_reported=bool(entries),
        sources={tariffs[i].source if calls[i].usage.cost is None else CostSource.LOG for i in priced},
        logged=estimate({}),
        when_cold=with_rollovers(budget, when_cold=True),
        by_budget={size: with_rollovers(budget.capped(size, Cap.BUDGET)) for size in {*BUDGETS, asked} - {0}},
    )


def _own(entries: Sequence[Entry], seen: set[str]) -> Iterator[int]:
    """Yield the places of the calls that are on no other log's bill."""
    for place, entry in enumerate(entries):
        if not (entry.call_id in seen if entry.call_id else entry.inherited):
            seen.add(entry.call_id)
            yield place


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
