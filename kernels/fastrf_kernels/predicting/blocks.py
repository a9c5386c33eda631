"""Send many rows down packed trees, a block of rows and one tree at a time.

At the hot nodes near the root, every row of the block is tested, with no look-up. From there the rows take one step
together, so that their cache misses overlap: fetch nodes, fetch keys, compare, and set aside those at a leaf.
A key equal to the threshold's decides nothing if X is finer than float32, so that row's own value is read.
"""

from typing import NamedTuple

import numpy as np

from ..matrix import cell
from ..runtime import lanes
from ..runtime.compiler import inline, step, subroutine
from ..runtime.lanes import WIDTH, Lanes
from ..runtime.machine import count_bits, is_set, lesser, lowest_bit, on_stack, unaligned, view
from ..runtime.structs import Int32s, Int64s
from .job import Job
from .keys import BLOCK, fill_keys
from .packing import DISTANCE_BIT, HOT_FIELDS, LEAF_BITS, LEVELS_BIT, MISSING_KEY, SLOW_BIT, state_of
from .routing import add_leaf, branch

_ROOM = BLOCK + 2 * WIDTH


class Block(NamedTuple):
    tree: int
    first: int  # row of X
    keys: Int32s


class Walkers(NamedTuple):
    """Rows of a block, each with its node."""

    rows: Int32s
    nodes: Int32s


