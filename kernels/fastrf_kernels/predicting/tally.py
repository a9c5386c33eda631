"""Add up the leaves that a block of rows has reached, in the order of the trees, as every other path does."""

import numpy as np

from ..compile.kernel import inline, unrolled
from ..compile.structs import Float64s, Int32s, Int64s
from ..simd import lanes
from ..simd.lanes import WIDTH
from ..simd.lookups import look_up
from ..simd.numbers import lesser, low_bits, lowest_bit, round_down, without_lowest_bit
from ..simd.pointers import is_set, on_stack, unaligned, view
from .job import BLOCK, GROUP_MAX, Block, Job, slot_of
from .packing import add_packed_leaf

_SLOTS = GROUP_MAX * BLOCK


@inline
def _place_one(i: int, leaves: Int32s, walkers: Int32s, node_bits: int) -> None:
    leaves[slot_of(walkers[i], node_bits)] = walkers[i] & low_bits(node_bits)


@inline
def record(job: Job, block: Block, walkers: Int32s, count: int) -> None:
    """Each tree has walkers for whole vectors of rows."""
    leaves, forest = on_stack(_SLOTS, np.int32), job.forest
    for first in range(0, count, 8):
        unrolled(8, _place_one, leaves, walkers + first, job.node_bits)
    for place in range(block.n_trees):
        tree = block.first_tree + place
        tree_leaves = leaves + place * BLOCK
        if is_set(job.leaves):
            offset = forest.node_start[tree] - forest.node_start[block.first_tree]
            for row in range(block.n_rows):
                job.leaves[tree * job.matrix.n_rows + block.first_row + row] = tree_leaves[row] - offset
        elif is_set(job.out_of_bag):
            _add_out_of_bag(job, block, tree, tree_leaves)
        else:
            _add_all(job, block, tree, tree_leaves)


@inline
def _add_out_of_bag(job: Job, block: Block, tree: int, leaves: Int32s) -> None:
    forest = job.forest
    start = job.forest.node_start[block.first_tree]
    marks = job.out_of_bag + (tree * job.tree_bytes + (block.first_row >> 3))
    for first in range(0, block.n_rows, 64):
        rows = unaligned(marks + (first >> 3), np.int64)
        rows &= low_bits(block.n_rows - first) if block.n_rows - first < 64 else -1
        while rows:
            row, rows = first + lowest_bit(rows), without_lowest_bit(rows)
            leaf = start + leaves[row]
            sums = job.sums + (block.first_row + row) * forest.n_values
            add_packed_leaf(forest, (tree, leaf), forest.words[leaf], sums)
            job.n_votes[block.first_row + row] += 1


@inline
def _add_all(job: Job, block: Block, tree: int, leaves: Int32s) -> None:
    forest = job.forest
    start = job.forest.node_start[block.first_tree]
    n_values = job.forest.n_values
    words = on_stack(BLOCK, np.int64)
    sums = job.sums + block.first_row * n_values
    whole = round_down(block.n_rows, WIDTH)
    look_up(forest.words + start, leaves, words, block.n_rows)
    for first in range(0, block.n_rows, WIDTH):
        row_sums = sums + first * n_values
        amounts = lanes.load(view(words + first, np.float64))
        if first < whole and n_values == 1:
            lanes.store(row_sums, lanes.load(row_sums) + amounts)
        elif first == whole or lanes.bits(lanes.load(words + first) < 0):
            for row in range(first, lesser(first + WIDTH, block.n_rows)):
                add_packed_leaf(forest, (tree, start + leaves[row]), words[row], sums + row * n_values)
        elif n_values == 2:
            low, high = lanes.interleaved(1 - amounts, amounts)
            lanes.store(row_sums, lanes.load(row_sums) + low)
            lanes.store(row_sums + WIDTH, lanes.load(row_sums + WIDTH) + high)
        else:
            unrolled(16, _add_vote, row_sums, words + first, n_values)


@inline
def _add_vote(i: int, sums: Float64s, classes: Int64s, n_values: int) -> None:
    sums[i * n_values + classes[i]] += 1
