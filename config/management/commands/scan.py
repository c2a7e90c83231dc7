from collections import Counter
from collections.abc import Iterator, Sequence
from typing import IO, Any

from django.core.management import CommandError, CommandParser

from config.management.base import terminal_safe
from config.management.logs import LogsCommand, go_through
from engine.context import amounts
from engine.context.amounts import parse_budget
from engine.context.budget import Source
from engine.operations import receipts
from engine.operations.billing import basis_of, dollars
from engine.transfer.savings import Estimate, Savings
from engine.transfer.scanning import Scan, scan

MIN_SAVING = 0.02  # a smaller share is within the estimate's error, and no reason for advice


class Command(LogsCommand):
    help = "Show each log's size and cost, what a rescue would do, and what rollovers would save. Stores nothing."

    def add_arguments(self, parser: CommandParser) -> None:
        super().add_arguments(parser)
        text = "also estimate what each session would have cost with windows under this size, such as 120k"
        parser.add_argument("--budget", default="off", metavar="SIZE", help=text)

    def handle(self, *args: Any, **options: Any) -> None:
        try:
            budget = parse_budget(options["budget"])
        except ValueError as bad:
            raise CommandError(f"--budget: {bad}") from None
        totals, estimates, seen = Counter[str](), list[Savings](), set[str]()

        def take(name: str, file: IO[bytes]) -> list[str]:
            found = scan(name, file, budget, seen)
            stuck = found.session.used_tokens > found.budget.window
            totals.update(logs=1, stuck=stuck, rescued=stuck and bool(found.result and found.result.plan))
            print("\n  ".join(map(terminal_safe, [name, *_lines(found), *_cost_lines(found.savings, budget)])))
            estimates.append(found.savings)
            return found.warnings

        summary = "{logs} log(s): {stuck} over the window, {rescued} of those rescuable. Nothing was stored."
        go_through(options["paths"], take, lambda: "\n".join([summary.format_map(totals), *_total(estimates, budget)]))


def _lines(found: Scan) -> Iterator[str]:
    session, budget, result = found.session, found.budget, found.result
    used, basis = session.used_tokens, "reported" if session.reported_tokens else "estimated"
    yield " · ".join(filter(None, [session.name, session.agent, session.model, session.title[:60]]))
    source = "stated in the log" if budget.source is Source.STATED else receipts.SOURCES[budget.source]
    yield f"{used:,} tokens ({basis}) of {budget.window:,} ({source}): {used / budget.window:.0%}"
    if result is None:
        yield "It fits, and needs no rescue."
        return
    if result.plan:
        yield f"A rescue would bring it to {amounts.about(budget.scaled(result.plan.size))} tokens."
    else:
        yield "A rescue would not make it fit."
    yield from found.changes.splitlines()
    yield from map(receipts.step_line, result.attempts)


def _cost_lines(found: Savings, budget: int) -> Iterator[str]:
    if not found.calls:
        return
    logged, usage = found.logged, "reported usage" if found.is_reported else "estimated usage"
    if found.is_priced:
        unknown = f" That leaves out {found.unpriced_calls:,} of unknown price." if found.unpriced_calls else ""
        yield f"{found.calls:,} calls cost {dollars(logged.cost)} ({usage}, {basis_of(found.sources)}).{unknown}"
    else:
        yield f"{found.calls:,} calls sent {logged.input_tokens:,} tokens ({usage}). The price is unknown."

    def line(policy: str, estimate: Estimate) -> str:
        if found.is_priced:
            figure = f"{dollars(estimate.cost)} ({_change(logged.cost, estimate.cost)})"
        else:
            figure = f"{estimate.input_tokens:,} ({_change(logged.input_tokens, estimate.input_tokens)})"
        return f"{policy}, in {estimate.windows} window(s): about {figure}."

    if budget:
        yield line(f"Under a budget of {budget:,}", found.by_budget[budget])
    if found.when_cold.windows > 1:
        yield line("Rolling over only on a cold cache", found.when_cold)


def _total(estimates: Sequence[Savings], budget: int) -> Iterator[str]:
    priced = [each for each in estimates if each.is_priced]
    if cost := sum(each.logged.cost for each in priced):
        basis = basis_of(source for each in priced for source in each.sources)
        yield f"{len(priced)} session(s) cost {dollars(cost)} {basis}."
        yield "On a subscription, that is what the API would have charged."
        yield from _advice(priced, cost, budget)
    if unpriced := sum(bool(each.calls) and not each.is_priced for each in estimates):
        yield f"{unpriced} session(s) have no known price. Give their models' under [prices] in config.toml."


def _advice(priced: Sequence[Savings], cost: float, budget: int) -> Iterator[str]:
    """Compare the policies over all sessions, and advise only those that would have saved something."""
    under = {size: sum(each.by_budget[size].cost for each in priced) for size in priced[0].by_budget}
    cold, enough = sum(each.when_cold.cost for each in priced), cost * (1 - MIN_SAVING)
    # Of budgets that cost about the same, the largest loses the least context.
    best = max(size for size in under if under[size] <= min(under.values()) + cost * MIN_SAVING / 2)

    def about(amount: float) -> str:
        return f"about {dollars(amount)} ({_change(cost, amount)})"

    if budget:
        yield f"Under a budget of {budget:,} tokens they would have cost {about(under[budget])}."
    if cold < enough:
        yield f"Rolling over only on a cold cache: {about(cold)}. Set when_cache_is_cold = true under [rollover]."
    else:
        yield "Rolling over only on a cold cache would have saved next to nothing."
    if under[best] < enough:
        yield f"The best budget is {best:,}: {about(under[best])}. To use it: turnleaf run --budget {best} AGENT"
    else:
        yield "No budget would have saved enough to advise one."
    yield "Each estimate counts no extra re-reading."


def _change(before: float, after: float) -> str:
    return f"{abs(after / before - 1):.0%} {'more' if after > before else 'less'}" if before else "no change"
