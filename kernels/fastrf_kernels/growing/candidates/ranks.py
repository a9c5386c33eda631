"""Propose candidates from presorted columns: draw features, gather their ranks, and drop the constant ones."""

import numpy as np

from ...compile.kernel import Stage, call, inline, step
from ...compile.structs import CACHE_LINE, Bytes, Int32Vectors, Int64s, aligned_empty, empty_vectors
from ...data.chunks import CHUNK_BYTES, fetch_chunk, field_of, rank_in
from ...data.ranks import Ranks
from ...forest.arrays import NUMERIC
from ...simd import lanes
from ...simd.lanes import WIDTH, Lanes
from ...simd.masks import HALF
from ...simd.numbers import INT32_MAX, int64, lesser, pick
from ...simd.pointers import copy_bytes, on_stack, unaligned, view
from ...simd.transpose import QUAD
from ..state import BATCH_MAX, BETWEEN_ROWS, DEFAULT_UNSEEN, Batch, Node, Pool
from ..workspace import Workspace
from .cells import ranks_of
from .pool import draw_feature, n_draws_left

PLAIN_SPLIT = NUMERIC | BETWEEN_ROWS | DEFAULT_UNSEEN

_BLOCK = 8  # vectors of rows
_CHUNKS_MAX = 2 * BATCH_MAX
_CONSTANTS_ALLOWED = 16  # the pass that finds them has a cost for each row, however short it is


class _Proposer(Stage):
    node: Node
    pool: Pool
    batch: Batch
    ranks: Ranks
    varying_bits: Bytes  # of a packed row, in the node, if the pool knows its constants
    lows: Int32Vectors  # these two are by slot: the least and the greatest key in each lane
    highs: Int32Vectors
    row_offsets: Int64s  # of a block's packed rows
    words: Int32Vectors  # the block's, for each chunk that is needed
    place_of_chunk: Bytes  # among those


