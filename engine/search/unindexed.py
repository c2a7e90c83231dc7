"""Scanning the events that the index has not reached, so that a search need not wait for a huge result."""

from collections.abc import Iterator, Mapping
from itertools import islice

from engine.archive.models import Event
from engine.search import snippets
from engine.search.query import Query, fold
from engine.search.texts import CHUNK_CHARS, EventClass, EventRow

SCANNED_CHARS = 64 << 20
SESSIONS, EVENTS = 3, 200  # the most recent of each
WORDS = 3  # the longest of a query, which tend to be its rarest
MATCHES = 3


def matches(behind: Mapping[int, int], query: Query) -> list[tuple[EventRow, str, snippets.Span, bool]]:
    """Find events past these seqs that hold the query as typed (then True), or most of its words in one passage."""
    found = []
    for event, text in _newest(behind):
        is_json = event.is_json(text)
        if span := snippets.find_all(text, query.strings, is_json):
            found.append((event, text, span, True))
        elif not query.strict and not query.is_name and (span := _most_words(text, query.words, is_json)):
            found.append((event, text, span, False))
        if len(found) == MATCHES:
            break
    return found


def _newest(behind: Mapping[int, int]) -> Iterator[tuple[EventRow, str]]:
    chars = SCANNED_CHARS
    for session_id, seq in islice(behind.items(), SESSIONS):
        events = Event.objects.filter(session_id=session_id, seq__gt=seq).order_by("-seq")
        for event in map(EventRow._make, events.values_list(*EventRow._fields)[:EVENTS]):
            text = event.text()[:chars]
            if event.worth(text) > EventClass.ECHO:
                yield event, text
            if (chars := chars - len(text)) <= 0:
                return


def _most_words(text: str, words: list[str], is_json: bool) -> snippets.Span | None:
    def held(span: snippets.Span) -> int:
        passage = fold(snippets.around(text, span, CHUNK_CHARS)[0])
        return sum(word in passage for word in words)

    firsts = (snippets.find(text, word, is_json) for word in sorted(words, key=len)[-WORDS:])
    best = max(filter(None, firsts), key=held, default=None)
    return best if best and 2 * held(best) >= len(words) else None
