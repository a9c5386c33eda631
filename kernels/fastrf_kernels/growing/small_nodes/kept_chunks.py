"""Keep chunks of the 16 nodes' rows while they are open, since each holds several features (data/chunks.py)."""

import numpy as np

from ...compile.kernel import inline, subroutine
from ...compile.structs import Address, Int32Vectors, Int64s, Struct, aligned_empty, empty_vectors
from ...data.chunks import fetch_chunk
from ...simd import lanes
from ...simd.lanes import WIDTH
from ...simd.numbers import bit_length, lesser, low_bits
from ...simd.pointers import view
from ...simd.transpose import QUAD
from .state import ROOM, SmallNodes

_KEPT_VECTORS = 8 * QUAD * ROOM
_SLOTS_MAX = _KEPT_VECTORS // QUAD


class KeptChunks(Struct):
    nodes: SmallNodes
    by_row: Address  # packed ranks, or X itself
    row_bytes: int
    last_chunk_word: int  # no chunk starts later, or it would end beyond its row
    serial: int  # of the nodes that the next two are for
    row_offsets: Int64s
    slot_mask: int  # a chunk is kept in the slot of its lowest bits
    kept: Int32Vectors  # slots by words by rows. After each word's rows come the bits in which they differ
    tags: Int64s  # by slot: the serial and the chunk


def new_kept_chunks(nodes: SmallNodes, by_row: np.ndarray, row_bytes: int, last_chunk_word: int) -> KeptChunks:
    return KeptChunks(
        nodes=nodes,
        by_row=by_row,
        row_bytes=row_bytes,
        last_chunk_word=last_chunk_word,
        row_offsets=aligned_empty(ROOM * WIDTH, np.int64),
        kept=empty_vectors(_KEPT_VECTORS),
        tags=np.zeros(_SLOTS_MAX, np.int64),
    )


@inline
def word_of_rows(chunks: KeptChunks, word: int) -> Int32Vectors:
    """One word of each row."""
    chunk, stride, first_word = word >> 2, chunks.nodes.n_rows + 1, lesser(word & -QUAD, chunks.last_chunk_word)
    if chunks.serial != chunks.nodes.serial:
        _locate_rows(chunks)
    slot, tag = chunk & chunks.slot_mask, (chunks.serial << 28) | chunk
    kept = chunks.kept + slot * QUAD * stride
    if chunks.tags[slot] != tag:
        chunks.tags[slot] = tag
        _fetch(chunks, first_word, kept, stride)
    return kept + (word - first_word) * stride


@subroutine
def _locate_rows(chunks: KeptChunks) -> None:
    nodes = chunks.nodes
    for i in range(nodes.n_rows):
        lanes.store(chunks.row_offsets + i * WIDTH, lanes.convert(nodes.rows[i], np.int64) * chunks.row_bytes)
    chunks.slot_mask = low_bits(bit_length(_SLOTS_MAX) - 1 - bit_length(nodes.n_rows))
    chunks.serial = nodes.serial


@subroutine
def _fetch(chunks: KeptChunks, first_word: int, kept: Int32Vectors, stride: int) -> None:
    n_rows = stride - 1
    fetch_chunk(view(chunks.by_row, np.uint8) + 4 * first_word, chunks.row_offsets, n_rows, kept, stride)
    first, second, third, fourth = kept, kept + stride, kept + 2 * stride, kept + 3 * stride
    a = b = c = d = lanes.splat(np.int32(0))
    for i in range(1, n_rows):
        a, b = a | (first[i] ^ first[0]), b | (second[i] ^ second[0])
        c, d = c | (third[i] ^ third[0]), d | (fourth[i] ^ fourth[0])
    first[n_rows], second[n_rows], third[n_rows], fourth[n_rows] = a, b, c, d
