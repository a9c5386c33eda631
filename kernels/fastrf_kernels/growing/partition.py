"""Move a node's rows to its two children, keeping their order, so that classes stay contiguous.

before   a b c d e f          a, d and e go left
during   a d e . . .   f c b  left rows close up in place; right rows wait, backwards, in spare memory
after    a d e b c f
"""

import numpy as np

from ..compile.kernel import inline
from ..compile.structs import Int32s, Struct
from ..simd import lanes
from ..simd.compress import store_parted
from ..simd.lanes import WIDTH
from ..simd.numbers import INT32_MAX, INT32_MIN, int64, lowest_bit, pick, round_down
from .state import Best, Node


class Partitioner(Struct):
    has_labels: int
    spare: Int32s  # three arrays, `stride` apart
    stride: int


def new_partitioner(room: int, has_labels: bool) -> Partitioner:
    return Partitioner(has_labels=has_labels, spare=np.zeros(3 * room, np.int32), stride=room)


@inline
def partition(partitioner: Partitioner, node: Node, best: Best) -> int:
    """Give the number of rows that went left."""
    rows = node.rows
    copies = node.copies
    labels = node.labels
    size = node.size
    spare_end = partitioner.spare + round_down(size + 2 * WIDTH, WIDTH)
    stride = partitioner.stride
    # Whole vectors are written, and these belong to another node.
    next_rows = lanes.load(rows + size)
    next_copies = lanes.load(copies + size)
    next_labels = lanes.load(labels + size)
    n_left = 0
    for i in range(0, size, WIDTH):
        goes_left = (lanes.load(best.keys + i) <= best.key) & lanes.first(size - i)
        right_end = spare_end + (n_left - i)
        if partitioner.has_labels:
            store_parted(labels + n_left, lanes.load(labels + i), goes_left, right_end + 2 * stride)
        store_parted(copies + n_left, lanes.load(copies + i), goes_left, right_end + stride)
        n_left += store_parted(rows + n_left, lanes.load(rows + i), goes_left, right_end)
    for i in range(n_left, size, WIDTH):
        waiting = spare_end + (n_left - i - WIDTH)
        lanes.store(rows + i, lanes.backwards(lanes.load(waiting)))
        lanes.store(copies + i, lanes.backwards(lanes.load(waiting + stride)))
        if partitioner.has_labels:
            lanes.store(labels + i, lanes.backwards(lanes.load(waiting + 2 * stride)))
    lanes.store(rows + size, next_rows)
    lanes.store(copies + size, next_copies)
    lanes.store(labels + size, next_labels)
    return n_left


@inline
def nearest_keys(best: Best, size: int) -> tuple[int, int]:
    """The highest key that goes left, and the lowest that goes right."""
    turn = INT32_MAX - best.key  # adding it wraps round just above the threshold, so that the two become the extremes
    lowest = lanes.splat(np.int32(INT32_MAX))
    highest = lanes.splat(np.int32(INT32_MIN))
    for i in range(0, size, WIDTH):
        turned = lanes.load(best.keys + i) + turn
        lowest = lanes.minimum(lowest, turned)
        highest = lanes.maximum(highest, turned)
    return int64(np.int32(lanes.largest(highest) - turn)), int64(np.int32(lanes.smallest(lowest) - turn))


@inline
def nearest_rows(node: Node, best: Best) -> tuple[int, int]:
    """A row with each of the nearest keys."""
    key_below, key_above = nearest_keys(best, node.size)
    place_below = place_above = 0
    for i in range(round_down(node.size - 1, WIDTH), -1, -WIDTH):  # backwards, since the padding repeats the first key
        lanes_below = lanes.bits(lanes.load(best.keys + i) == key_below)
        lanes_above = lanes.bits(lanes.load(best.keys + i) == key_above)
        place_below = pick(lanes_below != 0, i + lowest_bit(lanes_below), place_below)
        place_above = pick(lanes_above != 0, i + lowest_bit(lanes_above), place_above)
    return node.rows[place_below], node.rows[place_above]
