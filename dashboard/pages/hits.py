"""One page of a search's results."""

from collections.abc import Sequence

from django.core.paginator import Page, Paginator
from django.http import HttpRequest
from msgspec import Struct

from dashboard.pages.words import speaker
from engine.archive.models import Session
from engine.search import Hit, find

PAGE_HITS = 20
COUNTED_HITS = 200  # beyond the page that is shown; each costs reading its event


class Found(Struct, frozen=True):
    hit: Hit
    session: Session
    who: str


class Results(Struct, frozen=True):
    found: list[Found]
    page: Page[Hit]
    more: bool  # than were counted
    is_partial: bool  # a part of the archive is not yet indexed


def results(request: HttpRequest, session_ids: Sequence[int]) -> Results:
    """Search these sessions for `?q=`, and take the `?page=` of what is found."""
    number = Paginator(range(50 * PAGE_HITS), PAGE_HITS).get_page(request.GET.get("page")).number
    most = COUNTED_HITS * (1 + number * PAGE_HITS // COUNTED_HITS)
    searched = find(session_ids, request.GET.get("q", ""), limit=most + 1)
    hits = searched.hits
    page = Paginator(hits[:most], PAGE_HITS).get_page(number)
    sessions = Session.objects.in_bulk({hit.session_id for hit in page})
    found = [
        Found(hit, sessions[hit.session_id], speaker(hit.role, hit.kind, hit.tag))
        for hit in page
        if hit.session_id in sessions  # unless it was forgotten a moment ago
    ]
    return Results(found, page, len(hits) > most, bool(searched.unindexed))
