"""Send rows down the packed forest one at a time: for a few rows, for sparse X, and for linear splits.

The inline functions work on a PackedForest and on its Nodes alike.
"""

from typing import Any

import numpy as np

from ..bags import is_out_of_bag
from ..matrix import read_along_row
from ..model import Nodes
from ..runtime.compiler import inline, step, subroutine
from ..runtime.machine import bits_as, data_of, is_set, lesser, on_stack, pointer_to, prefetch, view
from .job import Job
from .packing import DISTANCE_BIT, LEAF_BITS, LEVELS_BIT, SLOW_BIT, add_packed_leaf
from .routing import branch

TOGETHER = 128  # trees that a row steps through at once, so that their cache misses overlap
_PLACE_BITS = np.uint64(7)
_PLACE, _NEAR = np.uint64(TOGETHER - 1), np.uint32(2)


@inline
def descend_together(forest: Any, first_tree: int, n_trees: int, x: Any, leaves: Any) -> None:
    """Write the row's leaf in each of at most TOGETHER trees. Trees that reach a leaf drop out without a branch."""
    walkers, kept, n_walkers = on_stack(TOGETHER, np.uint64), on_stack(TOGETHER, np.uint64), 0
    for place in range(n_trees):
        root = leaves[place] = forest.node_start[np.uint64(first_tree + place)]
        walkers[n_walkers] = root * TOGETHER + place
        n_walkers += forest.node_start[np.uint64(first_tree + place + 1)] > root + 1
    words, feature_mask, flag_shift = forest.words, (1 << forest.feature_bits) - 1, 32 + forest.feature_bits
    while n_walkers:
        n_kept = 0
        for at in range(n_walkers):
            node, place = walkers[at] >> _PLACE_BITS, walkers[at] & _PLACE
            word = words[node]
            value, flags = np.float32(x[np.uint64(word >> 32 & feature_mask)]), word >> flag_shift
            # Rounding to float32 cannot change the side of a value that is not next to the threshold.
            is_near = np.uint32(bits_as(value, np.int32) - word + 1) <= _NEAR
            if is_near | (value != value) | (flags & (1 << SLOW_BIT | 1 << LEVELS_BIT) != 0):
                child, moves_on = _step_exactly(forest, first_tree + np.int64(place), node, x)
            else:
                right = np.int64(value > bits_as(np.int32(word), np.float32))
                child, moves_on = np.int64(node) + (flags >> DISTANCE_BIT) + right, ~flags >> LEAF_BITS + right & 1
            prefetch(pointer_to(words) + child)
            leaves[place], kept[n_kept] = child, np.uint64(child) << _PLACE_BITS | place
            n_kept += moves_on
        walkers, kept, n_walkers = kept, walkers, n_kept


@inline
def _step_exactly(forest: Any, tree: int, node: Any, x: Any) -> tuple[int, int]:
    child = forest.node_start[np.uint64(tree)] + forest.child[node] + branch(forest, tree, node, x)
    return child, np.int64(forest.child[np.uint64(child)] != 0)


@inline
def average_row(forest: Any, n_trees: int, x: Any, out: Any) -> None:
    """The forest's prediction for one row."""
    leaves = on_stack(TOGETHER, np.int64)
    for value in range(forest.n_values):
        out[value] = 0
    for first in range(0, n_trees, TOGETHER):
        count = lesser(TOGETHER, n_trees - first)
        descend_together(forest, first, count, x, leaves)
        for place in range(count):
            leaf = np.uint64(leaves[place])
            add_packed_leaf(forest, (first + place, leaf), forest.words[leaf], 1.0, out)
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
    for first in range(0, forest.n_trees, TOGETHER):
        count = lesser(TOGETHER, forest.n_trees - first)
        descend_together(forest, first, count, job.x, leaves)
        for tree in range(first, first + count):
            leaf = leaves[tree - first]
            if is_set(job.out_of_bag) and not is_out_of_bag(job.out_of_bag + tree * job.tree_bytes, row):
                continue
            if is_set(job.leaves):
                job.leaves[tree * job.matrix.n_rows + row] = leaf - forest.node_start[tree]
                continue
            add_packed_leaf(forest, (tree, leaf), forest.words[leaf], 1.0, job.sums + row * forest.n_values)
            if is_set(job.n_votes):
                job.n_votes[row] += 1
