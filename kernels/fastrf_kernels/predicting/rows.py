"""Send rows down the packed forest one at a time: for a few rows, for sparse X, and for linear splits.

The inline functions work on a PackedForest and on its Nodes alike.
"""

from typing import Any

import numpy as np

from ..bags import is_out_of_bag
from ..matrix import read_along_row
from ..model import Nodes
from ..runtime import lanes
from ..runtime.compaction import store_chosen
from ..runtime.compiler import inline, step, subroutine, unrolled
from ..runtime.lanes import WIDTH
from ..runtime.machine import (
    count_bits,
    data_of,
    int64,
    is_set,
    lesser,
    lowest_bit,
    on_stack,
    pointer_to,
    prefetch,
    view,
)
from ..runtime.structs import Int32s, Int64s
from .job import Job
from .packing import DISTANCE_BIT, LEAF_BITS, LEVELS_BIT, SLOW_BIT, add_packed_leaf
from .routing import branch

TOGETHER = 128  # trees that a row steps through at once, so that their cache misses overlap
_ROOM = TOGETHER + 2 * WIDTH


@inline
def descend_together(forest: Any, first_tree: int, stop_tree: int, x: Any, leaves: Any) -> int:
    """Write the row's leaf in each of the next few trees, and give their number."""
    start, n_trees = forest.node_start[first_tree], lesser(TOGETHER, stop_tree - first_tree)
    while forest.node_start[first_tree + n_trees] - start >= 2**31:
        n_trees >>= 1
    places, nodes, count = on_stack(_ROOM, np.int32), on_stack(_ROOM, np.int32), 0
    ended_places, ended_nodes, n_ended = on_stack(_ROOM, np.int32), on_stack(_ROOM, np.int32), 0
    words, values, starts = (
        on_stack(_ROOM, np.int64),
        on_stack(_ROOM, np.float32),
        pointer_to(forest.node_start) + first_tree,
    )
    for place in range(n_trees):
        places[count], nodes[count], leaves[place] = place, starts[place] - start, starts[place]
        count += starts[place + 1] > starts[place] + 1
    all_words, bits = pointer_to(forest.words) + start, forest.feature_bits
    while count:
        lanes.store(nodes + count, nodes[0])
        for i in range(0, count, 8):
            unrolled(8, _fetch, all_words, nodes + i, x, (1 << bits) - 1, (words + i, values + i))
        size, count = count, 0
        for i in range(0, size, WIDTH):
            (key, second), value, chosen = (
                lanes.split_pairs(words + i),
                lanes.load(values + i),
                lanes.positions() < size - i,
            )
            flags, right = second >> bits, lanes.convert(value > lanes.reinterpret(key, np.float32), np.int32)
            children, ends = lanes.load(nodes + i) + (flags >> DISTANCE_BIT) + right, flags >> right + LEAF_BITS & 1
            # Rounding to float32 cannot change the side of a value that is not next to the threshold.
            is_near = lanes.reinterpret(value, np.int32) - key + 1 & -4 == 0
            unsure = lanes.bits(
                chosen & (is_near | ~(value == value) | (flags & (1 << SLOW_BIT | 1 << LEVELS_BIT) != 0))
            )
            while unsure:
                lane, unsure = lowest_bit(unsure), unsure & unsure - 1
                child, at_leaf = _step_exactly(
                    forest, first_tree + places[i + lane], np.uint64(start + nodes[i + lane]), x
                )
                here = lanes.positions() == lane
                children, ends = lanes.where(here, child - start, children), lanes.where(here, at_leaf, ends)
            own, ended, moving = lanes.load(places + i), chosen & (ends != 0), chosen & (ends == 0)
            store_chosen(places + count, own, moving)
            store_chosen(nodes + count, children, moving)
            store_chosen(ended_places + n_ended, own, ended)
            store_chosen(ended_nodes + n_ended, children, ended)
            count, n_ended = count + count_bits(lanes.bits(moving)), n_ended + count_bits(lanes.bits(ended))
    for i in range(n_ended):
        leaves[ended_places[i]] = start + ended_nodes[i]
        prefetch(all_words + ended_nodes[i])
    return n_trees


@inline
def _fetch(i: int, all_words: Int64s, nodes: Int32s, x: Any, mask: int, fetched: tuple[Int64s, Any]) -> None:
    word = fetched[0][i] = all_words[nodes[i]]
    fetched[1][i] = x[np.uint64(word >> 32 & mask)]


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
            add_packed_leaf(forest, (first + place, leaf), forest.words[leaf], out)
        first += count
    for value in range(forest.n_values):
        out[value] /= n_trees


@step
def average_rows(forest: Nodes, x_object: int, n_rows: int, out_object: int) -> None:
    """For contiguous arrays, given by their `id`: asking NumPy for an address takes as long as a small forest."""
    x, out = view(data_of(x_object), forest.element), view(data_of(out_object), np.float64)
    for row in range(n_rows):
        average_row(forest, forest.n_trees, x + row * forest.n_features, out + row * forest.n_values)


@step
def descend_rows(job: Job, chunk: int) -> None:
    matrix, first = job.matrix, chunk * job.chunk_rows
    for row in range(first, lesser(first + job.chunk_rows, matrix.n_rows)):
        if not is_set(matrix.row_start):
            read_along_row(matrix, row, job.x)
            _descend_row(job, row)
            continue
        for entry in range(matrix.row_start[row], matrix.row_start[row + 1]):
            job.x[matrix.entry_feature[entry]] = view(matrix.entry_value, np.float64)[entry]
        _descend_row(job, row)
        for entry in range(matrix.row_start[row], matrix.row_start[row + 1]):
            job.x[matrix.entry_feature[entry]] = 0


@subroutine
def _descend_row(job: Job, row: int) -> None:
    forest, leaves = job.forest, on_stack(TOGETHER, np.int64)
    stop = 0
    while stop < forest.n_trees:
        first, stop = stop, stop + descend_together(forest, stop, forest.n_trees, job.x, leaves)
        for tree in range(first, stop):
            leaf = leaves[tree - first]
            if is_set(job.out_of_bag) and not is_out_of_bag(job.out_of_bag + tree * job.tree_bytes, row):
                continue
            if is_set(job.leaves):
                job.leaves[tree * job.matrix.n_rows + row] = leaf - forest.node_start[tree]
                continue
            add_packed_leaf(forest, (tree, leaf), forest.words[leaf], job.sums + row * forest.n_values)
            if is_set(job.n_votes):
                job.n_votes[row] += 1
