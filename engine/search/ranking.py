"""Scoring every event of the searched sessions against a query, from the index alone."""

import logging
import math
from collections.abc import Collection, Iterable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from engine.context.events import Role
from engine.search import segments, store, terms
from engine.search.indexing import DAMAGE
from engine.search.query import Query
from engine.search.segments import Chunk, Postings
from engine.search.texts import EventClass

log = logging.getLogger(__name__)

Numbers = NDArray[np.intp]
Scores = NDArray[np.float32]
Mask = NDArray[np.bool_]

K1, B = 1.0, 0.5  # BM25's saturation and its discount for length
FLOOR = 0.3  # what a term earns at least, however long the chunk, and all that it earns in an echo
NEARBY = {-2: 0.35, -1: 0.6, 1: 0.4, 2: 0.3}  # the share of a term's score that a turn takes from one so far away
AROUND, REACH = 0.25, 8  # and the share of the best score within so many turns
LABELLED = 1.6  # for a text headed by a word of the query, as by its speaker's name
PERSONAL = 1.3  # for the user's own words, when the question is about "I" or "my"


class Place(NamedTuple):
    session_id: int
    seq: int
    start: int  # of its best chunk
    is_echo: bool


class Ranking:
    """Arrays over the chunks of the searched sessions, in order, and over the events that they make up."""

    def __init__(self, session_ids: Collection[int], query: Query) -> None:
        sessions, table, self._found = _look_up(session_ids, [*query.weights, *query.labels])
        self._query = query
        self._chunks = dict(zip(Chunk._fields, table, strict=True))
        seqs = self._chunks["seq"]
        opens = np.ones(len(seqs), bool)
        opens[1:] = (seqs[1:] != seqs[:-1]) | (sessions[1:] != sessions[:-1])
        self._event_of = opens.cumsum() - 1
        self._bounds = np.append(opens.nonzero()[0], len(seqs))
        self._sessions, self._worth = sessions[opens], self._chunks["worth"][opens]
        self._count = len(self._sessions)

        self.rarity = {term: weight * self._idf(term) for term, weight in query.weights.items() if weight}
        self._chunk_scores = np.zeros(len(seqs), np.float32)
        self.scores = self._score() if self._count else self._chunk_scores

    def _column(self, name: str) -> NDArray[np.uint32]:
        column: NDArray[np.uint32] = self._chunks[name][self._bounds[:-1]]
        return column

    def _idf(self, term: int) -> float:
        holders = len(self._found[term][0])
        return math.log(1 + (len(self._event_of) - holders + 0.5) / (holders + 0.5))

    def _score(self) -> Scores:
        lengths, worth = self._chunks["length"], self._chunks["worth"]
        mean = max(float(lengths.mean()), 1)
        talk = (self._worth == EventClass.TALK).nonzero()[0]
        turns = _Turns(self._sessions[talk])
        lift = np.zeros(len(talk), np.float32)
        for term, rarity in self.rarity.items():
            chunks, times = self._found[term]
            gain = times * (K1 + 1) / (times + K1 * (1 - B + B * lengths[chunks] / mean))
            earned = (rarity * (FLOOR + gain * (worth[chunks] != EventClass.ECHO))).astype(np.float32)
            self._chunk_scores[chunks] += earned
            if len(self.rarity) > 1 and len(chunks):
                own = self._best(chunks, earned)[talk]
                lift += turns.nearby(own) - own

        matching = self._chunk_scores.nonzero()[0]
        scores = self._best(matching, self._chunk_scores[matching])
        lifted = scores[talk] + lift
        lifted += AROUND * turns.around(lifted)
        # A reply may answer a question in none of its words, but a hit for a word or two has to hold one.
        scores[talk] = lifted * ((scores[talk] > 0) | (self._query.is_sentence & (lift > 0)))
        scores[(self._worth == EventClass.WORK)] *= 1 + AROUND  # as a turn gets from itself
        scores[self.holding_any(self._query.labels)] *= LABELLED
        if self._query.is_personal:
            scores[(self._column("role") == terms.hashed(Role.USER)) & (self._worth == EventClass.TALK)] *= PERSONAL
        return scores

    def _best(self, chunks: Numbers, scores: Scores) -> Scores:
        """Each event's best score among these chunks."""
        best = np.zeros(self._count, np.float32)
        np.maximum.at(best, self._event_of[chunks], scores)
        return best

    def holding_any(self, wanted: Iterable[int]) -> Mask:
        mask = np.zeros(self._count, bool)
        for term in wanted:
            mask[self._event_of[self._found[term][0]]] = True
        return mask

    def holding_all(self, wanted: Iterable[int]) -> Mask:
        mask = np.ones(self._count, bool)
        for term in wanted:
            mask &= self.holding_any([term])
        return mask

    def allowed(self, role: str, tool: str, window: int | None) -> Mask:
        mask = np.ones(self._count, bool)
        for name, value in (("role", role), ("tool", tool)):
            if value:
                mask &= self._column(name) == terms.hashed(value.casefold())
        if window is not None:
            mask &= self._column("window") == window
        return mask

    def best_first(self, mask: Mask, limit: int | None = None) -> Numbers:
        """Events by score. Of equals an original comes before an echo, and the newer before the older."""
        events = mask.nonzero()[0][::-1]
        keys = (self._worth[events] == EventClass.ECHO) * np.float32(1e-6) - self.scores[events]
        if limit is not None and len(events) > limit:
            kept = keys <= np.partition(keys, limit)[limit]
            events, keys = events[kept], keys[kept]
        ranked: Numbers = events[keys.argsort(kind="stable")[:limit]]
        return ranked

    def place(self, event: int) -> Place:
        first, end = self._bounds[event : event + 2]
        chunk = first + self._chunk_scores[first:end].argmax()
        seq, start = (int(self._chunks[name][chunk]) for name in ("seq", "start"))
        return Place(int(self._sessions[event]), seq, start, self._worth[event] == EventClass.ECHO)


