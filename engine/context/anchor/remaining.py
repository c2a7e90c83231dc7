"""What remains to be done, as far as the record shows."""

from collections.abc import Iterator, Sequence

from engine.context.anchor import work
from engine.context.anchor.abridging import from_the_start
from engine.context.anchor.brief import Brief, assignment
from engine.context.anchor.failed_calls import Failure
from engine.context.anchor.record import Record
from engine.context.anchor.room import Quotation

_Item = tuple[str, str, float]  # a lead that is redacted already, a text, and a weight
_MAX_TASKS = 60


def remaining(record: Record, brief: Brief, failures: Sequence[Failure]) -> list[Quotation]:
    items = [*_tasks(record), *_open_in_brief(record, brief), *_loose_ends(record, failures), *_last_words(record)]
    return [
        Quotation(n, f"- {lead}", text, weight, 80, 1500, from_the_start)
        for n, (lead, text, weight) in enumerate(items)
    ]


def _tasks(record: Record) -> Iterator[_Item]:
    tasks = record.given.tasks
    if done := [task.text for task in tasks if task.status == "completed"]:
        yield f"Done, {len(done)} of {len(tasks)} on your task list: ", "; ".join(done[-8:]), 0.3
    for n, task in enumerate([task for task in tasks if task.status != "completed"][:_MAX_TASKS]):
        status, weight = ("In progress", 4) if task.status == "in_progress" else ("To do", 2 - n / _MAX_TASKS)
        yield f"{status} [{task.seq}]: ", task.text, weight


def _open_in_brief(record: Record, brief: Brief) -> Iterator[_Item]:
    for document in brief.documents:
        if items := document.open_items:
            lead = f"Not ticked off in [{document.event.seq}], {len(items)} items: "
            yield lead, "; ".join(items[:12]), record.given.freshness(document.event)
    for rank, ticket in enumerate(sorted(brief.tickets, key=lambda ticket: -ticket.touched_at)[:8]):
        if not ticket.closed_at:
            yield f"Not closed by you [{ticket.result.seq}]: ", ticket.title, 1 / (1 + rank)
    for delegation in brief.delegations:
        if not delegation.report:
            action = delegation.action
            lead = (
                f"No report yet from the sub-agent of [{action.call.seq}] ({record.quote.line(action.output, 100)}): "
            )
            yield lead, record.quote.line(assignment(action), 300), 2 * record.given.freshness(action.call)


def _loose_ends(record: Record, failures: Sequence[Failure]) -> Iterator[_Item]:
    for failure in [failure for failure in failures if failure.is_open and record.given.leaves(failure.result)][:5]:
        lead = f"Failed at [{failure.result.seq}], and has not worked since: {record.describe(failure.action, 100)}: "
        yield lead, record.quote.line(failure.reason, 200), 3
    pending = work.uncommitted(record)
    check = next((action for action in record.actions if action.is_check and action.result), None)
    if check and (unchecked := [f.name for f in pending if f.event.seq > check.call.seq and not f.is_document]):
        yield f"Changed since the last check [{check.call.seq}]: ", ", ".join(unchecked[:20]), 1
    if pending and (commit := work.last_commit(record)):
        yield f"Changed since the last commit [{commit.call.seq}]: ", ", ".join(f.name for f in pending[:20]), 1


def _last_words(record: Record) -> Iterator[_Item]:
    """Say where the turn stands. A reply ends with what comes next, or with what it asks of the user."""
    conversation = record.conversation
    asked = conversation.requests[-1].event.seq if conversation.requests else 0
    last = next((said for said in reversed(conversation.replies) if said.text), None)
    if last and last.event.seq > asked and record.given.leaves(last.event):
        yield f"Your last words before this point [{last.event.seq}]: ", record.quote.ending(last.text, 400), 2
    if record.given.session:
        yield "That session ends here. The user's next message says how to go on.", "", 5
    elif last and last.event.seq > asked and not last.mid_work:
        yield f"You ended your turn at [{last.event.seq}]. Go on from the user's next message.", "", 5
    elif asked:
        yield f"Your turn on the user's words at [{asked}] is not finished. Carry on with it.", "", 5
