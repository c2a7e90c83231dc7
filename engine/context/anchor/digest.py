"""The anchor's list of facts. It quotes what was said, asked for, written and found, and ends with what remains."""

from collections.abc import Collection, Sequence

from engine.context.anchor import dialogue, results, work
from engine.context.anchor.brief import Brief
from engine.context.anchor.failed_calls import failed_calls
from engine.context.anchor.record import ROOT, Record
from engine.context.anchor.remaining import remaining
from engine.context.anchor.room import Part, Quotation, fit

_STORY, _BRIEF, _WORK, _RESULTS, _REMAINING = _HEADINGS = (
    "What was said and found, in order",
    "The brief",
    "The work: the chief lines that you wrote in each file, and commits",
    "Commands and look-ups, as each last ended",
    "What remains",
)
_POINTER_CHARS = 110


def write_digest(record: Record, room: int) -> str:
    """Write the digest in at most so many characters. Each heading and line starts with its line break."""
    legend = f"\n\n{ROOT} stands for {record.quote.line(record.root, 300)}" if record.root else ""
    recent, older = dialogue.requests(record, room)
    parts = _parts(record, recent, older)
    headings = {part.heading for part in parts if part.quotations}
    room -= len(legend) + sum(len(_title(heading)) for heading in headings) + _POINTER_CHARS * bool(recent)
    written = fit(parts, max(room, 0), record.quote)
    lines: dict[str, list[tuple[int, str]]] = {heading: [] for heading in _HEADINGS}
    for part, texts in written.items():
        lines[part.heading] += texts
    if room >= 0:
        lines[_STORY] += _pointer([*recent, *older], {order for order, _ in lines[_STORY]})
    text = "".join(
        _title(heading) + "".join(f"\n{text}" for _, text in sorted(texts, key=lambda pair: pair[0]))
        for heading, texts in lines.items()
        if texts
    )
    return legend + text if ROOT in text else text


def _parts(record: Record, recent: Sequence[Quotation], older: Sequence[Quotation]) -> list[Part]:
    """List the parts in the order of their claims, each with the share that it may take of the room still left."""
    brief, failures = Brief(record), failed_calls(record.actions)
    changes, names = work.changes(record, {document.path for document in brief.documents})
    replies = dialogue.replies(record)
    quoted = {ticket.action.call.seq for ticket in brief.tickets}
    quoted |= {said.call.seq for said in record.conversation.requests if said.call}
    quoted |= {action.call.seq for action in record.past if any(action.result is d.report for d in brief.delegations)}
    return [
        Part(_STORY, 0.7, recent),
        Part(_REMAINING, 0.25, remaining(record, brief, failures)),
        Part(_STORY, 0.25, older),
        Part(_STORY, 0.3, [*dialogue.inherited(record), *dialogue.summaries(record)]),
        Part(_BRIEF, 0.25, brief.quotations()),
        Part(_STORY, 0.4, [*replies, *dialogue.kept_requests(record)] if replies else []),
        Part(_WORK, 0.5, changes),
        Part(_STORY, 0.27, list(results.failures(record, failures))),
        Part(_RESULTS, 0.45, list(results.runs(record, quoted))),
        Part(_WORK, 0.45, list(work.commits(record))),
        Part(_WORK, 0.7, names),
    ]


def _pointer(requests: Sequence[Quotation], written: Collection[int]) -> list[tuple[int, str]]:
    """Say where the user's words are that found no room (law 5)."""
    missing = sorted(request.order for request in requests if request.order not in written)
    if not missing:
        return []
    places = f"from [{missing[0]}] to [{missing[-1]}]" if len(missing) > 4 else f"at {missing}"
    return [(0, f"(More of the user's words, for which there is no room here, are {places}.)")]


def _title(heading: str) -> str:
    return f"\n\n== {heading} =="
