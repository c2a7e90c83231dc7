"""Reading and writing the index's rows."""

from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

from django.db import IntegrityError, connection
from django.db.models import F
from django.db.models.functions import Coalesce

from engine.archive.db import writing
from engine.archive.models import IndexMark, IndexSegment, IndexShard, Session
from engine.search.segments import shard_of


class Mark(NamedTuple):
    """How far a session is indexed: the events up to `seq`, and so many characters of the next."""

    seq: int = 0
    chars: int = 0


class Stored(NamedTuple):
    """A segment, or a part of it."""

    session_id: int
    shards: int
    bodies: dict[int, bytes]  # by number

    def shard_for(self, term: int) -> bytes:
        return self.bodies[shard_of(term, self.shards)]


def mark(session_id: int) -> Mark:
    return Mark(*IndexMark.objects.filter(pk=session_id).values_list("seq", "chars").first() or ())


def behind(among: Collection[int] | None = None) -> list[int]:
    """List the sessions that have events past their mark, those with the fewest first."""
    sessions = Session.objects.alias(lag=F("last_seq") - Coalesce("index_mark__seq", 0))
    if among is not None and len(among) < 10:  # a long list takes longer to send than all sessions take to check
        sessions = sessions.filter(pk__in=among)
    lagging = sessions.filter(lag__gt=0).order_by("lag").values_list("id", flat=True)
    return [session_id for session_id in lagging if among is None or session_id in among]


def sizes(session_id: int) -> list[tuple[int, int]]:
    """List the id and size of each segment, newest first."""
    return list(IndexSegment.objects.filter(session_id=session_id).order_by("-id").values_list("id", "size"))


def whole(session_id: int, since: int = 0) -> list[Stored]:
    """Read a session's segments from that id on, oldest first."""
    shards = IndexShard.objects.filter(segment__session_id=session_id, segment_id__gte=since)
    return _by_segment(shards.values_list("segment__session_id", "segment_id", "segment__shards", "number", "body"))


def with_terms(session_ids: Collection[int], terms: Iterable[int], *, tables: bool = True) -> list[Stored]:
    """Read of each segment its table and the shards that would hold these terms (see `segments.shard_of`)."""
    # Plain SQL, as the ORM takes longer to build this query than the database to answer it.
    numbers = ", ".join(["0" if tables else "-1", *(f"1 + (({term:d} * s.shards) >> 32)" for term in terms)])
    sessions = ", ".join(f"{session_id:d}" for session_id in session_ids)
    with connection.cursor() as cursor:
        cursor.execute(
            "SELECT s.session_id, s.id, s.shards, b.number, b.body"
            " FROM engine_indexsegment s JOIN engine_indexshard b ON b.segment_id = s.id"
            f" WHERE s.session_id IN ({sessions}) AND b.number IN ({numbers})"
        )
        return _by_segment(cursor.fetchall())


def _by_segment(rows: Iterable[tuple[int, int, int, int, bytes | memoryview]]) -> list[Stored]:
    """Group rows by segment. They must come from one statement, which sees no merge half done."""
    found: dict[tuple[int, int], Stored] = {}
    for session_id, segment_id, shards, number, body in rows:
        if (stored := found.get((session_id, segment_id))) is None:
            stored = found[session_id, segment_id] = Stored(session_id, shards, {})
        stored.bodies[number] = bytes(body)
    return [found[key] for key in sorted(found)]


def advance(session_id: int, old: Mark, new: Mark, bodies: Sequence[bytes], size: int, merged: Sequence[int]) -> bool:
    """Move the mark and store a segment in place of those merged into it, unless another writer came first."""
    try:
        with writing():
            if old == Mark():
                IndexMark.objects.bulk_create([IndexMark(session_id=session_id)], ignore_conflicts=True)
            if not IndexMark.objects.filter(pk=session_id, **old._asdict()).update(**new._asdict()):
                return False
            IndexSegment.objects.filter(id__in=merged).delete()
            if bodies:
                segment = IndexSegment.objects.create(session_id=session_id, shards=len(bodies) - 1, size=size)
                shards = [IndexShard(segment=segment, number=number, body=body) for number, body in enumerate(bodies)]
                IndexShard.objects.bulk_create(shards)
    except IntegrityError:  # the session was forgotten meanwhile
        return False
    return True


def forget(session_id: int) -> None:
    """Remove every trace of a session from the index."""
    with writing():
        IndexMark.objects.filter(pk=session_id).delete()  # first, to wait for a writer in mid-work
        IndexSegment.objects.filter(session_id=session_id).delete()
