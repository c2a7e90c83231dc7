"""The anchor's list of facts. It quotes what was asked, said, run and written, and ends with the present."""

from collections.abc import Collection, Sequence

from engine.context.anchor import dialogue, present, results, work
from engine.context.anchor.brief import Brief
from engine.context.anchor.record import ROOT, Record
from engine.context.anchor.room import Part, Quotation, fit
from engine.context.standing import is_loaded
from engine.context.wordings import Meaning

_BRIEF, _STORY, _WORK, _PRESENT = _HEADINGS = (
    "The brief",
    "What was said and run, in order",
    "Files: names and excerpts, as you read or wrote them",
    "The present",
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
    return legend + text if record.root else text


def _parts(record: Record, recent: Sequence[Quotation], older: Sequence[Quotation]) -> list[Part]:
    """List the parts in the order of their claims, each with the share that it may take of the room still left."""
    brief, commits, replies = Brief(record), work.commits(record), dialogue.replies(record)
    changes, names = work.changes(record, brief.paths, commits[0][0].seq if commits else 0)
    quoted = brief.calls | {said.call.seq for said in record.conversation.requests if said.call and said.certain}
    quoted |= {action.seq for action in record.past if action.job or action.says(Meaning.ANSWER)}
    quoted |= {action.seq for action in record.past if action.result and is_loaded(action.result)}
    jobs = {action.job for action in record.past if action.job}
    quoted |= {action.seq for action in record.past if action.subject in jobs}
    quoted |= {action.seq for action, _ in commits if not action.outcome and action.goal[-1] == "commit"}
    return [
        Part(_STORY, 0.7, recent),
        Part(_PRESENT, 0.25, [*present.tasks(record), *present.jobs(record), *present.intention(record)]),
        Part(_STORY, 0.25, older),
        Part(_STORY, 0.3, [*dialogue.inherited(record), *dialogue.summaries(record)]),
        Part(_STORY, 0.18, results.runs(record, quoted)),
        Part(_BRIEF, 0.22, brief.quotations),
        Part(_STORY, 0.45, [*replies, *dialogue.kept_requests(record)] if replies else []),
        Part(_WORK, 0.7, changes),
        Part(_STORY, 0.4, [quotation for _, quotation in commits]),
        Part(_WORK, 0.35, names),
        Part(_PRESENT, 0.7, list(present.reads(record, brief.paths))),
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
