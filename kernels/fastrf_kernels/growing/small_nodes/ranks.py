"""Try a feature on 16 nodes by its ranks. Chunks of their packed rows are kept while they are open."""

import numpy as np

from ...compile.kernel import Stage, call, inline, run_stage, step, subroutine
from ...compile.structs import Int32Vectors, Int64s, aligned_empty, empty_vectors
from ...data.chunks import Field, fetch_chunk, field_of, rank_in
from ...data.ranks import Ranks
from ...simd import lanes
from ...simd.lanes import WIDTH
from ...simd.numbers import INT32_MAX, bit_length, int64, low_bits
from ...simd.pointers import view
from ...simd.transpose import QUAD
from ..candidates.cells import ranks_of
from ..candidates.ranks import PLAIN_SPLIT
from ..workspace import Workspace
from .state import ROOM, SmallNodes, new_small_nodes

_KEPT_VECTORS = 8 * QUAD * ROOM
_SLOTS_MAX = _KEPT_VECTORS // QUAD


class _RankReader(Stage):
    nodes: SmallNodes
    ranks: Ranks
    search: Stage
    serial: int  # of the nodes that the next two are for
    row_offsets: Int64s  # of their packed rows
    slot_mask: int  # a chunk is kept in the slot of its lowest bits
    kept: Int32Vectors  # slots by words by rows. After each word's rows come the bits in which they differ
    tags: Int64s  # by slot: the serial and the chunk


def new_rank_reader(workspace: Workspace, search: Stage) -> Stage:
    return _RankReader(
        run=_try_feature,
        nodes=workspace.shared(new_small_nodes),
        ranks=ranks_of(workspace),
        search=search,
        row_offsets=aligned_empty(ROOM * WIDTH, np.int64),
        kept=empty_vectors(_KEPT_VECTORS),
        tags=np.zeros(_SLOTS_MAX, np.int64),
    )


@step
def _try_feature(reader: _RankReader) -> None:
    nodes, ranks, n_rows = reader.nodes, reader.ranks, reader.nodes.n_rows
    if WIDTH * n_rows > ranks.by_column_above:
        call(
            ranks.read_column_words,
            ranks,
            nodes.feature,
            nodes.next_feature,
            view(nodes.rows, np.int32),
            WIDTH * n_rows,
            view(nodes.keys, np.int32),
        )
        field, low_words, high_words = Field(0, 0, 0, int64(ranks.field_mask[nodes.feature]), 0), nodes.keys, nodes.keys
    else:
        if reader.serial != nodes.serial:
            _locate_rows(reader)
        field = field_of(ranks, nodes.feature)
        low_words = high_words = _words(reader, field.low_word)
        if field.high_mask:
            high_words = _words(reader, field.high_word)
        if not lanes.bits((rank_in(field, low_words[n_rows], high_words[n_rows]) != 0) & (nodes.n_wanted > 0)):
            return
    keys, low, high = nodes.keys, lanes.splat(np.int32(INT32_MAX)), lanes.splat(np.int32(0))
    for i in range(n_rows):
        key = keys[i] = rank_in(field, low_words[i], high_words[i])
        low, high = lanes.minimum(low, key), lanes.maximum(high, key)
    is_searched = (low != high) & (nodes.n_wanted > 0)
    nodes.low, nodes.high, nodes.kind = low, high, lanes.splat(np.int32(PLAIN_SPLIT))
    nodes.is_searched = lanes.convert(is_searched, np.int32)
    nodes.n_wanted -= nodes.is_searched
    if lanes.bits(is_searched):
        run_stage(reader.search)


@inline
def _locate_rows(reader: _RankReader) -> None:
    nodes = reader.nodes
    for i in range(nodes.n_rows):
        lanes.store(reader.row_offsets + i * WIDTH, lanes.convert(nodes.rows[i], np.int64) * reader.ranks.row_bytes)
    reader.slot_mask = low_bits(bit_length(_SLOTS_MAX) - 1 - bit_length(nodes.n_rows))
    reader.serial = nodes.serial


@inline
def _words(reader: _RankReader, word: int) -> Int32Vectors:
    """One word of each row."""
    chunk, stride = word >> 2, reader.nodes.n_rows + 1
    slot, tag = chunk & reader.slot_mask, (reader.serial << 28) | chunk
    kept = reader.kept + slot * QUAD * stride
    if reader.tags[slot] != tag:
        reader.tags[slot] = tag
        _fetch(reader, chunk, kept, stride)
    return kept + (word & (QUAD - 1)) * stride


@subroutine
def _fetch(reader: _RankReader, chunk: int, kept: Int32Vectors, stride: int) -> None:
    n_rows = stride - 1
    fetch_chunk(reader.ranks, chunk, reader.row_offsets, n_rows, kept, stride)
    first, second, third, fourth = kept, kept + stride, kept + 2 * stride, kept + 3 * stride
    a = b = c = d = lanes.splat(np.int32(0))
    for i in range(1, n_rows):
        a, b = a | (first[i] ^ first[0]), b | (second[i] ^ second[0])
        c, d = c | (third[i] ^ third[0]), d | (fourth[i] ^ fourth[0])
    first[n_rows], second[n_rows], third[n_rows], fourth[n_rows] = a, b, c, d
