"""Move a node's rows to its two children, keeping their order, so that classes stay contiguous.

before   a b c d e f          a, d and e go left
during   a d e . . .   b c f  left rows close up in place; right rows wait in spare memory
after    a d e b c f
"""

import numpy as np

from ..runtime import lanes
from ..runtime.compaction import store_chosen
from ..runtime.compiler import inline
from ..runtime.machine import count_bits, is_set, view
from ..runtime.structs import Int32s
from .state import BETWEEN_ROWS, Grower

_LOWEST, _HIGHEST = -(2**31), 2**31 - 1


@inline
def partition(grower: Grower) -> int:
    """Give the number of rows that went left."""
    node, best, spare = grower.node, grower.best, grower.scratch.spare
    if best.kind & BETWEEN_ROWS:
        between = view(grower.tree.threshold + node.index, np.int32)
        between[0], between[1] = rows_around_threshold(grower)
    n_left = _move(node.rows, best.keys, node.size, best.key, spare)
    _move(node.copies, best.keys, node.size, best.key, spare)
    if is_set(grower.targets.labels):
        _move(node.labels, best.keys, node.size, best.key, spare)
    return n_left


@inline
def _move(items: Int32s, keys: Int32s, size: int, threshold: int, spare: Int32s) -> int:
    beyond = lanes.load(items + size)  # whole vectors are written, and these belong to another node
    n_left, n_right = 0, 0
    for i in range(0, size, lanes.WIDTH):
        chunk, left = lanes.load(items + i), lanes.load(keys + i) <= threshold
        present = lanes.positions() < size - i
        right = present ^ (left & present)
        store_chosen(items + n_left, chunk, left)
        store_chosen(spare + n_right, chunk, right)
        n_left, n_right = n_left + count_bits(lanes.bits(left & present)), n_right + count_bits(lanes.bits(right))
    for i in range(0, n_right, lanes.WIDTH):
        lanes.store(items + (n_left + i), lanes.load(spare + i))
    lanes.store(items + size, beyond)
    return n_left


@inline
def rows_around_threshold(grower: Grower) -> tuple[int, int]:
    """A row with the highest key that goes left, and one with the lowest key that goes right."""
    node, keys, threshold = grower.node, grower.best.keys, grower.best.key
    below, above = lanes.splat(np.int32(_LOWEST)), lanes.splat(np.int32(_HIGHEST))
    row_below, row_above = below, below
    for i in range(0, node.size, lanes.WIDTH):
        chunk, rows, present = lanes.load(keys + i), lanes.load(node.rows + i), lanes.positions() < node.size - i
        closer = (chunk <= threshold) & (chunk > below) & present
        below, row_below = lanes.where(closer, chunk, below), lanes.where(closer, rows, row_below)
        closer = (chunk > threshold) & (chunk < above) & present
        above, row_above = lanes.where(closer, chunk, above), lanes.where(closer, rows, row_above)
    row_below = lanes.where(below == lanes.largest(below), row_below, 0)
    row_above = lanes.where(above == lanes.smallest(above), row_above, 0)
    return lanes.largest(row_below), lanes.largest(row_above)
