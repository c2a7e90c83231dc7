"""One page of a search's results."""

from collections.abc import Iterator, Sequence

from django.core.paginator import Page, Paginator
from django.http import HttpRequest
from msgspec import Struct

from dashboard.pages.markup import words_of
from dashboard.pages.words import speaker
from engine.archive.models import Event, Session
from engine.context.events import Kind
from engine.search import Hit, find
from engine.search.snippets import around
from engine.wire.codec import object_in

PAGE_HITS = 20
COUNTED_HITS = 200  # beyond the page that is shown; each costs reading its event


class Found(Struct, frozen=True):
    hit: Hit
    session: Session
    who: str
    snippet: str


class Results(Struct, frozen=True):
    found: list[Found]
    page: Page[Hit]
    more: bool  # than were counted
    is_partial: bool  # a part of the archive is not yet indexed


def results(request: HttpRequest, session_ids: Sequence[int]) -> Results:
    """Search these sessions for `?q=`, and take the `?page=` of what is found."""
    number = Paginator(range(50 * PAGE_HITS), PAGE_HITS).get_page(request.GET.get("page")).number
    most = COUNTED_HITS * (1 + number * PAGE_HITS // COUNTED_HITS)
    query = request.GET.get("q", "")
    searched = find(session_ids, query, limit=most + 1)
    hits = searched.hits
    page = Paginator(hits[:most], PAGE_HITS).get_page(number)
    sessions = Session.objects.in_bulk({hit.session_id for hit in page})
    found = [
        Found(hit, sessions[hit.session_id], speaker(hit.role, hit.kind, hit.tag), _snippet(hit, query))
        for hit in page
        if hit.session_id in sessions  # unless it was forgotten a moment ago
    ]
    return Results(found, page, len(hits) > most, bool(searched.unindexed))


def _snippet(hit: Hit, query: str) -> str:
    """Give the text around what was found. Of a call, that is its arguments as lines, and not their JSON."""
    call = Event.objects.filter(session=hit.session_id, seq=hit.seq).first() if hit.kind == Kind.CALL else None
    if not call or not (arguments := object_in(call.text)):
        return hit.snippet
    text = "\n".join(_lines(arguments))
    near = max(0, hit.offset * len(text) // hit.chars - len(hit.snippet))  # escapes move every offset a little
    found = words_of(query).search(text, near) or words_of(query).search(text)
    return around(text, found.span() if found else (near, near))[0]


def _lines(value: object, name: str = "") -> Iterator[str]:
    if isinstance(value, dict | list):
        for key, part in value.items() if isinstance(value, dict) else ((name, part) for part in value):
            yield from _lines(part, key)
    else:
        yield f"{name}: {value}"
