"""Send rows down the packed forest one at a time: for a few rows, for sparse or very wide X, and for linear splits.

The inline functions work on a PackedForest and on its Nodes alike.
"""

from typing import Any, NamedTuple

import numpy as np

from ..compile.kernel import inline, step, subroutine, unrolled
from ..compile.structs import CACHE_LINE, Int32s, Int64s
from ..data.matrix import read_along_row
from ..forest.arrays import Nodes
from ..forest.routing import branch
from ..sampling.bags import is_out_of_bag
from ..simd import lanes
from ..simd.compress import store_parted
from ..simd.lanes import WIDTH
from ..simd.numbers import int64, lesser, low_bits, lowest_bit, without_lowest_bit
from ..simd.pointers import data_of, is_set, on_stack, pointer_to, prefetch, view
from .job import Job
from .packing import DISTANCE_BIT, LEAF_BITS, LEVELS_BIT, SCORED_BIT, SLOW_BIT, add_packed_leaf

TOGETHER = 128  # trees that a row steps through at once, so that their cache misses overlap
_ROOM = TOGETHER + 2 * WIDTH
_STREAMED_FEATURES_PER_TREE = 128  # up to here most of a row's cache lines are needed, and come faster in order
_UNUSUAL = (1 << SLOW_BIT) | (1 << LEVELS_BIT) | (1 << SCORED_BIT)


class _Walkers(NamedTuple):
    places: Int32s  # of their trees
    nodes: Int32s  # from the start of the first tree


@inline
def descend_together(forest: Any, first_tree: int, stop_tree: int, x: Any, leaves: Any) -> int:
    """Write the row's leaf in each of the next few trees, and give their number."""
    starts = pointer_to(forest.node_start) + first_tree
    n_trees = lesser(TOGETHER, stop_tree - first_tree)
    while starts[n_trees] - starts[0] >= 2**31:
        n_trees >>= 1
    moving = _Walkers(on_stack(_ROOM, np.int32), on_stack(_ROOM, np.int32))
    count = 0
    for place in range(n_trees):
        moving.places[count] = place
        moving.nodes[count] = starts[place] - starts[0]
        leaves[place] = starts[place]
        count += starts[place + 1] > starts[place] + 1
    places = on_stack(_ROOM, np.int32) + _ROOM
    nodes = on_stack(_ROOM, np.int32) + _ROOM
    n_ended = 0
    while count:
        n_moving = _take_step(forest, first_tree, x, (moving, count), _Walkers(places + -n_ended, nodes + -n_ended))
        count, n_ended = n_moving, n_ended + count - n_moving
    for i in range(-n_ended, 0):
        leaves[places[i]] = starts[0] + nodes[i]
        prefetch(pointer_to(forest.words) + (starts[0] + nodes[i]))
    return n_trees


@inline
def _take_step(forest: Any, first_tree: int, x: Any, moving: tuple[_Walkers, int], ended: _Walkers) -> int:
    """Give the number that still move. The others are added backwards to `ended`."""
    ((places, nodes), size) = moving
    start = forest.node_start[first_tree]
    bits = forest.feature_bits
    count = 0
    words = on_stack(_ROOM, np.int64)
    values = on_stack(_ROOM, np.float32)
    lanes.store(nodes + size, nodes[0])
    for i in range(0, size, 8):
        unrolled(8, _fetch, pointer_to(forest.words) + start, nodes + i, x, low_bits(bits), (words + i, values + i))
    for i in range(0, size, WIDTH):
        key, second = lanes.split_pairs(words + i)
        value = lanes.load(values + i)
        flags = second >> bits
        present = lanes.first(size - i)
        right = lanes.convert(value > lanes.reinterpret(key, np.float32), np.int32)
        children = lanes.load(nodes + i) + (flags >> DISTANCE_BIT) + right
        ends = (flags >> (right + LEAF_BITS)) & 1
        # Rounding to float32 cannot change the side of a value that is not next to the threshold.
        is_near = ((lanes.reinterpret(value, np.int32) - key + 1) & -4) == 0
        is_unusual = ((flags & _UNUSUAL) != 0) | (flags < (1 << DISTANCE_BIT))
        unsure = lanes.bits(present & (is_near | ~(value == value) | is_unusual))
        while unsure:
            lane, unsure = lowest_bit(unsure), without_lowest_bit(unsure)
            child, at_leaf = _step_exactly(forest, first_tree + places[i + lane], np.uint64(start + nodes[i + lane]), x)
            here = lanes.positions() == lane
            children = lanes.where(here, child - start, children)
            ends = lanes.where(here, at_leaf, ends)
        moves_on = present & (ends == 0)
        store_parted(places + count, lanes.load(places + i), moves_on, ended.places + (count - i))
        count += store_parted(nodes + count, children, moves_on, ended.nodes + (count - i))
    return count


