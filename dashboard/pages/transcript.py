"""One page of a session's conversation, and the outline of all of it."""

from bisect import bisect_left, bisect_right
from collections.abc import Mapping, Sequence

from django.http import HttpRequest
from msgspec import Struct

from dashboard.pages.conversation import Conversation, Row, lineage, requests_and_answers, tip_after
from dashboard.pages.lines import Folded, Line, Presenter, Wanted, preview
from dashboard.pages.links import number_in
from dashboard.pages.marks import Mark, marks_by_row
from engine.archive import trees
from engine.archive.models import Session

PAGE_ROWS = 200
NEWEST_ROWS = 100  # fewer than a page holds, so that it can grow below someone who reads it
LEAD_ROWS = 20  # shown before the event that a link points to
OUTLINE_REQUESTS = 150  # on either side of the page's start


class Entry(Struct, frozen=True):
    line: Line
    folds: list[Folded]
    marks: list[Mark]


class Heading(Struct, frozen=True):
    """A request, or else a mark."""

    seq: int
    text: str = ""
    mark: Mark | None = None


class Transcript(Struct, frozen=True):
    opening: list[Folded]
    entries: list[Entry]
    outline: list[Heading]
    brief: bool  # requests and answers alone
    branch: int  # an event of the branch that is shown, or 0 for the main conversation
    earlier: int  # the seqs at which the neighbouring pages start, or 0
    later: int


def page(request: HttpRequest, session: Session, seen: Mapping[int, bool]) -> Transcript:
    """Lay out the page that starts at `?from=`, or else the one around `?seq=` or `?at=`, or else the newest."""
    wanted = Wanted(number_in(request, "seq"), number_in(request, "offset"), request.GET.get("mark", ""))
    start, brief = number_in(request, "from"), request.GET.get("view") == "brief"
    conversation, branch = _through(session, number_in(request, "branch") or wanted.seq)
    rows, marks = conversation.rows, marks_by_row(session, conversation)
    places = requests_and_answers(rows) if brief else range(len(rows))
    if start:
        first = bisect_left(places, conversation.places.get(start, 0))
    elif (around := wanted.seq or number_in(request, "at")) in conversation.places:
        first = bisect_right(places, conversation.places[around]) - LEAD_ROWS
    else:
        first = len(places) - NEWEST_ROWS
    first = max(0, min(first, len(places) - 1))
    shown, presenter = places[first : first + PAGE_ROWS], Presenter(seen, session.scale, wanted)
    ends = [*places[first + 1 : first + PAGE_ROWS + 1], len(rows)]
    entries = [
        Entry(
            presenter.line(rows[place]),
            [] if brief else [presenter.folded(fold) for fold in rows[place].folds],
            [mark for passed in range(place, end) for mark in marks.get(passed, ())],
        )
        for place, end in zip(shown, ends, strict=False)
    ]
    return Transcript(
        opening=[] if first or brief else [presenter.folded(fold) for fold in conversation.opening],
        entries=entries,
        outline=_outline(rows, marks, shown[0] if shown else 0),
        brief=brief,
        branch=branch,
        earlier=rows[places[max(0, first - NEWEST_ROWS)]].event.seq if first else 0,
        later=rows[places[first + PAGE_ROWS]].event.seq if first + PAGE_ROWS < len(places) else 0,
    )


def _through(session: Session, seq: int) -> tuple[Conversation, int]:
    """Lay out the main conversation, unless this event lies on another branch. Then return the seq too."""
    events, head = trees.transact(session, lambda tree: (dict(tree.events), tree.session.head))
    main = Conversation(lineage(events, head), events)
    if seq in main.places or seq not in events:
        return main, 0
    return Conversation(lineage(events, tip_after(events, seq)), events), seq


def _outline(rows: Sequence[Row], marks: Mapping[int, list[Mark]], around: int) -> list[Heading]:
    places = [place for place, row in enumerate(rows) if row.event.is_user_message or place in marks]
    middle, headings = bisect_left(places, around), []
    for place in places[max(0, middle - OUTLINE_REQUESTS) : middle + OUTLINE_REQUESTS]:
        event = rows[place].event
        if event.is_user_message:
            headings.append(Heading(event.seq, preview(event.block.text)))
        headings += [Heading(event.seq, mark=mark) for mark in marks.get(place, ()) if mark.kind == "window"]
    return headings
