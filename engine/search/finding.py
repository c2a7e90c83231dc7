"""Running a search from end to end: catch up, rank, confirm exact strings against the events, and cut passages."""

import logging
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import islice

from django.db import DatabaseError, connection
from msgspec import Struct

from engine.search import snippets, unindexed
from engine.search.indexing import catch_up_within
from engine.search.query import Query, parse
from engine.search.ranking import Mask, Match, Numbers, Ranking
from engine.search.shortlist import shortlist
from engine.search.texts import CHUNK_CHARS, EventRow, chunk_end

log = logging.getLogger(__name__)

CATCH_UP_TOKENS = 750_000  # indexed before a search answers, in about a second. The server's sweep does the rest

# The most that is read, likeliest events first,
QUOTED_TOKENS = 50_000_000  # for a string in quotes,
PIECE_TOKENS = 500_000  # for a name that is unknown, but may be a piece of a longer one,
GLANCE_TOKENS, GLANCE_EVENTS = 150_000, 100  # and to see whether a query's words stand together as typed.


class Passage(Struct, frozen=True):
    """A verbatim stretch of an event that matches."""

    offset: int  # in characters
    text: str
    score: float


class Hit(Struct, frozen=True):
    """An event that matches."""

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
    passages: list[Passage]  # longer than the snippet, and best first
    chars: int
    tag: str
    parent: int
    partner: int  # the seq of a result's call, a call's result or a request's answer, or 0
    is_exact: bool  # it holds the query as that was typed


class Found(Struct, frozen=True):
    """The hits of a search, and what it could not look at closely."""

    hits: list[Hit]
    # by session: the seq after which events were only scanned, as far as time allowed
    unindexed: Mapping[int, int] = {}


def find(
    session_ids: Sequence[int],
    query: str,
    *,
    limit: int = 10,
    role: str = "",
    tool: str = "",
    window: int | None = None,
) -> Found:
    """Find the events that match best, best first. Sessions that come earlier in the list count as more recent."""
    if not query.strip() or not session_ids or limit < 1:
        return Found([])
    behind, asked = _catch_up(session_ids), parse(query)
    scanned = [
        _hit(event, text, span, Match([], 0), is_exact)
        for event, text, span, is_exact in unindexed.matches(behind, asked)
        if event.passes(role, tool, window)
    ]
    is_filtered = bool(role or tool) or window is not None  # which the postings know nothing of
    ranking = Ranking(session_ids if is_filtered else shortlist(session_ids, asked, limit), asked)
    ranked = _ranked(asked, ranking, ranking.allowed(role, tool, window), limit)
    seen = {(hit.session_id, hit.seq) for hit in ranked}  # a long event may be indexed in part
    scanned = [hit for hit in scanned if (hit.session_id, hit.seq) not in seen]
    return Found(sorted([*scanned, *ranked], key=lambda hit: not hit.is_exact)[:limit], behind)


def rows_at(places: Iterable[tuple[int, int]]) -> dict[tuple[int, int], EventRow]:
    """Read events by their session and seq. One that was forgotten a moment ago is missing."""
    seqs = defaultdict(list)
    for session_id, seq in places:
        seqs[session_id].append(f"{seq:d}")
    if not seqs:
        return {}
    # Plain SQL, as the ORM takes longer to build this query than the database to answer it.
    wanted = " OR ".join(f"(session_id = {each:d} AND seq IN ({', '.join(seqs[each])}))" for each in seqs)
    columns = ", ".join(f'"{name}"' for name in EventRow._fields)
    with connection.cursor() as cursor:
        cursor.execute(f"SELECT {columns} FROM engine_event WHERE {wanted}")
        return {row[:2]: EventRow._make(row) for row in cursor.fetchall()}


def _catch_up(session_ids: Sequence[int]) -> dict[int, int]:
    try:
        return catch_up_within(session_ids, CATCH_UP_TOKENS)
    except DatabaseError as error:
        log.warning("Search may miss the newest events, which could not be indexed: %s", error)
        return {}


