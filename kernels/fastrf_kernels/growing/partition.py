"""Move a node's rows to its two children, keeping their order, so that classes stay contiguous.

before   a b c d e f          a, d and e go left
during   a d e . . .   f c b  left rows close up in place; right rows wait, backwards, in spare memory
after    a d e b c f
"""

import numpy as np

from ..compile.kernel import inline
from ..compile.structs import Int32s
from ..simd import lanes
from ..simd.compress import store_parted
from ..simd.lanes import WIDTH
from ..simd.pointers import INT32_MAX, INT32_MIN, is_set, lowest_bit, pick, view
from .state import BETWEEN_ROWS, Grower


@inline
def partition(grower: Grower) -> int:
    """Give the number of rows that went left."""
    node, best, stride = grower.node, grower.best, grower.scratch.spare_stride
    if best.kind & BETWEEN_ROWS:
        _note_nearest_rows(grower, view(grower.tree.threshold + node.index, np.int32))
    rows, copies, labels, size, n_left = node.rows, node.copies, node.labels, node.size, 0
    spare, has_labels = grower.scratch.spare + (size + 2 * WIDTH & -WIDTH), is_set(grower.targets.labels)
    # Whole vectors are written, and these belong to another node.
    beyond = lanes.load(rows + size), lanes.load(copies + size), lanes.load(labels + size)
    for i in range(0, size, WIDTH):
        left, end = (lanes.load(best.keys + i) <= best.key) & (lanes.positions() < size - i), spare + (n_left - i)
        if has_labels:
            store_parted(labels + n_left, lanes.load(labels + i), left, end + 2 * stride)
        store_parted(copies + n_left, lanes.load(copies + i), left, end + stride)
        n_left += store_parted(rows + n_left, lanes.load(rows + i), left, end)
    for i in range(n_left, size, WIDTH):
        waiting = spare + (n_left - i - WIDTH)
        lanes.store(rows + i, lanes.backwards(lanes.load(waiting)))
        lanes.store(copies + i, lanes.backwards(lanes.load(waiting + stride)))
        if has_labels:
            lanes.store(labels + i, lanes.backwards(lanes.load(waiting + 2 * stride)))
    lanes.store(rows + size, beyond[0])
    lanes.store(copies + size, beyond[1])
    lanes.store(labels + size, beyond[2])
    return n_left


@inline
def _note_nearest_rows(grower: Grower, between: Int32s) -> None:
    """A row with the highest key that goes left, and one with the lowest that does not."""
    keys, size, turn = grower.best.keys, grower.node.size, INT32_MAX - grower.best.key
    # Adding `turn` wraps round just above the threshold, so that the two become the extremes.
    lowest, highest = lanes.splat(np.int32(INT32_MAX)), lanes.splat(np.int32(INT32_MIN))
    for i in range(0, size, WIDTH):
        turned = lanes.load(keys + i) + turn
        lowest, highest = lanes.minimum(lowest, turned), lanes.maximum(highest, turned)
    below, above, place_below, place_above = lanes.largest(highest) - turn, lanes.smallest(lowest) - turn, 0, 0
    for i in range(size - 1 & -WIDTH, -1, -WIDTH):  # backwards, since the padding repeats the first key
        at_below, at_above = lanes.bits(lanes.load(keys + i) == below), lanes.bits(lanes.load(keys + i) == above)
        place_below = pick(at_below != 0, i + lowest_bit(at_below), place_below)
        place_above = pick(at_above != 0, i + lowest_bit(at_above), place_above)
    between[0], between[1] = grower.node.rows[place_below], grower.node.rows[place_above]
