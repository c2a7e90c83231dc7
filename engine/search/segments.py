"""A segment: the inverted index of a run of one session's chunks, as arrays and as compressed shards."""

import struct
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
Postings = NDArray[
    np.uint64
]  # ascending: 32 bits of term, 16 of chunk number, 2 of class, 6 of how often the term occurs


class Chunk(NamedTuple):
    """A passage of one event, which is what the index scores."""

    seq: int
    start: int  # in characters
    length: int  # in terms
    worth: int
    window: int
    role: int  # these two are hashed
    tool: int
    call: int  # of a result: how many seqs earlier its call is, or 0


Counted = tuple[Chunk, dict[int, int]]  # with how often each term occurs in it
Run = tuple[bytes, bytes, bytes]  # one term's postings as stored: the gaps' low bytes, their high bytes, the rest
_NO_RUN = b"", b"", b""
_pair = struct.Struct("<II").unpack_from


class Segment(NamedTuple):
    """Some chunks, and which terms each holds."""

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
    classes = table[Chunk._fields.index("worth")][numbers] - 1  # those worth nothing have no chunks
    return Segment(table, np.sort(terms << 24 | numbers << 8 | classes << 6 | times.clip(max=63)))


def merge(older: Segment, newer: Segment) -> Segment:
    renumbered = newer.postings + np.uint64(len(older.table[0]) << 8)
    return Segment(np.hstack([older.table, newer.table]), np.sort(np.concatenate([older.postings, renumbered])))


def shard_of(term: int, shards: int) -> int:
    """Tell which shard holds a term. Shards divide the terms into equal ranges, and count from 1, after the table."""
    return 1 + (term * shards >> 32)


def encode(segment: Segment) -> list[bytes]:
    """Compress a segment into its rows: the table, then the shards."""
    table = segment.table.astype("<u4")
    table[0, 1:] = np.diff(table[0])
    shards = len(segment.postings) // SHARD_SIZE + 1
    bounds = ((segment.postings >> 24) * np.uint64(shards) >> 32).searchsorted(np.arange(shards + 1, dtype=np.uint64))
    return [pack_bytes(table.tobytes()), *(_encode_shard(segment.postings[a:b]) for a, b in pairwise(bounds))]


def _encode_shard(postings: Postings) -> bytes:
    """Lay out a shard so that one term's postings are found without decoding the others.

    It holds the numbers of terms and postings, the terms, each term's number of postings, and the three parts of a
    `Run` for all of them. Bytes of like significance lie side by side, where they compress well.
    """
    terms, firsts, sizes = np.unique(postings >> 24, return_index=True, return_counts=True)
    numbers = chunk_numbers(postings)
    gaps = np.diff(numbers, prepend=0)
    gaps[firsts] = numbers[firsts]
    planes = (part.astype(np.uint8).tobytes() for part in (gaps, gaps >> 8, postings))
    head = struct.pack("<II", len(terms), len(postings)), terms.astype("<u4").tobytes(), sizes.astype("<u2").tobytes()
    return pack_bytes(b"".join([*head, *planes]))


def run_of(body: bytes, term: int) -> Run:
    """Cut one term's postings out of a shard. This runs for each term and segment of a search, so it avoids NumPy."""
    shard = unpack_bytes(body)
    terms, total = _pair(shard)
    wanted, sizes_at = term.to_bytes(4, "little"), 8 + 4 * terms
    at = shard.find(wanted, 8, sizes_at)
    while at > 0 and at % 4:
        at = shard.find(wanted, at + 1, sizes_at)
    if at < 0:
        return _NO_RUN
    sizes = struct.unpack_from(f"<{at // 4 - 1}H", shard, sizes_at)
    end = sizes_at + 2 * terms + sum(sizes)
    start = end - sizes[-1]
    return shard[start:end], shard[start + total : end + total], shard[start + 2 * total : end + 2 * total]


def decode_runs(
    runs: Sequence[Run], firsts: NDArray[np.intp]
) -> tuple[NDArray[np.intp], NDArray[np.float32], NDArray[np.uint8]]:
    """Decode one term's runs into chunk numbers, counts and classes. `firsts` numbers each segment's first chunk."""
    low, high, rest = (np.frombuffer(b"".join([run[part] for run in runs]), np.uint8) for part in range(3))
    sizes = np.array([len(run[0]) for run in runs], np.intp)
    return _numbers(low, high, sizes) + firsts.repeat(sizes), (rest & 63).astype(np.float32), (rest >> 6) + 1


def _numbers(low: NDArray[np.uint8], high: NDArray[np.uint8], sizes: NDArray[np.intp]) -> NDArray[np.intp]:
    """Add up gaps into chunk numbers, starting again from 0 with each run."""
    sums = np.append(0, (high.astype(np.intp) << 8 | low).cumsum())
    numbers: NDArray[np.intp] = sums[1:] - sums[sizes.cumsum() - sizes].repeat(sizes)
    return numbers


def _decode_shard(body: bytes) -> Postings:
    shard = unpack_bytes(body)
    count, total = _pair(shard)
    terms, sizes = np.frombuffer(shard, "<u4", count, 8), np.frombuffer(shard, "<u2", count, 8 + 4 * count)
    low, high, times = np.frombuffer(shard, np.uint8, offset=8 + 6 * count).reshape(3, total)
    numbers = _numbers(low, high, sizes.astype(np.intp)).astype(np.uint64)
    return (terms.astype(np.uint64).repeat(sizes) << 24 | numbers << 8 | times).astype(np.uint64, copy=False)


def decode_tables(unpacked: Sequence[Table]) -> Table:
    """Join tables as `unpack_table` gives them."""
    table = np.hstack([np.zeros((len(Chunk._fields), 0), np.uint32), *unpacked])
    end = 0
    for part in unpacked:
        start, end = end, end + part.shape[1]
        part[0].cumsum(out=table[0, start:end])
    return table


def unpack_table(body: bytes) -> Table:
    """Unpack a table, whose seqs are still the gaps between them."""
    return np.frombuffer(unpack_bytes(body), "<u4").reshape(len(Chunk._fields), -1)


def decode(bodies: Sequence[bytes]) -> Segment:
    return Segment(
        decode_tables([unpack_table(bodies[0])]), np.concatenate([_decode_shard(body) for body in bodies[1:]])
    )


def chunk_numbers(postings: Postings) -> NDArray[np.intp]:
    return (postings >> 8 & 0xFFFF).astype(np.intp)
