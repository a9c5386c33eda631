"""Add up the leaves that a block of rows has reached, in the order of the trees, as every other path does."""

import numpy as np

from ..compile.kernel import inline, unrolled
from ..compile.structs import Float64s, Int32s, Int64s
from ..forest.arrays import Nodes
from ..simd import lanes
from ..simd.lanes import WIDTH
from ..simd.lookups import look_up
from ..simd.numbers import lesser, low_bits, lowest_bit, round_down, without_lowest_bit
from ..simd.pointers import is_set, on_stack, prefetch, unaligned, view
from .job import BLOCK, TREE_BATCH_MAX, Block, Job, slot_of
from .packing import IN_TABLE, add_packed_leaf

_SLOTS = TREE_BATCH_MAX * BLOCK
_PREFETCHED_VALUES = 8  # a cache line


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
            _add_all(job, block, tree_leaves)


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
            add_packed_leaf(forest, leaf, forest.words[leaf], sums)
            job.n_votes[block.first_row + row] += 1


@inline
def _add_all(job: Job, block: Block, leaves: Int32s) -> None:
    forest = job.forest
    start = job.forest.node_start[block.first_tree]
    n_values = job.forest.n_values
    words = on_stack(BLOCK, np.int64)
    sums = job.sums + block.first_row * n_values
    whole = round_down(block.n_rows, WIDTH)
    look_up(forest.words + start, leaves, words, block.n_rows)
    if n_values > 1 and forest.table_start[block.first_tree + block.n_trees] > forest.table_start[block.first_tree]:
        _prefetch_entries(forest, words, block.n_rows)
    for first in range(0, block.n_rows, WIDTH):
        row_sums = sums + first * n_values
        amounts = lanes.load(view(words + first, np.float64))
        if first < whole and n_values == 1:
            lanes.store(row_sums, lanes.load(row_sums) + amounts)
        elif first == whole or lanes.bits(lanes.load(words + first) < 0):
            for row in range(first, lesser(first + WIDTH, block.n_rows)):
                add_packed_leaf(forest, start + leaves[row], words[row], sums + row * n_values)
        elif n_values == 2:
            low, high = lanes.interleaved(1 - amounts, amounts)
            lanes.store(row_sums, lanes.load(row_sums) + low)
            lanes.store(row_sums + WIDTH, lanes.load(row_sums + WIDTH) + high)
        else:
            unrolled(16, _add_vote, row_sums, words + first, n_values)


@inline
def _add_vote(i: int, sums: Float64s, classes: Int64s, n_values: int) -> None:
    sums[i * n_values + classes[i]] += 1


@inline
def _prefetch_entries(forest: Nodes, words: Int64s, count: int) -> None:
    """Their first and last values, if they are as long as the outputs allow."""
    last = lesser(2 * forest.n_values, _PREFETCHED_VALUES)
    for first in range(0, count, WIDTH):
        rows = lanes.bits((lanes.load(words + first) <= IN_TABLE) & lanes.first(count - first))
        while rows:
            entry, rows = forest.table + (IN_TABLE - words[first + lowest_bit(rows)]), without_lowest_bit(rows)
            prefetch(entry)
            prefetch(entry + last)
