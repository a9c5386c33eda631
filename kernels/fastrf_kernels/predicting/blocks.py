"""Send many rows down packed trees: a block of rows, and a group of trees that fits the cache, at a time.

At the hot nodes near a root, every row of the block is tested, with no look-up. From there *walkers* take each step
together, so that their cache misses overlap: fetch nodes, fetch keys, compare, and set aside those at a leaf. When
few are left, the next tree's join them.

A key equal to the threshold's decides nothing if X is finer than float32, so that row's own value is read.
"""

from typing import NamedTuple

import numpy as np

from ..matrix import cell
from ..model import DEFAULT_RIGHT
from ..runtime import lanes
from ..runtime.compaction import store_chosen
from ..runtime.compiler import inline, step, subroutine, unrolled
from ..runtime.lanes import WIDTH, Lanes
from ..runtime.machine import count_bits, is_set, lesser, lowest_bit, on_stack, unaligned
from ..runtime.structs import Int32s, Int64s
from .job import BLOCK, GROUP_MAX, Block, Job
from .keys import fill_keys
from .packing import DISTANCE_BIT, HOT_FIELDS, LEAF_BITS, LEVELS_BIT, MISSING_KEY, SLOW_BIT, state_of
from .routing import branch
from .tally import record

_FEW = BLOCK // 2
_ROOM, _SLOTS = BLOCK + _FEW + 2 * WIDTH, GROUP_MAX * BLOCK + 2 * WIDTH


class Walkers(NamedTuple):
    slots: Int32s  # the tree's place in the group times BLOCK, plus the row's in the block
    nodes: Int32s  # from the start of the group


Counts = tuple[int, int]
Lists = tuple[Walkers, Walkers]  # the moving, and the arrived


@step
def descend_chunk(job: Job, chunk: int) -> None:
    first, forest = chunk * job.chunk_rows, job.forest
    size = lesser(job.chunk_rows, job.matrix.n_rows - first)
    fill_keys(job, first, size)
    moving = Walkers(on_stack(_ROOM, np.int32), on_stack(_ROOM, np.int32))
    arrived = Walkers(on_stack(_SLOTS, np.int32), on_stack(_SLOTS, np.int32))
    for first_tree in range(0, forest.n_trees, job.group):
        n_trees = lesser(job.group, forest.n_trees - first_tree)
        for start in range(0, size, BLOCK):
            keys, counts = job.keys + start // BLOCK * job.block_keys, (0, 0)
            block = Block(first_tree, n_trees, first + start, lesser(BLOCK, size - start), keys)
            for place in range(n_trees):
                counts = _pass_hot_nodes(job, block, place, counts, (moving, arrived))
                while counts[0] > (_FEW if place < n_trees - 1 else 0):
                    counts = _take_step(job, block, counts, (moving, arrived))
            record(job, block, arrived.slots, arrived.nodes, counts[1])


@inline
def _sort_out(states: Lanes, slots: Lanes, chosen: Lanes, counts: Counts, lists: Lists) -> Counts:
    """Append the chosen walkers to the moving or the arrived."""
    (n_moving, n_arrived), (moving, arrived) = counts, lists
    at_leaf = chosen & (states & 1 != 0)
    at_split, nodes = chosen ^ at_leaf, states >> 1
    store_chosen(moving.slots + n_moving, slots, at_split)
    store_chosen(moving.nodes + n_moving, nodes, at_split)
    store_chosen(arrived.slots + n_arrived, slots, at_leaf)
    store_chosen(arrived.nodes + n_arrived, nodes, at_leaf)
    return n_moving + count_bits(lanes.bits(at_split)), n_arrived + count_bits(lanes.bits(at_leaf))


@inline
def _pass_hot_nodes(job: Job, block: Block, place: int, counts: Counts, lists: Lists) -> Counts:
    packed, tree, states = job.packed, block.first_tree + place, on_stack(_ROOM, np.int32)
    root = lanes.splat(np.int32(state_of(job.forest.child + job.forest.node_start[tree], 0)))
    hot, key_mask, inexact = packed.hot + tree * packed.hot_room * HOT_FIELDS, job.key_mask, job.inexact != 0
    levels_flag = 1 << job.forest.feature_bits + LEVELS_BIT
    for i in range(0, block.n_rows, 4 * WIDTH):
        a, b, c, d = root, root, root, root
        for at in range(packed.n_hot[tree]):
            entry = hot + at * HOT_FIELDS
            keys = block.keys + ((entry[2] & key_mask) * BLOCK + i)
            if entry[2] & levels_flag:
                a, b = _pass_levels(a, entry, keys), _pass_levels(b, entry, keys + WIDTH)
                c, d = _pass_levels(c, entry, keys + 2 * WIDTH), _pass_levels(d, entry, keys + 3 * WIDTH)
            elif inexact:
                a, b = _pass_unless_equal(a, entry, keys), _pass_unless_equal(b, entry, keys + WIDTH)
                c, d = _pass_unless_equal(c, entry, keys + 2 * WIDTH), _pass_unless_equal(d, entry, keys + 3 * WIDTH)
            else:
                a, b = _pass(a, entry, keys), _pass(b, entry, keys + WIDTH)
                c, d = _pass(c, entry, keys + 2 * WIDTH), _pass(d, entry, keys + 3 * WIDTH)
        lanes.store(states + i, a)
        lanes.store(states + (i + WIDTH), b)
        lanes.store(states + (i + 2 * WIDTH), c)
        lanes.store(states + (i + 3 * WIDTH), d)
    offset = 2 * (job.forest.node_start[tree] - job.forest.node_start[block.first_tree])
    for i in range(0, block.n_rows, WIDTH):
        chosen = lanes.positions() < block.n_rows - i
        if is_set(job.out_of_bag):
            marks = unaligned(job.out_of_bag + (tree * job.tree_bytes + (block.first_row + i >> 3)), np.uint16)
            chosen &= np.int32(marks) >> lanes.positions() & 1 != 0
        slots = lanes.positions() + (place * BLOCK + i)
        counts = _sort_out(lanes.load(states + i) + offset, slots, chosen, counts, lists)
    return counts


