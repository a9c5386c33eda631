"""Send many rows down packed trees: a block of rows, and a batch of trees that fits the cache, at a time.

At the hot nodes near a root, every row of the block is tested, with no look-up. From there *walkers* take each step
together, so that their cache misses overlap: fetch nodes, fetch keys, compare, and set aside those at a leaf. When
few are left, the next tree's join them. A walker is one int32, which holds from the top:

    the tree's place in the batch | the row's in the block | the node, from the start of the batch

Where thresholds are not safe for float32 and X is finer than that, a key equal to the threshold's decides nothing, so
that row's own value is read.
"""

from typing import NamedTuple

import numpy as np

from ..compile.kernel import call, inline, step
from ..compile.structs import Int32s, Int64s
from ..data.matrix import cell
from ..forest.arrays import DEFAULT_RIGHT
from ..forest.routing import branch
from ..simd import lanes
from ..simd.compress import store_parted
from ..simd.lanes import WIDTH, Lanes
from ..simd.lookups import look_up, look_up_masked
from ..simd.numbers import lesser, low_bits, lowest_bit, round_up, without_lowest_bit
from ..simd.pointers import is_set, on_stack, unaligned, view
from .hot import is_above, is_equal, is_listed, pass_hot_nodes
from .job import BLOCK, TREE_BATCH_MAX, Block, Job, slot_of
from .packing import DISTANCE_BIT, LEAF_BITS, LEVELS_BIT, SLOW_BIT
from .prefetching import claim_prefetches, plan_prefetches, prefetch_for_vector, prefetch_remaining_nodes
from .tally import record

_FEW = BLOCK // 2
_ROOM, _SLOTS = BLOCK + _FEW + 2 * WIDTH, TREE_BATCH_MAX * BLOCK + 2 * WIDTH
_TWO_VECTORS = 2 * WIDTH


class Lists(NamedTuple):
    moving: Int32s
    arrived: Int32s  # the end, since they are added backwards


Counts = tuple[int, int]  # of each list


@step
def descend_chunk(job: Job, chunk: int) -> None:
    first, forest = chunk * job.chunk_rows, job.forest
    size = lesser(job.chunk_rows, job.matrix.n_rows - first)
    call(job.fill_keys, job, first, size)
    lists = Lists(on_stack(_ROOM, np.int32), on_stack(_SLOTS, np.int32) + _SLOTS)
    for first_tree in range(0, forest.n_trees, job.tree_batch):
        n_trees = lesser(job.tree_batch, forest.n_trees - first_tree)
        for start in range(0, size, job.block_rows):
            keys = job.keys + start // job.block_rows * job.block_keys
            counts = (0, 0)
            block = Block(first_tree, n_trees, first + start, lesser(job.block_rows, size - start), keys)
            plan_prefetches(job, block, start, size)
            for place in range(n_trees):
                counts = _start_walkers(job, block, place, counts, lists)
                while counts[0] > (_FEW if place < n_trees - 1 else 0):
                    counts = _take_step(job, block, counts, lists)
            prefetch_remaining_nodes(job)
            record(job, block, lists.arrived + -counts[1], counts[1])


@inline
def _sort_out(walkers: Lanes, moves_on: Lanes, counts: Counts, lists: Lists) -> Counts:
    """Every lane joins one list or the other."""
    count = store_parted(lists.moving + counts[0], walkers, moves_on, lists.arrived + -counts[1])
    return counts[0] + count, counts[1] + WIDTH - count


@inline
def _start_walkers(job: Job, block: Block, place: int, counts: Counts, lists: Lists) -> Counts:
    """Rows that the tree must not see count as arrived, wherever they stand."""
    tree = block.first_tree + place
    states = on_stack(BLOCK, np.int32)
    if job.has_scores:
        call(job.scored.write, job, block.keys, tree, block.first_row, block.n_rows)
    pass_hot_nodes(job, block, tree, states)
    offset = job.forest.node_start[tree] - job.forest.node_start[block.first_tree]
    for i in range(0, block.n_rows, WIDTH):
        state, rows = lanes.load(states + i), lanes.positions() + i
        moves_on = ((state & 1) == 0) & (rows < block.n_rows)
        if is_set(job.out_of_bag):
            marks = unaligned(job.out_of_bag + (tree * job.tree_bytes + ((block.first_row + i) >> 3)), np.uint16)
            moves_on &= ((np.int32(marks) >> lanes.positions()) & 1) != 0
        counts = _sort_out(((rows + place * BLOCK) << job.node_bits) | ((state >> 1) + offset), moves_on, counts, lists)
    return counts


