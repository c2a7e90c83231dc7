from collections import Counter
from collections.abc import Iterator, Sequence
from typing import IO, Any

from django.core.management import CommandError, CommandParser

from config.management.base import terminal_safe
from config.management.logs import LogsCommand, go_through
from engine.context.amounts import parse_budget
from engine.context.budget import Source
from engine.operations import receipts
from engine.operations.billing import dollars
from engine.transfer.savings import Savings
from engine.transfer.scanning import Scan, scan


class Command(LogsCommand):
    help = "Show each log's size against its window, and what a rescue would do. Stores nothing."

    def add_arguments(self, parser: CommandParser) -> None:
        super().add_arguments(parser)
        text = "also estimate what each session would have cost with windows under this size, such as 120k"
        parser.add_argument("--budget", default="off", metavar="SIZE", help=text)

    def handle(self, *args: Any, **options: Any) -> None:
        try:
            budget = parse_budget(options["budget"])
        except ValueError as bad:
            raise CommandError(f"--budget: {bad}") from None
        totals, estimates = Counter[str](), list[Savings]()

        def take(name: str, file: IO[bytes]) -> list[str]:
            found = scan(name, file, budget)
            stuck = found.session.used_tokens > found.budget.window
            totals.update(logs=1, stuck=stuck, rescued=stuck and bool(found.result and found.result.plan))
            print("\n  ".join(map(terminal_safe, [name, *_lines(found), *_cost_lines(found.savings, budget)])))
            estimates.extend(filter(None, [found.savings]))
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
        yield f"A rescue would bring it to {receipts.about(budget.scaled(result.plan.size))} tokens."
    else:
        yield "A rescue would not make it fit."
    yield from found.changes.splitlines()
    yield from map(receipts.step_line, result.attempts)


def _cost_lines(found: Savings | None, budget: int) -> Iterator[str]:
    if not found or not found.calls:
        return
    basis = "reported usage" if found.is_reported else "estimated usage"
    under = f"Under a budget of {budget:,}, in {found.windows} window(s):"
    if found.cost is None or found.budget_cost is None:
        yield f"{found.calls:,} calls sent {found.input_tokens:,} tokens ({basis}). The price is unknown."
        yield f"{under} about {found.budget_input_tokens:,} ({_change(found.input_tokens, found.budget_input_tokens)})."
    else:
        yield f"{found.calls:,} calls cost {dollars(found.cost)} ({basis}, list prices)."
        yield f"{under} about {dollars(found.budget_cost)} ({_change(found.cost, found.budget_cost)})."


def _total(estimates: Sequence[Savings], budget: int) -> Iterator[str]:
    priced = [(each.cost, each.budget_cost) for each in estimates if each.cost and each.budget_cost]
    if priced:
        cost, under = map(sum, zip(*priced, strict=True))
        yield (
            f"{len(priced)} session(s) cost {dollars(cost)} at list prices. Under a budget of {budget:,} tokens they "
            f"would have cost about {dollars(under)} ({_change(cost, under)})."
        )
    if unpriced := sum(bool(each.calls) and each.cost is None for each in estimates):
        yield f"{unpriced} session(s) have no known price. Give their models' under [prices] in config.toml."
    if estimates:
        yield f"This estimate counts no extra re-reading. To use the budget: turnleaf run --budget {budget} AGENT"


def _change(before: float, after: float) -> str:
    return f"{abs(after / before - 1):.0%} {'more' if after > before else 'less'}" if before else "no change"
