"""Keeping the index up with the events, and checking it against them."""

import logging
import time
from collections.abc import Iterator

import numpy as np
from zstandard import ZstdError

from engine.archive.models import Event
from engine.search import segments, store, terms
from engine.search.segments import CHUNK_SIZE, SEGMENT_SIZE, Chunk, Counted, Segment
from engine.search.store import Mark
from engine.search.texts import EventClass, EventRow, chunk_end, unescape

log = logging.getLogger(__name__)

DAMAGE = (ZstdError, ValueError, LookupError, TypeError)  # what decoding a damaged or missing shard raises
_SMALL = 8000  # a segment below this size takes in whatever follows it
_PAGE = 100  # events read at a time
_TURN = 0.002  # seconds of work, after which the threads that serve requests get the interpreter


def catch_up(session_id: int) -> None:
    """Index the session's events that are not indexed yet."""
    mark = store.mark(session_id)
    try:
        while not _index_from(session_id, mark):
            tried, mark = mark, store.mark(session_id)  # another writer came first: go on from where it got to
            if mark <= tried:  # or the session was forgotten
                break
    except DAMAGE:
        log.warning("The search index of session %d was damaged, and will be built again.", session_id)
        store.forget(session_id)


def _index_from(session_id: int, mark: Mark) -> bool:
    for reached, segment in _batches(session_id, mark):
        if not _append(session_id, mark, reached, segment):
            return False
        mark = reached
    return True


def sweep() -> None:
    """Catch up every session that is behind."""
    for session_id in store.behind():
        catch_up(session_id)


def problems(session_id: int) -> list[str]:
    """Where the index and the events disagree. Merely being behind is no problem."""
    mark = store.mark(session_id)
    try:
        stored = [_fingerprints(_decode(part)) for part in store.whole(session_id)]
    except DAMAGE:
        return ["The search index is damaged. Run `turnleaf search --reindex`."]
    expected: set[tuple[int, ...]] = set()
    for _, segment in _batches(session_id, Mark(), until=mark):
        expected |= _fingerprints(segment) if segment else set()
    found = set[tuple[int, ...]]().union(*stored)
    if store.mark(session_id) != mark:  # it grew while we read
        found = {row for row in found if row[0] <= mark.seq} | {row for row in expected if row[0] > mark.seq}
    seqs = sorted({row[0] for row in found ^ expected})
    if not seqs:
        return []
    return [f"The search index disagrees with {len(seqs)} event(s), from #{seqs[0]}. Run `turnleaf search --reindex`."]


def _fingerprints(segment: Segment) -> set[tuple[int, ...]]:
    """Each chunk's fields, and a sum of its terms that does not depend on which segment holds it."""
    sums = np.zeros(len(segment.table[0]), np.uint64)
    np.add.at(sums, segments.chunk_numbers(segment.postings), (segment.postings >> 24) * (segment.postings & 255))
    return set(zip(*segment.table.tolist(), sums.tolist(), strict=True))


def _decode(stored: store.Stored) -> Segment:
    return segments.decode([stored.bodies[number] for number in range(stored.shards + 1)])


def _append(session_id: int, old: Mark, new: Mark, segment: Segment | None) -> bool:
    """Store a segment, merged with the newest ones that are not much larger, so that a session has few."""
    if segment is None:
        return store.advance(session_id, old, new, [], 0, [])
    merged, size = [], segment.size
    for segment_id, older in store.sizes(session_id):
        if older > max(2 * size, _SMALL) or older + size > SEGMENT_SIZE:
            break
        merged.append(segment_id)
        size += older
    for stored in reversed(store.whole(session_id, since=merged[-1]) if merged else []):
        segment = segments.merge(_decode(stored), segment)
    return store.advance(session_id, old, new, segments.encode(segment), segment.size, merged)


def _batches(session_id: int, mark: Mark, until: Mark | None = None) -> Iterator[tuple[Mark, Segment | None]]:
    """Segments of what lies past the mark, each with the mark that it reaches. Some events leave nothing to index."""
    batch: list[Counted] = []
    size, last, rested = 0, mark, time.monotonic()
    for reached, counted in _chunks(session_id, mark):
        if until is not None and reached > until:
            break
        last = reached
        if counted:
            batch.append(counted)
            size += len(counted[1]) + CHUNK_SIZE
        if size >= SEGMENT_SIZE:
            yield last, segments.build(batch)
            batch, size, mark = [], 0, last
        if time.monotonic() - rested > _TURN:
            time.sleep(0)
            rested = time.monotonic()
    if last != mark:
        yield last, segments.build(batch) if batch else None


def _chunks(session_id: int, mark: Mark) -> Iterator[tuple[Mark, Counted | None]]:
    events = Event.objects.filter(session_id=session_id).order_by("seq").values_list(*EventRow._fields)
    while page := list(events.filter(seq__gt=mark.seq)[:_PAGE]):
        for event in map(EventRow._make, page):
            text = event.text()
            worth, is_json = event.worth(text), event.is_json(text)
            if not text or worth is EventClass.NOTHING:
                mark = Mark(event.seq)
                yield mark, None
            while mark.seq < event.seq:
                start, end = mark.chars, chunk_end(text, mark.chars)
                counts = terms.count(unescape(text[start:end]) if is_json else text[start:end])
                role, tool = terms.hashed(event.role), terms.hashed(event.tool.casefold())
                chunk = Chunk(event.seq, start, sum(counts.values()), worth, event.window, role, tool)
                if worth is EventClass.TALK and not start:
                    counts |= terms.label(text)
                mark = Mark(mark.seq, end) if end < len(text) else Mark(event.seq)
                yield mark, (chunk, counts)