@step
def descend_chunk(job: Job, chunk: int) -> None:
    first = chunk * job.chunk_rows
    size = lesser(job.chunk_rows, job.matrix.n_rows - first)
    fill_keys(job, first, size)
    moving = Walkers(on_stack(_ROOM, np.int32), on_stack(_ROOM, np.int32))
    arrived = Walkers(on_stack(_ROOM, np.int32), on_stack(_ROOM, np.int32))
    for tree in range(job.forest.n_trees):
        for start in range(0, size, BLOCK):
            block = Block(tree, first + start, job.keys + start // BLOCK * job.block_keys)
            counts = _pass_hot_nodes(job, block, lesser(BLOCK, size - start), moving, arrived)
            while counts[0]:
                counts = _take_step(job, block, counts, moving, arrived)
            _record(job, block, arrived, counts[1])


@inline
def _sort_out(
    states: Lanes, rows: Lanes, chosen: Lanes, counts: tuple[int, int], lists: tuple[Walkers, Walkers]
) -> tuple[int, int]:
    """Append the chosen rows to the moving or the arrived."""
    (n_moving, n_arrived), (moving, arrived) = counts, lists
    at_leaf = chosen & (states & 1 != 0)
    at_split, nodes = chosen ^ at_leaf, states >> 1
    lanes.store(moving.rows + n_moving, lanes.compress(rows, at_split))
    lanes.store(moving.nodes + n_moving, lanes.compress(nodes, at_split))
    lanes.store(arrived.rows + n_arrived, lanes.compress(rows, at_leaf))
    lanes.store(arrived.nodes + n_arrived, lanes.compress(nodes, at_leaf))
    return n_moving + count_bits(lanes.bits(at_split)), n_arrived + count_bits(lanes.bits(at_leaf))


@inline
def _pass_hot_nodes(job: Job, block: Block, size: int, moving: Walkers, arrived: Walkers) -> tuple[int, int]:
    packed, tree, states = job.packed, block.tree, on_stack(_ROOM, np.int32)
    root = lanes.splat(np.int32(state_of(job.forest.child + job.forest.node_start[tree], 0)))
    hot, key_mask, inexact = packed.hot + tree * packed.hot_room * HOT_FIELDS, job.key_mask, job.inexact != 0
    levels_flag = 1 << packed.feature_bits + LEVELS_BIT
    for i in range(0, size, 4 * WIDTH):
        a, b, c, d = root, root, root, root
        for place in range(packed.n_hot[tree]):
            entry = hot + place * HOT_FIELDS
            keys, levels = block.keys + ((entry[2] & key_mask) * BLOCK + i), entry[2] & levels_flag != 0
            a, b = _pass(a, entry, keys, levels, inexact), _pass(b, entry, keys + WIDTH, levels, inexact)
            c, d = (
                _pass(c, entry, keys + 2 * WIDTH, levels, inexact),
                _pass(d, entry, keys + 3 * WIDTH, levels, inexact),
            )
        lanes.store(states + i, a)
        lanes.store(states + (i + WIDTH), b)
        lanes.store(states + (i + 2 * WIDTH), c)
        lanes.store(states + (i + 3 * WIDTH), d)
    counts = 0, 0
    for i in range(0, size, WIDTH):
        chosen = lanes.positions() < size - i
        if is_set(job.out_of_bag):
            marks = unaligned(job.out_of_bag + (tree * job.tree_bytes + (block.first + i >> 3)), np.uint16)
            chosen &= np.int32(marks) >> lanes.positions() & 1 != 0
        counts = _sort_out(lanes.load(states + i), lanes.positions() + i, chosen, counts, (moving, arrived))
    return counts


@inline
def _pass(states: Lanes, entry: Int32s, column: Int32s, levels: bool, inexact: bool) -> Lanes:
    keys, here = lanes.load(column), states == entry[0]
    if levels:
        return lanes.where(
            here & (entry[1] >> (keys & MISSING_KEY) & 1 != 0), entry[4], lanes.where(here, entry[3], states)
        )
    goes_left = here & (keys < entry[1]) if inexact else here
    return lanes.where(here & (keys > entry[1]), entry[4], lanes.where(goes_left, entry[3], states))


@inline
def _take_step(job: Job, block: Block, counts: tuple[int, int], moving: Walkers, arrived: Walkers) -> tuple[int, int]:
    count, bits, key_mask = counts[0], job.packed.feature_bits, job.key_mask
    words, keys = on_stack(_ROOM, np.int64), on_stack(_ROOM, np.int32)
    lanes.store(moving.nodes + count, 0)
    _look_up(job.packed.words + job.forest.node_start[block.tree], moving.nodes, words, count)
    for i in range(0, count, WIDTH):
        second = lanes.convert(lanes.load(words + i) >> 32, np.int32)
        lanes.store(
            keys + i,
            lanes.where(lanes.positions() < count - i, (second & key_mask) * BLOCK + lanes.load(moving.rows + i), 0),
        )
    _look_up(block.keys, keys, keys, count)
    counts, has_levels, inexact = (0, counts[1]), is_set(job.packed.n_levels), job.inexact != 0
    for i in range(0, count, WIDTH):
        word, key, nodes, rows = (
            lanes.load(words + i),
            lanes.load(keys + i),
            lanes.load(moving.nodes + i),
            lanes.load(moving.rows + i),
        )
        threshold, flags = lanes.convert(word, np.int32), lanes.convert(word >> 32, np.int32) >> bits
        right, chosen = lanes.convert(key > threshold, np.int32), lanes.positions() < count - i
        if has_levels:
            right = lanes.where(flags & 1 << LEVELS_BIT != 0, threshold >> (key & MISSING_KEY) & 1, right)
        states = (nodes + (flags >> DISTANCE_BIT) + right) << 1 | flags >> right + LEAF_BITS & 1
        unsure = lanes.bits(chosen & (flags & 1 << SLOW_BIT != 0)) | (
            lanes.bits(chosen & (key == threshold)) if inexact else 0
        )
        if unsure:
            lanes.store(keys + i, states)
            _step_exactly(job, block, Walkers(moving.rows + i, moving.nodes + i), unsure, keys + i)
            states = lanes.load(keys + i)
        counts = _sort_out(states, rows, chosen, counts, (moving, arrived))
    return counts


@inline
def _look_up(table: Int32s | Int64s, places: Int32s, out: Int32s | Int64s, count: int) -> None:
    """Plain loads, which beat gather instructions on most processors."""
    for first in range(0, count, 8):
        for i in range(8):
            out[first + i] = table[places[first + i]]


@subroutine
def _step_exactly(job: Job, block: Block, walkers: Walkers, unsure: int, states: Int32s) -> None:
    forest, start = job.forest, job.forest.node_start[block.tree]
    while unsure:
        i = lowest_bit(unsure)
        unsure &= unsure - 1
        node = np.uint64(start + walkers.nodes[i])
        job.x[forest.feature[node]] = cell(job.matrix, block.first + walkers.rows[i], forest.feature[node])
        states[i] = state_of(forest.child + start, forest.child[node] + branch(forest, block.tree, node, job.x))


@inline
def _record(job: Job, block: Block, arrived: Walkers, count: int) -> None:
    forest, (rows, nodes), n_values = job.forest, arrived, job.forest.n_values
    if is_set(job.leaves):
        leaves = job.leaves + (block.tree * job.matrix.n_rows + block.first)
        for i in range(count):
            leaves[rows[i]] = nodes[i]
        return
    start, words, sums = forest.node_start[block.tree], on_stack(_ROOM, np.int64), job.sums + block.first * n_values
    lanes.store(nodes + count, 0)
    _look_up(job.packed.words + start, nodes, words, count)
    amounts = view(words, np.float64)
    for i in range(count):
        own = sums + rows[i] * n_values
        if n_values == 1:
            own[0] += amounts[i]
        elif words[i] < 0:
            add_leaf(forest, block.tree, start + nodes[i], own)
        elif n_values == 2:
            own[0], own[1] = own[0] + (1 - amounts[i]), own[1] + amounts[i]
        else:
            own[words[i]] += 1
    if is_set(job.n_votes):
        for i in range(count):
            job.n_votes[block.first + rows[i]] += 1