@inline
def _is_above(keys: Lanes, thresholds: Lanes) -> Lanes:
    """True for NaN."""
    return ~(lanes.reinterpret(keys, np.float32) <= lanes.reinterpret(thresholds, np.float32))


@inline
def _is_equal(keys: Lanes, thresholds: Lanes) -> Lanes:
    return lanes.reinterpret(keys, np.float32) == lanes.reinterpret(thresholds, np.float32)


@inline
def _moved(states: Lanes, entry: Int32s, goes_right: Lanes) -> Lanes:
    return lanes.where(states == entry[0], lanes.where(goes_right, lanes.splat(entry[4]), entry[3]), states)


@inline
def _pass(states: Lanes, entry: Int32s, keys: Int32s) -> Lanes:
    return _moved(states, entry, _is_above(lanes.load(keys), lanes.splat(entry[1])))


@inline
def _pass_levels(states: Lanes, entry: Int32s, keys: Int32s) -> Lanes:
    return _moved(states, entry, entry[1] >> (lanes.load(keys) & MISSING_KEY) & 1 != 0)


@inline
def _pass_unless_equal(states: Lanes, entry: Int32s, keys: Int32s) -> Lanes:
    return lanes.where(_is_equal(lanes.load(keys), lanes.splat(entry[1])), states, _pass(states, entry, keys))


@inline
def _take_step(job: Job, block: Block, counts: Counts, lists: Lists) -> Counts:
    moving, count, bits, key_mask = lists[0], counts[0], job.forest.feature_bits, job.key_mask
    words, keys = on_stack(_ROOM, np.int64), on_stack(_ROOM, np.int32)
    lanes.store(moving.nodes + count, 0)
    _look_up(job.forest.words + job.forest.node_start[block.first_tree], moving.nodes, words, count)
    for i in range(0, count, WIDTH):
        second = lanes.split_pairs(words + i)[1]
        lanes.store(keys + i, (second & key_mask) * BLOCK + (lanes.load(moving.slots + i) & BLOCK - 1))
    _look_up(block.keys, keys, keys, count)
    counts, has_levels, inexact = (0, counts[1]), is_set(job.packed.n_levels), job.inexact != 0
    for i in range(0, count, WIDTH):
        (threshold, second), key, nodes = (
            lanes.split_pairs(words + i),
            lanes.load(keys + i),
            lanes.load(moving.nodes + i),
        )
        flags, right, chosen = (
            second >> bits,
            lanes.convert(_is_above(key, threshold), np.int32),
            lanes.positions() < count - i,
        )
        slow = chosen & (flags & 1 << SLOW_BIT != 0)
        if has_levels:
            tests_levels = flags & 1 << LEVELS_BIT != 0
            right = lanes.where(tests_levels, threshold >> (key & MISSING_KEY) & 1, right)
            slow &= ~(tests_levels & (right == flags & DEFAULT_RIGHT))
        states = (nodes + (flags >> DISTANCE_BIT) + right) << 1 | flags >> right + LEAF_BITS & 1
        unsure = lanes.bits(slow)
        unsure |= lanes.bits(chosen & _is_equal(key, threshold)) if inexact else 0
        if unsure:
            lanes.store(keys + i, states)
            _step_exactly(job, block, Walkers(moving.slots + i, moving.nodes + i), unsure, keys + i)
            states = lanes.load(keys + i)
        counts = _sort_out(states, lanes.load(moving.slots + i), chosen, counts, lists)
    return counts


@inline
def _look_up(table: Int32s | Int64s, places: Int32s, out: Int32s | Int64s, count: int) -> None:
    """Plain loads, which beat gather instructions on most processors."""
    for first in range(0, count, 8):
        unrolled(8, _look_up_one, table, places + first, out + first)


@inline
def _look_up_one(i: int, table: Int32s | Int64s, places: Int32s, out: Int32s | Int64s) -> None:
    out[i] = table[places[i]]


@subroutine
def _step_exactly(job: Job, block: Block, walkers: Walkers, unsure: int, states: Int32s) -> None:
    forest, start = job.forest, job.forest.node_start[block.first_tree]
    while unsure:
        i = lowest_bit(unsure)
        unsure &= unsure - 1
        node, tree, row = np.uint64(start + walkers.nodes[i]), walkers.slots[i] // BLOCK, walkers.slots[i] % BLOCK
        job.x[forest.feature[node]] = cell(job.matrix, block.first_row + row, forest.feature[node])
        child = forest.child[node] + branch(forest, block.first_tree + tree, node, job.x)
        states[i] = state_of(forest.child + start, forest.node_start[block.first_tree + tree] - start + child)