def new_rank_proposer(workspace: Workspace) -> Stage:
    ranks = ranks_of(workspace)
    return _Proposer(
        run=_propose,
        node=workspace.node,
        pool=workspace.pool,
        batch=workspace.batch,
        ranks=ranks,
        lows=empty_vectors(BATCH_MAX),
        highs=empty_vectors(BATCH_MAX),
        row_offsets=aligned_empty(_BLOCK * WIDTH, np.int64),
        words=empty_vectors(_CHUNKS_MAX * QUAD * _BLOCK),
        place_of_chunk=np.zeros(ranks.row_bytes // CHUNK_BYTES + 1, np.uint8),
        varying_bits=np.empty(ranks.row_bytes + 2 * CACHE_LINE, np.uint8),
    )


@step
def _propose(proposer: _Proposer, wanted: int) -> None:
    node = proposer.node
    pool = proposer.pool
    batch = proposer.batch
    ranks = proposer.ranks
    is_by_column = node.size > ranks.by_column_above
    # One pass over the packed rows shows every constant feature. It is made while recent nodes waste more than that.
    is_wasting = pool.recent_constants > (ranks.row_bytes >> 1) + _CONSTANTS_ALLOWED
    if is_wasting and not (pool.knows_constants or is_by_column):
        _find_varying_bits(node, ranks, proposer.varying_bits)
        pool.knows_constants = 1
    n_slots, first_draw = 0, pool.n_drawn
    while n_slots < wanted and n_draws_left(pool) > 0:
        feature = draw_feature(pool, node.seed)
        batch.feature[n_slots] = feature
        if pool.knows_constants:
            field = unaligned(proposer.varying_bits + ranks.field_byte[feature], np.int32) >> ranks.field_shift[feature]
            n_slots += (field & ranks.field_mask[feature]) != 0
        else:
            n_slots += 1
    for slot in range(n_slots):
        proposer.lows[slot], proposer.highs[slot] = lanes.splat(np.int32(INT32_MAX)), lanes.splat(np.int32(0))
    if is_by_column:
        _gather_by_column(proposer, n_slots)
    else:
        _gather_by_row(proposer, n_slots)
    batch.size = 0
    for slot in range(n_slots):
        _keep_if_varied(proposer, slot)
    n_constant = pool.n_drawn - first_draw - batch.size
    pool.recent_constants += 8 * n_constant - ((pool.recent_constants + 7) >> 3)


@inline
def _find_varying_bits(node: Node, ranks: Ranks, varying_bits: Bytes) -> None:
    rows, row_bytes = node.rows, ranks.row_bytes
    for byte in range(0, row_bytes, CACHE_LINE // 2):  # half a vector from each of two rows
        words = ranks.by_row + byte
        out = view(varying_bits + byte, np.int32)
        first = _two_rows(words, rows[0] * row_bytes, rows[0] * row_bytes)
        varying = lanes.splat(np.int32(0))
        for i in range(node.size - 1, 0, -2):
            varying |= first ^ _two_rows(words, rows[i] * row_bytes, rows[i - 1] * row_bytes)
        lanes.store(out, varying)
        lanes.store(out, varying | lanes.load(out + HALF))


@inline
def _two_rows(words: Bytes, first: int, second: int) -> Lanes:
    return lanes.low_halves(lanes.load(view(words + first, np.int32)), lanes.load(view(words + second, np.int32)))


@inline
def _rows_at(node: Node, first: int) -> Lanes:
    """Padded with the node's first, as its keys must be."""
    return lanes.where(lanes.first(node.size - first), lanes.load(node.rows + first), node.rows[0])


@inline
def _gather_by_row(proposer: _Proposer, n_slots: int) -> None:
    node, ranks, batch, offsets = proposer.node, proposer.ranks, proposer.batch, proposer.row_offsets
    chunks, word_places = on_stack(_CHUNKS_MAX, np.int64), on_stack(_CHUNKS_MAX, np.int64)
    n_chunks = _list_chunks(proposer, n_slots, chunks, word_places)
    for first in range(0, node.size, _BLOCK * WIDTH):
        count = lesser(_BLOCK, (node.size - first + WIDTH - 1) // WIDTH)
        for i in range(count):
            lanes.store(
                offsets + i * WIDTH, lanes.convert(_rows_at(node, first + i * WIDTH), np.int64) * ranks.row_bytes
            )
        for place in range(n_chunks):
            source = ranks.by_row + chunks[place] * CHUNK_BYTES
            fetch_chunk(source, offsets, count, proposer.words + place * QUAD * _BLOCK, _BLOCK)
        for slot in range(n_slots):
            field, keys = field_of(ranks, batch.feature[slot]), batch.keys + (slot * batch.stride + first)
            low_words, high_words = proposer.words + word_places[2 * slot], proposer.words + word_places[2 * slot + 1]
            low, high = proposer.lows[slot], proposer.highs[slot]
            for i in range(count):
                key = rank_in(field, low_words[i], high_words[i])
                lanes.store(keys + i * WIDTH, key)
                low, high = lanes.minimum(low, key), lanes.maximum(high, key)
            proposer.lows[slot], proposer.highs[slot] = low, high


@inline
def _list_chunks(proposer: _Proposer, n_slots: int, chunks: Int64s, word_places: Int64s) -> int:
    """List those that the slots need, and for each slot where its two words will be. Gives their number."""
    place_of, n_chunks = proposer.place_of_chunk, 0
    for i in range(2 * n_slots):
        field = field_of(proposer.ranks, proposer.batch.feature[i >> 1])
        word = pick(i & 1 != 0, field.high_word, field.low_word)
        chunk = chunks[n_chunks] = word >> 2
        known = int64(place_of[chunk])  # it may be stale
        is_listed = (known < n_chunks) & (chunks[lesser(known, n_chunks)] == chunk)
        place = place_of[chunk] = pick(is_listed, known, n_chunks)
        word_places[i] = (place * QUAD + (word & (QUAD - 1))) * _BLOCK
        n_chunks += not is_listed
    return n_chunks


@inline
def _gather_by_column(proposer: _Proposer, n_slots: int) -> None:
    """Reads run past the node to a whole vector, into the valid rows that always follow it."""
    node, ranks, batch = proposer.node, proposer.ranks, proposer.batch
    for slot in range(n_slots):
        feature = batch.feature[slot]
        keys, mask = batch.keys + slot * batch.stride, ranks.field_mask[feature]
        call(
            ranks.read_column_words,
            ranks,
            feature,
            batch.feature[lesser(slot + 1, n_slots - 1)],
            node.rows,
            node.size,
            keys,
        )
        low, high, first_word = proposer.lows[slot], proposer.highs[slot], keys[0]
        for i in range(0, node.size, WIDTH):
            key = lanes.where(lanes.first(node.size - i), lanes.load(keys + i), first_word) & mask
            lanes.store(keys + i, key)
            low, high = lanes.minimum(low, key), lanes.maximum(high, key)
        proposer.lows[slot], proposer.highs[slot] = low, high


@inline
def _keep_if_varied(proposer: _Proposer, slot: int) -> None:
    """It goes to the next free slot."""
    batch, low, high = proposer.batch, lanes.smallest(proposer.lows[slot]), lanes.largest(proposer.highs[slot])
    if low == high:
        return
    kept = batch.size
    if kept != slot:
        copy_bytes(batch.keys + kept * batch.stride, batch.keys + slot * batch.stride, 4 * batch.stride)
    batch.feature[kept], batch.kind[kept], batch.low[kept], batch.high[kept] = (
        batch.feature[slot],
        PLAIN_SPLIT,
        low,
        high,
    )
    batch.size = kept + 1
