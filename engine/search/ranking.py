"""Scoring every event of the searched sessions against a query, from the index alone."""

import logging
import math
from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from engine.context.events import Role
from engine.search import segments, store, terms
from engine.search.indexing import CALL_REACH, DAMAGE
from engine.search.query import Query
from engine.search.segments import Chunk, Run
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
ADJOINING = 0.2  # the share that a chunk takes from the better one next to it
BESIDE, STEPS = 0.3, 3  # and an event from the best so near: a result from its call, a finding from its evidence
TELLING = 4  # terms, in an event that matches only by its neighbours. "Go on." has fewer
WORTH = {EventClass.READ: 0.75, EventClass.WRITTEN: 1 + AROUND}  # the latter is what a turn gets from itself
BULK = 0.05  # what a result loses each time that its number of chunks doubles: a long one is mostly a file, merely read
RECENT, FADING = 0.8, 30  # what a session's newest events gain, and after how many calls that is halved
OLDER_SESSION = 0.25  # what the oldest session loses
PASSAGES = 3  # of one event


class Match(NamedTuple):
    """Where in a ranked event the query matches."""

    chunks: list[tuple[int, float]]  # the start and the score of its best ones, best first
    partner: int  # the seq of a result's call, a call's result or a request's answer, or 0


class Ranking:
    """Scores the events of some sessions, given the most recent first. Events are known by their number here."""

    def __init__(self, session_ids: Sequence[int], query: Query) -> None:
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
        self._seqs, self._calls = self._column("seq"), self._column("call")

        self.rarity = {term: weight * self._idf(term) for term, weight in query.weights.items() if weight}
        self._chunk_scores = np.zeros(len(seqs), np.float32)
        self.scores = self._score() * self._prior(session_ids) if self._count else self._chunk_scores

    def _column(self, name: str) -> NDArray[np.uint32]:
        column: NDArray[np.uint32] = self._chunks[name][self._bounds[:-1]]
        return column

    def _partner(self, event: int) -> int:
        """Return the seq of a result's call, a call's result or a request's answer. Any other event has 0."""
        seq = int(self._seqs[event])
        if self._worth[event] == EventClass.TALK:
            return self._answer(event)
        if self._worth[event] != EventClass.WRITTEN:
            return seq - back if (back := int(self._calls[event])) else 0
        later = slice(event + 1, event + CALL_REACH)
        answers = (self._seqs[later] - self._calls[later] == seq) & (self._sessions[later] == self._sessions[event])
        return int(self._seqs[later][answers.argmax()]) if answers.any() else 0

    def _answer(self, event: int) -> int:
        """Return the seq of the last thing that the model said before the user spoke again."""
        roles, user, answer = self._chunks["role"], terms.hashed(Role.USER), 0
        if roles[self._bounds[event]] == user:
            for later in event + 1 + np.flatnonzero(self._worth[event + 1 : event + CALL_REACH] == EventClass.TALK):
                if roles[self._bounds[later]] == user or self._sessions[later] != self._sessions[event]:
                    break
                answer = int(self._seqs[later])
        return answer

    def _idf(self, term: int) -> float:
        holders = len(self._found[term][0])
        return math.log(1 + (len(self._event_of) - holders + 0.5) / (holders + 0.5))

    def _score(self) -> Scores:
        lengths, worth = self._chunks["length"], self._chunks["worth"]
        mean = max(float(lengths.mean()), 1)
        talk = (self._worth == EventClass.TALK).nonzero()[0]
        turns = _Line(self._sessions[talk])
        lift = np.zeros(len(talk), np.float32)
        for term, rarity in self.rarity.items():
            chunks, times = self._found[term]
            gain = times * (K1 + 1) / (times + K1 * (1 - B + B * lengths[chunks] / mean))
            earned = (rarity * (FLOOR + gain * (worth[chunks] != EventClass.ECHO))).astype(np.float32)
            self._chunk_scores[chunks] += earned
            if len(self.rarity) > 1 and len(chunks):
                own = self._best(chunks, earned)[talk]
                lift += turns.spread(own, NEARBY) - own

        self._lift_adjoining()
        matching = self._chunk_scores.nonzero()[0]
        scores = self._best(matching, self._chunk_scores[matching])
        lifted = scores[talk] + lift
        lifted += AROUND * turns.best_within(lifted, REACH)
        # A reply may answer a question in none of its words, but a hit for a word or two has to hold one.
        scores[talk] = lifted * ((scores[talk] > 0) | (self._query.is_sentence & (lift > 0)))
        if self._query.is_sentence:
            scores += BESIDE * self._beside(scores) * ((scores > 0) | (self._column("length") >= TELLING))
        scores[self.holding_any(self._query.labels)] *= LABELLED
        if self._query.is_personal:
            scores[(self._column("role") == terms.hashed(Role.USER)) & (self._worth == EventClass.TALK)] *= PERSONAL
        return scores

    def _lift_adjoining(self) -> None:
        """Give each chunk a share of the score of the better one next to it, since a cut may fall inside a match."""
        own, is_joined = self._chunk_scores, self._chunks["start"][1:] > 0
        adjoining = np.zeros_like(own)
        adjoining[1:] = own[:-1] * is_joined
        np.maximum(adjoining[:-1], own[1:] * is_joined, out=adjoining[:-1])
        own += ADJOINING * adjoining

    def _beside(self, scores: Scores) -> Scores:
        """Return for each event the best score nearby. Turns have lifted each other already, so theirs is of work."""
        is_talk = self._worth == EventClass.TALK
        line = _Line(self._sessions)
        return np.where(is_talk, line.best_within(scores * ~is_talk, STEPS), line.best_within(scores, STEPS))

    def _prior(self, session_ids: Sequence[int]) -> Scores:
        """Weigh each event by what it is and how new it is, whatever the query."""
        weights: Scores = np.array([WORTH.get(worth, 1.0) for worth in EventClass], np.float32)[self._worth]
        read = self._worth == EventClass.READ
        weights[read] /= 1 + BULK * np.log2(np.diff(self._bounds)[read])
        firsts = np.flatnonzero(np.diff(self._sessions, prepend=-1))
        sizes = np.diff(firsts, append=self._count)
        calls = (self._worth == EventClass.WRITTEN).cumsum()
        since = calls[firsts + sizes - 1].repeat(sizes) - calls
        weights *= 1 + RECENT * FADING / (FADING + since.astype(np.float32))
        age = {session_id: rank / len(session_ids) for rank, session_id in enumerate(session_ids)}
        weights /= 1 + OLDER_SESSION * np.repeat([age[each] for each in self._sessions[firsts].tolist()], sizes)
        return weights

    def _best(self, chunks: Numbers, scores: Scores) -> Scores:
        """Return each event's best score among these chunks."""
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
        """List events by score. Of equals an original comes before an echo, and the newer before the older."""
        events = mask.nonzero()[0][::-1]
        keys = (self._worth[events] == EventClass.ECHO) * np.float32(1e-6) - self.scores[events]
        if limit is not None and len(events) > limit:
            kept = keys <= np.partition(keys, limit)[limit]
            events, keys = events[kept], keys[kept]
        ranked: Numbers = events[keys.argsort(kind="stable")[:limit]]
        return ranked

    def addresses(self, events: Numbers) -> list[tuple[int, int]]:
        """List the session and the seq of each of these events."""
        return list(zip(self._sessions[events].tolist(), self._seqs[events].tolist(), strict=True))

    def is_echo(self, event: int) -> bool:
        return bool(self._worth[event] == EventClass.ECHO)

    def place(self, event: int) -> Match:
        first, end = self._bounds[event : event + 2]
        own, score = self._chunk_scores[first:end], float(self.scores[event])
        best = (-own).argsort(kind="stable")[: max(1, min(PASSAGES, np.count_nonzero(own)))]
        shares = own[best] / own[best[0]] if own[best[0]] else [1]
        chunks = [
            (int(start), score * float(share))
            for start, share in zip(self._chunks["start"][first + best], shares, strict=True)
        ]
        return Match(chunks, self._partner(event))


