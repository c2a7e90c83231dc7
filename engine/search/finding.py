"""A search from end to end: catch up, rank, confirm exact strings against the events, and cut snippets."""

import logging
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from itertools import islice

from django.db import DatabaseError
from msgspec import Struct

from engine.archive.models import Event
from engine.search import snippets, store
from engine.search.indexing import catch_up
from engine.search.query import Query, parse
from engine.search.ranking import Mask, Numbers, Place, Ranking
from engine.search.texts import EventRow

log = logging.getLogger(__name__)

# The most that is read, likeliest events first,
QUOTED_TOKENS = 50_000_000  # for a string in quotes,
PIECE_TOKENS = 500_000  # for a name that is unknown, but may be a piece of a longer one,
GLANCE_TOKENS, GLANCE_EVENTS = 150_000, 100  # and to see whether a query's words stand together as typed.


class Hit(Struct, frozen=True):
    session_id: int
    seq: int
    role: str
    kind: str
    tool: str
    window: int
    time: float
    tokens: int  # the cost of reading the event whole
    snippet: str  # the matching words and what surrounds them, verbatim
    offset: int  # where the snippet starts in the event's text, in characters


def search(
    session_ids: Sequence[int],
    query: str,
    *,
    limit: int = 10,
    role: str = "",
    tool: str = "",
    window: int | None = None,
) -> list[Hit]:
    """The events of these sessions that match best, best first."""
    if not query.strip() or not session_ids or limit < 1:
        return []
    _catch_up(session_ids)
    asked = parse(query)
    ranking = Ranking(session_ids, asked)
    allowed = ranking.allowed(role, tool, window)
    limit = min(limit, len(allowed))
    hits = dict(islice(_exact(asked, ranking, allowed), limit))
    if asked.strict or len(hits) == limit:
        return list(hits.values())

    matching = allowed & (ranking.scores > 0)
    if asked.is_name and (hits or (matching & ranking.holding_all(asked.likely)).any()):
        matching &= ranking.holding_all(asked.likely)  # beside the name itself, its parts alone are noise
    matching[list(hits)] = False
    for number, place, event in _read(ranking, ranking.best_first(matching, limit - len(hits))):
        text = event.text()
        hits[number] = _hit(event, text, snippets.densest(text, place.start, ranking.rarity, event.is_json(text)))
    return list(hits.values())


def _catch_up(session_ids: Collection[int]) -> None:
    try:
        for session_id in session_ids if len(session_ids) == 1 else set(store.behind()).intersection(session_ids):
            catch_up(session_id)
    except DatabaseError as error:
        log.warning("Search may miss the newest events, which could not be indexed: %s", error)


def _exact(query: Query, ranking: Ranking, allowed: Mask) -> Iterator[tuple[int, Hit]]:
    """Events that hold the query's exact strings: those that the index points to, then any that it cannot see."""
    likely = allowed & ranking.holding_all(query.likely)
    if query.strict or (query.is_code and not likely.any()):
        possible = allowed & ranking.holding_all(query.certain)
        yield from _confirm(
            query, ranking, ranking.best_first(possible), QUOTED_TOKENS if query.strict else PIECE_TOKENS
        )
    else:
        yield from _confirm(query, ranking, ranking.best_first(likely, GLANCE_EVENTS), GLANCE_TOKENS)


def _confirm(query: Query, ranking: Ranking, events: Numbers, tokens: int) -> Iterator[tuple[int, Hit]]:
    for number, place, event in _read(ranking, events):
        if place.is_echo and not query.strict:  # its wording must not lift it over what it retells
            continue
        text = event.text()
        spans = [snippets.find(text, string, event.is_json(text)) for string in query.strings]
        if spans[0] and all(spans):
            yield number, _hit(event, text, spans[0])
        tokens -= event.tokens
        if tokens < 0:
            return


def _read(ranking: Ranking, numbers: Numbers) -> Iterator[tuple[int, Place, EventRow]]:
    """These events in this order, in pages that grow, as the first few are often enough."""
    done = 0
    while page := numbers[done : done + min(max(done, 10), 400)].tolist():
        done += len(page)
        places = [ranking.place(number) for number in page]
        seqs = defaultdict(list)
        for place in places:
            seqs[place.session_id].append(place.seq)
        events = {
            row[:2]: EventRow._make(row)
            for session_id, wanted in seqs.items()
            for row in Event.objects.filter(session_id=session_id, seq__in=wanted).values_list(*EventRow._fields)
        }
        for number, place in zip(page, places, strict=True):
            if event := events.get(place[:2]):  # unless it was forgotten a moment ago
                yield number, place, event


def _hit(event: EventRow, text: str, span: snippets.Span) -> Hit:
    snippet, offset = snippets.around(text, span)
    return Hit(
        event.session_id,
        event.seq,
        event.role,
        event.kind,
        event.tool,
        event.window,
        event.time,
        event.tokens,
        snippet,
        offset,
    )
