"""Propose candidates from presorted columns: draw features, gather their ranks, and drop the constant ones."""

import numpy as np

from ...compile.kernel import inline, step, unrolled
from ...compile.structs import CACHE_LINE, Bytes, Int32s, Int64s
from ...forest.arrays import NUMERIC
from ...sampling.random import random_below
from ...simd import lanes
from ...simd.lanes import Lanes
from ...simd.masks import HALF
from ...simd.pointers import int64, on_stack, prefetch, unaligned, view
from ..splitting.small_sort import MANY_CLASSES_MAX
from ..state import BETWEEN_ROWS, DEFAULT_UNSEEN, Grower

PLAIN_SPLIT = NUMERIC | BETWEEN_ROWS | DEFAULT_UNSEEN
_GROUP = 8  # rows whose addresses stay in registers while each feature is read
_WASTE_ALLOWED = 16  # the pass has a cost for each row, however short it is
_PREFETCH_ABOVE, _PREFETCH_AHEAD = 512, 64


@inline
def draw_feature(grower: Grower) -> int:
    """The next feature of a shuffle of the pool, so that none is drawn twice for a node."""
    pool, place = grower.pool, grower.n_drawn
    other = place + random_below(grower.node.seed, place, grower.pool_size - place)
    feature = pool[other]
    pool[other], pool[place], grower.n_drawn = pool[place], feature, place + 1
    return feature


@step
def propose_ranks(grower: Grower, wanted: int) -> None:
    node, batch, ranks = grower.node, grower.batch, grower.ranks
    by_column = node.size > ranks.by_column_above
    # One pass over the packed rows shows every constant feature. It is made while recent nodes waste more than that.
    if not (node.constants_known or by_column) and node.constants_met > (ranks.row_bytes >> 1) + _WASTE_ALLOWED:
        _find_differing_bits(grower)
    n_slots, first_draw = 0, grower.n_drawn
    while n_slots < wanted and grower.n_drawn < grower.pool_size:
        feature = draw_feature(grower)
        batch.feature[n_slots] = feature
        if node.constants_known:
            field = unaligned(node.differing + ranks.field_byte[feature], np.int32) >> ranks.field_shift[feature]
            n_slots += field & ranks.field_mask[feature] != 0
        else:
            n_slots += 1
    if by_column:
        _gather_by_column(grower, n_slots)
    else:
        _gather_by_row(grower, n_slots)
    batch.size = 0
    for slot in range(n_slots):
        _keep_if_varied(grower, slot, 0 if by_column else ranks.field_shift[batch.feature[slot]])
    n_constant = grower.n_drawn - first_draw - batch.size
    node.constants_met += 8 * n_constant - (node.constants_met + 7 >> 3)


@inline
def _find_differing_bits(grower: Grower) -> None:
    node, ranks = grower.node, grower.ranks
    rows, row_bytes = node.rows, ranks.row_bytes
    for byte in range(0, row_bytes, CACHE_LINE // 2):  # half a vector from each of two rows
        words, own = ranks.by_row + byte, view(node.differing + byte, np.int32)
        first = _two_rows(words, rows[0] * row_bytes, rows[0] * row_bytes)
        differing = first ^ first
        for i in range(node.size - 1, 0, -2):
            differing |= first ^ _two_rows(words, rows[i] * row_bytes, rows[i - 1] * row_bytes)
        lanes.store(own, differing)
        lanes.store(own, differing | lanes.load(own + HALF))
    node.constants_known = 1


@inline
def _two_rows(words: Bytes, first: int, second: int) -> Lanes:
    return lanes.low_halves(lanes.load(view(words + first, np.int32)), lanes.load(view(words + second, np.int32)))


@inline
def _gather_by_row(grower: Grower, n_slots: int) -> None:
    """Reads run past the node to a whole group, into the valid rows that always follow it."""
    batch, ranks, rows, size = grower.batch, grower.ranks, grower.node.rows, grower.node.size
    by_row, row_bytes, stride, all_keys = ranks.by_row, ranks.row_bytes, batch.stride, batch.keys
    field_bytes, group = on_stack(16, np.int64), on_stack(_GROUP, np.int64)
    for slot in range(n_slots):
        field_bytes[slot] = ranks.field_byte[batch.feature[slot]]
    for first in range(0, size, _GROUP):
        unrolled(_GROUP, _locate_row, group, rows + first, row_bytes)
        if size - first > _PREFETCH_ABOVE:
            unrolled(_GROUP, _prefetch_row, by_row, rows + (first + _PREFETCH_AHEAD), row_bytes)
        for slot in range(n_slots):
            unrolled(_GROUP, _read_word, all_keys + (slot * stride + first), by_row + field_bytes[slot], group, 1)


@inline
def _locate_row(i: int, offsets: Int64s, rows: Int32s, row_bytes: int) -> None:
    offsets[i] = rows[i] * row_bytes


@inline
def _prefetch_row(i: int, by_row: Bytes, rows: Int32s, row_bytes: int) -> None:
    prefetch(by_row + rows[i] * row_bytes)


@inline
def _read_word(i: int, words: Int32s, source: Bytes, places: Int32s | Int64s, width: int) -> None:
    words[i] = unaligned(source + places[i] * width, np.int32)


@inline
def _gather_by_column(grower: Grower, n_slots: int) -> None:
    batch, ranks, rows = grower.batch, grower.ranks, grower.node.rows
    for slot in range(n_slots):
        feature, keys = batch.feature[slot], batch.keys + slot * batch.stride
        column, width = ranks.by_column + ranks.column_start[feature], int64(ranks.column_width[feature])
        for first in range(0, grower.node.size, _GROUP):
            unrolled(_GROUP, _read_word, keys + first, column, rows + first, width)


@inline
def _keep_if_varied(grower: Grower, slot: int, shift: int) -> None:
    """Cut the ranks out of the gathered words into the next free slot, which is kept unless they are all equal."""
    batch, size = grower.batch, grower.node.size
    feature, kept = batch.feature[slot], batch.size
    words, keys = batch.keys + slot * batch.stride, batch.keys + kept * batch.stride
    mask = grower.ranks.field_mask[feature]
    first, last = lanes.splat(np.int32(words[0] >> shift & mask)), size - 1 & -lanes.WIDTH
    low = high = lanes.where(lanes.positions() < size - last, lanes.load(words + last) >> shift & mask, first)
    lanes.store(keys + last, low)
    for i in range(0, last, lanes.WIDTH):
        chunk = lanes.load(words + i) >> shift & mask
        lanes.store(keys + i, chunk)
        low, high = lanes.minimum(low, chunk), lanes.maximum(high, chunk)
    batch.feature[kept], batch.kind[kept] = feature, PLAIN_SPLIT
    if size > MANY_CLASSES_MAX or grower.recipe.rekey or not grower.node.narrow:
        batch.low[kept], batch.high[kept] = lanes.smallest(low), lanes.largest(high)
    else:  # comparing across lanes is slow, and the searches of small nodes gain nothing from it
        batch.low[kept], batch.high[kept] = 0, grower.ranks.n_distinct[feature] - 1
    if lanes.bits((low ^ first | high ^ first) == 0) != 0xFFFF:
        batch.size = kept + 1


@inline
def pad_keys(keys: Int32s, size: int) -> None:
    """Searches read whole vectors, so a slot's keys are followed by copies of the first."""
    last = (size - 1) & -lanes.WIDTH
    lanes.store(keys + last, lanes.where(lanes.positions() < size - last, lanes.load(keys + last), keys[0]))