def _ranked(query: Query, ranking: Ranking, allowed: Mask, limit: int) -> list[Hit]:
    """List the indexed events that hold the query as it was typed, and then the others by score."""
    limit = min(limit, len(allowed))
    hits = dict(islice(_exact(query, ranking, allowed), limit))
    if query.strict or len(hits) == limit:
        return list(hits.values())

    matching = allowed & (ranking.scores > 0)
    if query.is_name and (hits or (matching & ranking.holding_all(query.likely)).any()):
        matching &= ranking.holding_all(query.likely)  # beside the name itself, its parts alone are noise
    matching[list(hits)] = False
    for number, event in _read(ranking, ranking.best_first(matching, limit - len(hits)), limit):
        text, place = event.text(), ranking.place(number)
        span = snippets.densest(text, place.chunks[0][0], ranking.rarity, event.is_json(text))
        hits[number] = _hit(event, text, span, place, is_exact=False)
    return list(hits.values())


def _exact(query: Query, ranking: Ranking, allowed: Mask) -> Iterator[tuple[int, Hit]]:
    """Yield events that hold the query's exact strings: those that the index points to, or any that it cannot see."""
    likely = allowed & ranking.holding_all(query.likely)
    if query.strict or (query.is_code and not likely.any()):
        possible = allowed & ranking.holding_all(query.certain)
        yield from _confirm(
            query, ranking, ranking.best_first(possible), QUOTED_TOKENS if query.strict else PIECE_TOKENS
        )
    else:
        yield from _confirm(query, ranking, ranking.best_first(likely, GLANCE_EVENTS), GLANCE_TOKENS)


def _confirm(query: Query, ranking: Ranking, events: Numbers, tokens: int) -> Iterator[tuple[int, Hit]]:
    """Read these events, up to so many tokens, and yield those that do hold the exact strings."""
    for number, event in _read(ranking, events):
        if ranking.is_echo(number) and not query.strict:  # its wording must not lift it over what it retells
            continue
        text = event.text()
        if span := snippets.find_all(text, query.strings, event.is_json(text)):
            place = ranking.place(number)
            place = place._replace(chunks=place.chunks[:1]) if query.strict else place
            yield number, _hit(event, text, span, place, is_exact=True)
        tokens -= event.tokens
        if tokens < 0:
            return


def _read(ranking: Ranking, numbers: Numbers, first_page: int = 10) -> Iterator[tuple[int, EventRow]]:
    """Read these events in this order, in pages that grow, as the first few are often enough."""
    done = 0
    while len(page := numbers[done : done + min(max(done, first_page), 400)]):
        done += len(page)
        events = rows_at(addresses := ranking.addresses(page))
        for number, address in zip(page.tolist(), addresses, strict=True):
            if event := events.get(address):
                yield number, event


def _hit(event: EventRow, text: str, span: snippets.Span, place: Match, is_exact: bool) -> Hit:
    snippet, offset = snippets.around(text, span)
    passages = [Passage(start, text[start : chunk_end(text, start)], score) for start, score in place.chunks]
    if is_exact or not passages:  # the chunks know nothing of where the string stands
        around, start = snippets.around(text, span, CHUNK_CHARS)
        apart = [other for other in passages if not start - len(other.text) < other.offset < start + len(around)]
        passages = [Passage(start, around, passages[0].score if passages else 0), *apart]
    return Hit(
        session_id=event.session_id,
        seq=event.seq,
        role=event.role,
        kind=event.kind,
        tool=event.tool,
        window=event.window,
        time=event.time,
        tokens=event.tokens,
        snippet=snippet,
        offset=offset,
        passages=passages,
        chars=len(text),
        tag=event.tag,
        parent=event.parent,
        partner=place.partner,
        is_exact=is_exact,
    )
