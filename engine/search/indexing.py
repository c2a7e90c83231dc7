"""Keeping the index up with the events, and checking it against them."""

import logging
import struct
import time
from collections.abc import Collection, Iterator, Sequence

import numpy as np
from zstandard import ZstdError

from engine.archive.models import Event
from engine.context.events import Kind
from engine.search import segments, store, terms
from engine.search.segments import CHUNK_SIZE, SEGMENT_SIZE, Chunk, Counted, Segment
from engine.search.store import Mark
from engine.search.texts import EventClass, EventRow, chunk_end, unescape

log = logging.getLogger(__name__)

DAMAGE = (
    ZstdError,
    ValueError,
    LookupError,
    TypeError,
    struct.error,
)  # what decoding a damaged or missing shard raises
_SMALL = 8000  # a segment below this size takes in whatever follows it
_PAGE = 100  # events read at a time
CALL_REACH = 200  # a result comes within so many events of its call
_TURN = 0.002  # seconds of work, after which the threads that serve requests get the interpreter


def catch_up(session_id: int, last_seq: int | None = None) -> None:
    """Index the session's events that are not indexed yet, or those of them up to `last_seq`."""
    mark = store.mark(session_id)
    try:
        while not _index_from(session_id, mark, last_seq):
            tried, mark = mark, store.mark(session_id)  # another writer came first: go on from where it got to
            if mark <= tried:  # or the session was forgotten
                break
    except DAMAGE:
        log.warning("The search index of session %d was damaged, and will be built again.", session_id)
        store.forget(session_id)


def _index_from(session_id: int, mark: Mark, last_seq: int | None) -> bool:
    for reached, segment in _batches(session_id, mark, None if last_seq is None else Mark(last_seq)):
        if not _append(session_id, mark, reached, segment):
            return False
        mark = reached
    return True


def catch_up_within(session_ids: Sequence[int], tokens: int) -> dict[int, int]:
    """Index at most so many tokens of these sessions, in order. Return the last indexed seq of those left behind."""
    left, behind = {}, set(store.behind(session_ids))
    for session_id in filter(behind.__contains__, session_ids):
        start = reached = store.mark(session_id).seq
        waiting = Event.objects.filter(session_id=session_id, seq__gt=start).order_by("seq")
        for seq, size in waiting.values_list("seq", "tokens") if tokens > 0 else [(0, 1)]:
            if size > tokens:
                left[session_id] = reached
                break
            reached, tokens = seq, tokens - size
        if reached > start:
            catch_up(session_id, reached)
    return left


def sweep(among: Collection[int] | None = None) -> None:
    """Catch up every session that is behind, or those among these."""
    for session_id in store.behind(among):
        catch_up(session_id)


def problems(session_id: int) -> list[str]:
    """Report where the index and the events disagree. Merely being behind is no problem."""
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
    """Reduce each chunk to its fields and a sum of its terms, which does not depend on which segment holds it."""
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
    """Yield segments of what lies past the mark, each with the mark that it reaches. Some have nothing to index."""
    batch: list[Counted] = []
    size, last, rested = 0, mark, time.monotonic()
    for reached, counted in _chunks(session_id, mark, until):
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


def _chunks(session_id: int, mark: Mark, until: Mark | None) -> Iterator[tuple[Mark, Counted | None]]:
    """Yield each chunk past the mark, after the mark that it reaches."""
    events = Event.objects.filter(session_id=session_id).order_by("seq")
    if until is not None:
        events = events.filter(seq__lte=until.seq + bool(until.chars))
    recent = events.filter(kind=Kind.CALL, seq__range=(mark.seq - CALL_REACH, mark.seq))
    calls = dict(recent.values_list("call_id", "seq"))
    while page := list(events.filter(seq__gt=mark.seq).values_list(*EventRow._fields)[:_PAGE]):
        for event in map(EventRow._make, page):
            text = event.text()
            worth, is_json = event.worth(text), event.is_json(text)
            if event.kind == Kind.CALL:
                calls[event.call_id] = event.seq
            back = event.seq - calls.get(event.call_id, event.seq)
            if not text or worth is EventClass.NOTHING:
                mark = Mark(event.seq)
                yield mark, None
            role, tool = terms.hashed(event.role), terms.hashed(event.tool.casefold())
            while mark.seq < event.seq:
                start, end = mark.chars, chunk_end(text, mark.chars)
                counts = terms.count(unescape(text[start:end]) if is_json else text[start:end])
                length, call = sum(counts.values()), back if back <= CALL_REACH else 0
                chunk = Chunk(event.seq, start, length, worth, event.window, role, tool, call)
                if worth is EventClass.TALK and not start:
                    counts |= terms.label(text)
                mark = Mark(mark.seq, end) if end < len(text) else Mark(event.seq)
                yield mark, (chunk, counts)
