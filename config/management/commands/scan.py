from collections import Counter
from collections.abc import Iterator
from typing import IO, Any

from config.management.base import terminal_safe
from config.management.logs import LogsCommand, go_through
from engine.context.budget import Source
from engine.operations import receipts
from engine.transfer.scanning import Scan, scan


class Command(LogsCommand):
    help = "Show each log's size against its window, and what a rescue would do. Stores nothing."

    def handle(self, *args: Any, **options: Any) -> None:
        totals = Counter[str]()

        def take(name: str, file: IO[bytes]) -> list[str]:
            found = scan(name, file)
            stuck = found.session.used_tokens > found.budget.window
            totals.update(logs=1, stuck=stuck, rescued=stuck and bool(found.result and found.result.plan))
            print("\n  ".join(map(terminal_safe, [name, *_lines(found)])))
            return found.warnings

        summary = "{logs} log(s): {stuck} over the window, {rescued} of those rescuable. Nothing was stored."
        go_through(options["paths"], take, lambda: summary.format_map(totals))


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
