"""Choosing, from the postings alone, which of many sessions are worth ranking in full."""

import math
from collections.abc import Sequence
from contextlib import suppress

import numpy as np

from engine.search import segments, store
from engine.search.indexing import DAMAGE
from engine.search.query import Query
from engine.search.ranking import FLOOR, K1, OLDER_SESSION
from engine.search.texts import EventClass

SESSIONS = 30
TERMS = 8  # the weightiest of a query, since each costs a read in every session
CHUNKS_IN_A_SHARD = 14  # about

# By class: roughly what the full ranking makes of it. What was said is lifted by the turns around it.
_WORTH = np.zeros(len(EventClass), np.float32)
_WORTH[[EventClass.ECHO, EventClass.READ, EventClass.WRITTEN, EventClass.TALK]] = 0.4, 0.75, 1.25, 1.75


def shortlist(session_ids: Sequence[int], query: Query, hits: int) -> Sequence[int]:
    """Keep, in their order, the sessions with the best chunks: enough for so many hits, and always the first."""
    size = max(SESSIONS, hits)
    if len(session_ids) <= size or query.strict:
        return session_ids
    weights = dict([(term, weight) for term, weight in query.weights.items() if weight][:TERMS])
    owners, runs, shards = [], [], 0
    for stored in store.with_terms(session_ids, weights, tables=False):
        with suppress(*DAMAGE):  # the full ranking reports it
            runs.append([segments.run_of(stored.shard_for(term), term) for term in weights])
            owners.append(stored.session_id)
            shards += stored.shards

    firsts = np.arange(len(runs)) << 16
    chunks, earned = [], []
    for number, weight in enumerate(weights.values()):
        holders, times, classes = segments.decode_runs([each[number] for each in runs], firsts)
        rarity = weight * math.log(1 + shards * CHUNKS_IN_A_SHARD / (len(holders) + 0.5))
        chunks.append(holders)
        earned.append(rarity * _WORTH[classes] * (FLOOR + times * (K1 + 1) / (times + K1)))
    order = (every := np.concatenate(chunks)).argsort(kind="stable")
    if not len(order):
        return session_ids[:size]  # a piece of a name may still be found in the most recent
    starts = np.flatnonzero(np.diff(every[order], prepend=-1))
    best = np.zeros(len(runs))
    np.maximum.at(best, every[order[starts]] >> 16, np.add.reduceat(np.concatenate(earned)[order], starts))

    scores = dict.fromkeys(session_ids, 0.0)
    for session_id, score in zip(owners, best.tolist(), strict=True):
        scores[session_id] = max(scores[session_id], score)
    aged = {each: scores[each] / (1 + OLDER_SESSION * rank / len(scores)) for rank, each in enumerate(scores)}
    kept = {session_ids[0], *sorted(aged, key=lambda each: -aged[each])[:size]}
    return [session_id for session_id in session_ids if session_id in kept]