class _Line:
    """Spreads scores along a line of events to their neighbours, within each session."""

    def __init__(self, sessions: Numbers) -> None:
        # Empty slots between sessions keep a score from reaching across.
        self._slots = np.arange(len(sessions)) + REACH * (1 + (np.diff(sessions, prepend=sessions[:1]) != 0).cumsum())
        self._size = int(self._slots.max(initial=REACH)) + REACH + 1

    def spread(self, scores: Scores, shares: dict[int, float]) -> Scores:
        """Raise each score to the best share, by distance, of a neighbour's."""
        line = np.zeros(self._size, np.float32)
        line[self._slots] = scores
        best = line.copy()
        middle = best[REACH:-REACH]
        for distance, share in shares.items():
            np.maximum(middle, share * line[REACH + distance :][: len(middle)], out=middle)
        spread: Scores = best[self._slots]
        return spread

    def best_within(self, scores: Scores, reach: int) -> Scores:
        return self.spread(scores, dict.fromkeys(range(-reach, reach + 1), 1.0))


def _look_up(
    session_ids: Collection[int], wanted: list[int]
) -> tuple[Numbers, segments.Table, dict[int, tuple[Numbers, Scores]]]:
    """Read from the index each chunk's session, the table of all chunks, and each term's chunks and counts."""
    sessions, tables = [], []
    runs: list[list[Run]] = []
    for stored in store.with_terms(session_ids, wanted):
        try:
            table = segments.unpack_table(stored.bodies[0])
            runs.append([segments.run_of(stored.shard_for(term), term) for term in wanted])
        except DAMAGE:
            log.warning("Session %d has a damaged search index. Run `turnleaf search --reindex`.", stored.session_id)
            continue
        sessions.append(stored.session_id)
        tables.append(table)

    sizes = np.array([len(table[0]) for table in tables], np.intp)
    found = {}
    for number, term in enumerate(wanted):
        found[term] = segments.decode_runs([each[number] for each in runs], sizes.cumsum() - sizes)[:2]
    return np.array(sessions, np.intp).repeat(sizes), segments.decode_tables(tables), found