@inline
def _take_step(job: Job, block: Block, counts: Counts, lists: Lists) -> Counts:
    moving = lists.moving
    count = counts[0]
    words = on_stack(_ROOM, np.int64)
    keys = on_stack(_ROOM, np.int32)
    _fetch(job, block, (moving, count), words, keys)
    counts, is_plain = (0, counts[1]), job.packed.is_plain[0] != 0
    claimed = claim_prefetches(job, count, view(words, np.uint8))
    for i in range(0, count, WIDTH):
        prefetch_for_vector(claimed, i)
        threshold, second = lanes.split_pairs(words + i)
        key = lanes.load(keys + i)
        flags = second >> job.forest.feature_bits
        present = lanes.first(count - i)
        right = is_above(key, threshold)
        unsure = lanes.bits(is_equal(key, threshold)) if job.inexact else 0
        distance = flags >> DISTANCE_BIT
        if not is_plain:
            distance = _with_far_distances(job, block, moving + i, distance, lanes.bits(present & (distance == 0)))
            right, slow = _sides_of_any_split(key, threshold, flags, right)
            unsure |= lanes.bits(slow)
        side = lanes.convert(right, np.int32)
        walkers = lanes.load(moving + i) + distance + side
        at_leaf = flags >> (side + LEAF_BITS)
        if unsure and unsure & lanes.bits(present):
            walkers, at_leaf = _mended(job, block, moving + i, unsure & lanes.bits(present), (walkers, at_leaf))
        counts = _sort_out(walkers, present & ((at_leaf & 1) == 0), counts, lists)
    return counts[0], counts[1] - (round_up(count, WIDTH) - count)  # the last vector's padding was added last


@inline
def _fetch(job: Job, block: Block, moving: tuple[Int32s, int], words: Int64s, keys: Int32s) -> None:
    """Each walker's node, and the key that it tests."""
    (walkers, count) = moving
    batch = job.forest.words + job.forest.node_start[block.first_tree]
    lanes.store(walkers + count, walkers[0])  # padding must stand at a split, or its feature would be out of range
    look_up_masked(batch, walkers, low_bits(job.node_bits), words, count)
    for i in range(0, count, WIDTH):
        second = lanes.split_pairs(words + i)[1]
        rows = (lanes.load(walkers + i) >> job.node_bits) & (BLOCK - 1)
        lanes.store(keys + i, (second & job.key_mask) * job.block_rows + rows)
    if job.has_scores:
        call(job.scored.redirect, job, walkers, words, keys, count, block.first_row)
    look_up(block.keys, keys, keys, count)


@inline
def _with_far_distances(job: Job, block: Block, walkers: Int32s, distance: Lanes, far: int) -> Lanes:
    starts = job.forest.node_start + block.first_tree
    while far:
        lane, far = lowest_bit(far), without_lowest_bit(far)
        node = starts[0] + (walkers[lane] & low_bits(job.node_bits))
        child = starts[slot_of(walkers[lane], job.node_bits) // BLOCK] + job.forest.child[node]
        distance = lanes.where(lanes.positions() == lane, child - node, distance)
    return distance


@inline
def _sides_of_any_split(key: Lanes, threshold: Lanes, flags: Lanes, above: Lanes) -> tuple[Lanes, Lanes]:
    """Which walkers go right, and which must step exactly instead."""
    tests_levels = lanes.has_bit(flags, LEVELS_BIT)
    listed = is_listed(key, threshold)
    leaves_default = listed ^ ((flags & DEFAULT_RIGHT) != 0)
    slow = lanes.has_bit(flags, SLOW_BIT) & (leaves_default | ~tests_levels)
    return above ^ ((above ^ listed) & tests_levels), slow


@inline
def _mended(job: Job, block: Block, walkers: Int32s, unsure: int, steps: tuple[Lanes, Lanes]) -> tuple[Lanes, Lanes]:
    """The new walkers and leaf flags, with those of the unsure lanes found exactly."""
    mended = on_stack(_TWO_VECTORS, np.int32)
    lanes.store(mended, steps[0])
    lanes.store(mended + WIDTH, steps[1])
    call(job.step_exactly, job, walkers, unsure, mended, block.first_tree, block.first_row)
    return lanes.load(mended), lanes.load(mended + WIDTH)


@step
def step_exactly(job: Job, walkers: Int32s, unsure: int, mended: Int32s, first_tree: int, first_row: int) -> None:
    forest, start = job.forest, job.forest.node_start[first_tree]
    while unsure:
        i, unsure = lowest_bit(unsure), without_lowest_bit(unsure)
        slot = slot_of(walkers[i], job.node_bits)
        node = start + (walkers[i] & low_bits(job.node_bits))
        tree, feature = first_tree + slot // BLOCK, forest.feature[node]
        column = job.column_of[feature] if is_set(job.column_of) else feature
        job.x[feature] = cell(job.matrix, first_row + slot % BLOCK, column)
        child = forest.node_start[tree] + forest.child[node] + branch(forest, tree, np.uint64(node), job.x)
        mended[i] = walkers[i] + (child - node)
        mended[WIDTH + i] = forest.child[child] == 0
