"""Add up the leaves that a block of rows has reached, in the order of the trees, as every other path does."""

import numpy as np

from ..runtime import lanes
from ..runtime.compiler import inline, unrolled
from ..runtime.machine import bits_as, is_set, on_stack, pick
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
    for i in range(0, block.n_trees * BLOCK if is_set(job.out_of_bag) else 0, lanes.WIDTH):
        lanes.store(leaves + i, -1)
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
    start, n_values, n_votes = job.forest.node_start[block.first_tree], job.forest.n_values, job.n_votes
    forest, words = job.forest, job.forest.words + start
    if n_values == 1 and not is_set(n_votes):
        for row in range(block.n_rows):
            sums[row] += bits_as(words[leaves[row]], np.float64)
        return
    for row in range(block.n_rows):
        leaf, own, vote = leaves[row], sums + row * n_values, 1.0
        word = words[pick(leaf < 0, 0, leaf)]
        if is_set(n_votes):  # a row in the bag adds zero, which spares a branch that cannot be guessed
            word, vote = pick(leaf < 0, 0, word), np.float64(leaf >= 0)
            n_votes[block.first_row + row] += leaf >= 0
        add_packed_leaf(forest, (tree, start + leaf), word, vote, own)
