"""A segment: the inverted index of a run of one session's chunks, as arrays and as compressed shards."""

from collections.abc import Sequence
from itertools import chain, pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from engine.archive.compression import pack_bytes, unpack_bytes

SEGMENT_SIZE = 120_000  # postings at which a segment is full: a few milliseconds to write
SHARD_SIZE = 512  # postings read to look up one term; several shards fit a database page
CHUNK_SIZE = 4  # what a chunk itself counts for, which keeps its number in a segment within 16 bits

Table = NDArray[np.uint32]  # a row for each field of `Chunk`, and a column for each chunk
Postings = NDArray[np.uint64]  # ascending: 32 bits of term, 16 of chunk number, 8 of how often the term occurs


class Chunk(NamedTuple):
    seq: int
    start: int  # in characters
    length: int  # in terms
    worth: int
    window: int
    role: int  # these two are hashed
    tool: int


Counted = tuple[Chunk, dict[int, int]]  # with how often each term occurs in it


class Segment(NamedTuple):
    table: Table
    postings: Postings

    @property
    def size(self) -> int:
        return len(self.postings) + CHUNK_SIZE * len(self.table[0])


def build(counted: Sequence[Counted]) -> Segment:
    table = np.array([chunk for chunk, _ in counted], np.uint32).T
    terms = np.fromiter(chain.from_iterable(counts for _, counts in counted), np.uint64)
    times = np.fromiter(chain.from_iterable(counts.values() for _, counts in counted), np.uint64)
    numbers = np.arange(len(counted), dtype=np.uint64).repeat([len(counts) for _, counts in counted])
    return Segment(table, np.sort(terms << 24 | numbers << 8 | times.clip(max=255)))


def merge(older: Segment, newer: Segment) -> Segment:
    renumbered = newer.postings + np.uint64(len(older.table[0]) << 8)
    return Segment(np.hstack([older.table, newer.table]), np.sort(np.concatenate([older.postings, renumbered])))


def shard_of(term: int, shards: int) -> int:
    """Shards divide the terms into equal ranges. They count from 1, after the table."""
    return 1 + (term * shards >> 32)


def encode(segment: Segment) -> list[bytes]:
    """The table, then the shards."""
    table = segment.table.astype("<u4")
    table[0, 1:] = np.diff(table[0])
    shards = len(segment.postings) // SHARD_SIZE + 1
    bounds = ((segment.postings >> 24) * np.uint64(shards) >> 32).searchsorted(np.arange(shards + 1, dtype=np.uint64))
    return [pack_bytes(table.tobytes()), *(_encode_shard(segment.postings[a:b]) for a, b in pairwise(bounds))]


def _encode_shard(postings: Postings) -> bytes:
    """Gaps, with bytes of like significance side by side, are mostly zeros and compress well."""
    gaps = np.diff(postings >> 8, prepend=np.uint64(0)) << 8 | postings & 255
    return pack_bytes(gaps.astype("<u8").view(np.uint8).reshape(-1, 8).T.tobytes())


def decode_shard(body: bytes) -> Postings:
    gaps = np.frombuffer(unpack_bytes(body), np.uint8).reshape(8, -1).T.copy().view("<u8").ravel()
    postings: Postings = (gaps >> 8).cumsum() << 8 | gaps & 255
    return postings


def decode_table(body: bytes) -> Table:
    table = np.frombuffer(unpack_bytes(body), "<u4").reshape(len(Chunk._fields), -1).copy()
    table[0] = table[0].cumsum()
    return table


def decode(bodies: Sequence[bytes]) -> Segment:
    return Segment(decode_table(bodies[0]), np.concatenate([decode_shard(body) for body in bodies[1:]]))


def of_term(postings: Postings, term: int) -> Postings:
    start, end = postings.searchsorted(np.array([term << 24, term + 1 << 24], np.uint64))
    return postings[start:end]


def chunk_numbers(postings: Postings) -> NDArray[np.intp]:
    return (postings >> 8 & 0xFFFF).astype(np.intp)
