"""Add up the leaves that a block of rows has reached, in the order of the trees, as every other path does."""

import numpy as np

from ..runtime import lanes
from ..runtime.compiler import inline, unrolled
from ..runtime.machine import bits_as, is_set, lowest_bit, on_stack, unaligned
from ..runtime.structs import Float64s, Int32s
from .job import BLOCK, GROUP_MAX, Block, Job
from .packing import add_packed_leaf

_SLOTS = GROUP_MAX * BLOCK
_ROOM = _SLOTS + 1


@inline
def _place_one(i: int, leaves: Int32s, slots: Int32s, nodes: Int32s) -> None:
    leaves[slots[i]] = nodes[i]


@inline
def record(job: Job, block: Block, slots: Int32s, nodes: Int32s, count: int) -> None:
    leaves, forest = on_stack(_ROOM, np.int32), job.forest
    lanes.store(slots + count, _SLOTS)
    for first in range(0, count, 8):
        unrolled(8, _place_one, leaves, slots + first, nodes + first)
    for place in range(block.n_trees):
        tree, own = block.first_tree + place, leaves + place * BLOCK
        if is_set(job.leaves):
            offset = forest.node_start[tree] - forest.node_start[block.first_tree]
            for row in range(block.n_rows):
                job.leaves[tree * job.matrix.n_rows + block.first_row + row] = own[row] - offset
        else:
            _add_leaves(job, block, tree, own, job.sums + block.first_row * forest.n_values)


@inline
def _add_leaves(job: Job, block: Block, tree: int, leaves: Int32s, sums: Float64s) -> None:
    forest, start, n_values = job.forest, job.forest.node_start[block.first_tree], job.forest.n_values
    words = forest.words + start
    if is_set(job.out_of_bag):
        marks = job.out_of_bag + (tree * job.tree_bytes + (block.first_row >> 3))
        for first in range(0, block.n_rows, 64):
            rows = unaligned(marks + (first >> 3), np.int64)
            rows &= (1 << block.n_rows - first) - 1 if block.n_rows - first < 64 else -1
            while rows:
                row, rows = first + lowest_bit(rows), rows & rows - 1
                add_packed_leaf(forest, (tree, start + leaves[row]), words[leaves[row]], sums + row * n_values)
                job.n_votes[block.first_row + row] += 1
    elif n_values == 1:
        for row in range(block.n_rows):
            sums[row] += bits_as(words[leaves[row]], np.float64)
    else:
        for row in range(block.n_rows):
            add_packed_leaf(forest, (tree, start + leaves[row]), words[leaves[row]], sums + row * n_values)