class _Turns:
    """What the user and the model said, in order. A turn's neighbours are in its own session."""

    def __init__(self, sessions: Numbers) -> None:
        # Empty slots between sessions keep a score from reaching across.
        self._slots = np.arange(len(sessions)) + REACH * (1 + (np.diff(sessions, prepend=sessions[:1]) != 0).cumsum())
        self._size = int(self._slots.max(initial=REACH)) + REACH + 1

    def _spread(self, scores: Scores, shares: dict[int, float]) -> Scores:
        line = np.zeros(self._size, np.float32)
        line[self._slots] = scores
        best = line.copy()
        middle = best[REACH:-REACH]
        for distance, share in shares.items():
            np.maximum(middle, share * line[REACH + distance :][: len(middle)], out=middle)
        spread: Scores = best[self._slots]
        return spread

    def nearby(self, scores: Scores) -> Scores:
        return self._spread(scores, NEARBY)

    def around(self, scores: Scores) -> Scores:
        return self._spread(scores, dict.fromkeys(range(-REACH, REACH + 1), 1.0))


def _look_up(
    session_ids: Collection[int], wanted: list[int]
) -> tuple[Numbers, segments.Table, dict[int, tuple[Numbers, Scores]]]:
    """Each chunk's session, the table of them all, and for each term its chunks and how often they hold it."""
    sessions, tables = [0], [np.zeros((len(Chunk._fields), 0), np.uint32)]
    parts: list[list[Postings]] = [[np.zeros(0, np.uint64)] * len(wanted)]
    for stored in store.with_terms(session_ids, wanted):
        try:
            table = segments.decode_table(stored.bodies[0])
            shards = {number: segments.decode_shard(body) for number, body in stored.bodies.items() if number}
            parts.append([segments.of_term(shards[segments.shard_of(term, stored.shards)], term) for term in wanted])
        except DAMAGE:
            log.warning("Session %d has a damaged search index. Run `turnleaf search --reindex`.", stored.session_id)
            continue
        sessions.append(stored.session_id)
        tables.append(table)

    sizes = np.array([len(table[0]) for table in tables])
    found = {}
    for term, pieces in zip(wanted, zip(*parts, strict=True), strict=True):
        postings = np.concatenate(pieces)
        firsts = (sizes.cumsum() - sizes).repeat([len(piece) for piece in pieces])
        found[term] = firsts + segments.chunk_numbers(postings), (postings & 255).astype(np.float32)
    return np.repeat(sessions, sizes), np.hstack(tables), found
