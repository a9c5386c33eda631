"""Propose candidates from presorted columns: draw features, gather their ranks, and drop the constant ones."""

import numpy as np

from ...compile.kernel import Stage, inline, step, unrolled
from ...compile.structs import CACHE_LINE, Bytes, Int32s, Int64s
from ...data.ranks import Ranks
from ...forest.arrays import NUMERIC
from ...simd import lanes
from ...simd.lanes import ALL_LANES, WIDTH, Lanes
from ...simd.masks import HALF
from ...simd.numbers import int64, round_down
from ...simd.pointers import on_stack, prefetch, unaligned, view
from ..splitting.small_sort import MANY_CLASSES_SORTED_MAX
from ..state import BATCH_MAX, BETWEEN_ROWS, DEFAULT_UNSEEN, Batch, Node, Pool
from ..workspace import Workspace
from .cells import ranks_of
from .pool import draw_feature, n_draws_left

PLAIN_SPLIT = NUMERIC | BETWEEN_ROWS | DEFAULT_UNSEEN
_GROUP = 8  # rows whose addresses stay in registers while each feature is read
_CONSTANTS_ALLOWED = 16  # the pass that finds them has a cost for each row, however short it is
_PREFETCH_ABOVE, _PREFETCH_AHEAD = 512, 64


class _Proposer(Stage):
    node: Node
    pool: Pool
    batch: Batch
    ranks: Ranks
    needs_exact_range: int  # of each candidate's keys, even in small nodes
    varying_bits: Bytes  # of a packed row, in the node, if the pool knows its constants


def new_rank_proposer(workspace: Workspace) -> Stage:
    ranks = ranks_of(workspace)
    return _Proposer(
        run=_propose,
        node=workspace.node,
        pool=workspace.pool,
        batch=workspace.batch,
        ranks=ranks,
        needs_exact_range=workspace.inputs.needs_adapting or workspace.settings.search != "auto",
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
    if is_by_column:
        _gather_by_column(node, ranks, batch, n_slots)
    else:
        _gather_by_row(node, ranks, batch, n_slots)
    batch.size = 0
    for slot in range(n_slots):
        _keep_if_varied(proposer, slot, 0 if is_by_column else ranks.field_shift[batch.feature[slot]])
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
def _gather_by_row(node: Node, ranks: Ranks, batch: Batch, n_slots: int) -> None:
    """Reads run past the node to a whole group, into the valid rows that always follow it."""
    rows = node.rows
    by_row = ranks.by_row
    row_bytes = ranks.row_bytes
    field_bytes = on_stack(BATCH_MAX, np.int64)
    row_offsets = on_stack(_GROUP, np.int64)
    for slot in range(n_slots):
        field_bytes[slot] = ranks.field_byte[batch.feature[slot]]
    for first in range(0, node.size, _GROUP):
        unrolled(_GROUP, _locate_row, row_offsets, rows + first, row_bytes)
        if node.size - first > _PREFETCH_ABOVE:
            unrolled(_GROUP, _prefetch_row, by_row, rows + (first + _PREFETCH_AHEAD), row_bytes)
        for slot in range(n_slots):
            words = batch.keys + (slot * batch.stride + first)
            unrolled(_GROUP, _read_word, words, by_row + field_bytes[slot], row_offsets, 1)


@inline
def _locate_row(i: int, offsets: Int64s, rows: Int32s, row_bytes: int) -> None:
    offsets[i] = rows[i] * row_bytes


@inline
def _prefetch_row(i: int, by_row: Bytes, rows: Int32s, row_bytes: int) -> None:
    row = by_row + rows[i] * row_bytes
    prefetch(row)
    prefetch(row + (row_bytes - 1))  # it may straddle two cache lines


@inline
def _read_word(i: int, words: Int32s, source: Bytes, places: Int32s | Int64s, width: int) -> None:
    words[i] = unaligned(source + places[i] * width, np.int32)


@inline
def _gather_by_column(node: Node, ranks: Ranks, batch: Batch, n_slots: int) -> None:
    for slot in range(n_slots):
        feature = batch.feature[slot]
        words = batch.keys + slot * batch.stride
        column = ranks.by_column + ranks.column_start[feature]
        width = int64(ranks.column_width[feature])
        for first in range(0, node.size, _GROUP):
            unrolled(_GROUP, _read_word, words + first, column, node.rows + first, width)


@inline
def _keep_if_varied(proposer: _Proposer, slot: int, shift: int) -> None:
    """Cut the ranks out of the gathered words into the next free slot, which is kept unless they are all equal."""
    node, batch = proposer.node, proposer.batch
    feature, free_slot = batch.feature[slot], batch.size
    words = batch.keys + slot * batch.stride
    keys = batch.keys + free_slot * batch.stride
    mask = proposer.ranks.field_mask[feature]
    first_key = lanes.splat(np.int32((words[0] >> shift) & mask))
    last = round_down(node.size - 1, WIDTH)
    low = high = lanes.where(lanes.first(node.size - last), (lanes.load(words + last) >> shift) & mask, first_key)
    lanes.store(keys + last, low)
    for i in range(0, last, WIDTH):
        chunk = (lanes.load(words + i) >> shift) & mask
        lanes.store(keys + i, chunk)
        low = lanes.minimum(low, chunk)
        high = lanes.maximum(high, chunk)
    batch.feature[free_slot], batch.kind[free_slot] = feature, PLAIN_SPLIT
    if node.size > MANY_CLASSES_SORTED_MAX or proposer.needs_exact_range or not node.is_narrow:
        batch.low[free_slot] = lanes.smallest(low)
        batch.high[free_slot] = lanes.largest(high)
    else:  # comparing across lanes is slow, and the searches of small nodes gain nothing from it
        batch.low[free_slot] = 0
        batch.high[free_slot] = proposer.ranks.n_distinct[feature] - 1
    if lanes.bits(((low ^ first_key) | (high ^ first_key)) == 0) != ALL_LANES:
        batch.size = free_slot + 1