@inline
def _fetch(i: int, all_words: Int64s, nodes: Int32s, x: Any, mask: int, fetched: tuple[Int64s, Any]) -> None:
    word = fetched[0][i] = all_words[nodes[i]]
    fetched[1][i] = x[np.uint64((word >> 32) & mask)]


@inline
def _step_exactly(forest: Any, tree: int, node: Any, x: Any) -> tuple[int, int]:
    child = forest.node_start[np.uint64(tree)] + forest.child[node] + branch(forest, tree, node, x)
    return child, int64(forest.child[np.uint64(child)] == 0)


@inline
def average_row(forest: Any, n_trees: int, x: Any, out: Any) -> None:
    """The forest's prediction for one row."""
    leaves = on_stack(TOGETHER, np.int64)
    for value in range(forest.n_values):
        out[value] = 0
    first = 0
    while first < n_trees:
        count = descend_together(forest, first, n_trees, x, leaves)
        for place in range(count):
            leaf = np.uint64(leaves[place])
            add_packed_leaf(forest, leaf, forest.words[leaf], out)
        first += count
    for value in range(forest.n_values):
        out[value] /= n_trees


@step
def average_rows(forest: Nodes, x_object: int, n_rows: int, out_object: int) -> None:
    """For contiguous arrays, given by their `id`: asking NumPy for an address takes as long as a small forest."""
    x = view(data_of(x_object), forest.element)
    out = view(data_of(out_object), np.float64)
    for row in range(n_rows):
        average_row(forest, forest.n_trees, x + row * forest.n_features, out + row * forest.n_values)


@step
def descend_rows(job: Job, chunk: int) -> None:
    matrix, first = job.matrix, chunk * job.chunk_rows
    for row in range(first, lesser(first + job.chunk_rows, matrix.n_rows)):
        read_along_row(matrix, row, job.x)
        descend_row(job, row, job.x)


@step
def descend_rows_in_place(job: Job, chunk: int) -> None:
    """For rows that are contiguous floats. Only the cells that some split tests are read."""
    matrix, first = job.matrix, chunk * job.chunk_rows
    for row in range(first, lesser(first + job.chunk_rows, matrix.n_rows)):
        cells = view(matrix.data + row * matrix.row_stride, job.element)
        if matrix.n_features < _STREAMED_FEATURES_PER_TREE * job.forest.n_trees:
            for feature in range(0, matrix.n_features, CACHE_LINE // matrix.feature_stride):
                prefetch(cells + feature)
        descend_row(job, row, cells)


@subroutine
def descend_row(job: Job, row: int, x: Any) -> None:
    forest, leaves = job.forest, on_stack(TOGETHER, np.int64)
    stop = 0
    while stop < forest.n_trees:
        first = stop
        stop = stop + descend_together(forest, stop, forest.n_trees, x, leaves)
        for tree in range(first, stop):
            leaf = leaves[tree - first]
            if is_set(job.out_of_bag) and not is_out_of_bag(job.out_of_bag + tree * job.tree_bytes, row):
                continue
            if is_set(job.leaves):
                job.leaves[tree * job.matrix.n_rows + row] = leaf - forest.node_start[tree]
                continue
            add_packed_leaf(forest, leaf, forest.words[leaf], job.sums + row * forest.n_values)
            if is_set(job.n_votes):
                job.n_votes[row] += 1
