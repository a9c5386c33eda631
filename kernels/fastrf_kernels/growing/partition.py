"""Move a node's rows to its two children, keeping their order, so that classes stay contiguous.

before   a b c d e f          a, d and e go left
during   a d e . . .   b c f  left rows close up in place; right rows wait in spare memory
after    a d e b c f
"""

import numpy as np

from ..runtime import lanes
from ..runtime.compaction import store_chosen
from ..runtime.compiler import inline
from ..runtime.lanes import Lanes
from ..runtime.machine import INT32_MAX, INT32_MIN, count_bits, is_set, view
from ..runtime.structs import Int32s
from .state import BETWEEN_ROWS, Grower


@inline
def partition(grower: Grower) -> int:
    """Give the number of rows that went left."""
    node, spare, stride = grower.node, grower.scratch.spare, grower.scratch.spare_stride
    keys, threshold, size, has_labels = grower.best.keys, grower.best.key, node.size, is_set(grower.targets.labels)
    rows, copies, labels, n_left, n_right = node.rows, node.copies, node.labels, 0, 0
    # Whole vectors are written, and these belong to another node.
    beyond = lanes.load(rows + size), lanes.load(copies + size), lanes.load(labels + size)
    below, above = lanes.splat(np.int32(INT32_MIN)), lanes.splat(np.int32(INT32_MAX))
    row_below, row_above = below, below
    for i in range(0, size, lanes.WIDTH):
        chunk, own_rows, present = lanes.load(keys + i), lanes.load(rows + i), lanes.positions() < size - i
        sides = present & (chunk <= threshold), present & (chunk > threshold)
        closer = sides[0] & (chunk > below)
        below, row_below = lanes.where(closer, chunk, below), lanes.where(closer, own_rows, row_below)
        closer = sides[1] & (chunk < above)
        above, row_above = lanes.where(closer, chunk, above), lanes.where(closer, own_rows, row_above)
        _deal(own_rows, sides, rows + n_left, spare + n_right)
        _deal(lanes.load(copies + i), sides, copies + n_left, spare + (stride + n_right))
        if has_labels:
            _deal(lanes.load(labels + i), sides, labels + n_left, spare + (2 * stride + n_right))
        n_left, n_right = n_left + count_bits(lanes.bits(sides[0])), n_right + count_bits(lanes.bits(sides[1]))
    for i in range(0, n_right, lanes.WIDTH):
        lanes.store(rows + (n_left + i), lanes.load(spare + i))
        lanes.store(copies + (n_left + i), lanes.load(spare + (stride + i)))
        if has_labels:
            lanes.store(labels + (n_left + i), lanes.load(spare + (2 * stride + i)))
    lanes.store(rows + size, beyond[0])
    lanes.store(copies + size, beyond[1])
    lanes.store(labels + size, beyond[2])
    if (
        grower.best.kind & BETWEEN_ROWS
    ):  # a row with the highest key that goes left, and one with the lowest that does not
        between = view(grower.tree.threshold + node.index, np.int32)
        between[0] = lanes.largest(lanes.where(below == lanes.largest(below), row_below, 0))
        between[1] = lanes.largest(lanes.where(above == lanes.smallest(above), row_above, 0))
    return n_left


@inline
def _deal(items: Lanes, sides: tuple[Lanes, Lanes], left: Int32s, right: Int32s) -> None:
    store_chosen(left, items, sides[0])
    store_chosen(right, items, sides[1])
