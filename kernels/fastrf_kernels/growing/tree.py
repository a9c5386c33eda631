"""Grow one tree: bag, then split nodes until none can be, then turn ranks back into thresholds.

Rows of a node are a run of three parallel arrays (rows, copies, labels), which each split partitions in place.
"""

import numpy as np

from ..compile.kernel import call, inline, step, unrolled
from ..compile.structs import Float64s, Int32s
from ..data.matrix import cell, prefetch_cell
from ..forest.arrays import DEFAULT_RIGHT, LEAF, MIXED_LEAF, Nodes
from ..sampling.bags import draw_bag
from ..sampling.random import random_below, random_bits
from ..simd import lanes
from ..simd.compress import store_chosen
from ..simd.pointers import bit_length, copy_bytes, int64, is_set, lesser, view
from .collect import shelve
from .partition import partition
from .state import BATCH_MAX, BETWEEN_ROWS, DEFAULT_UNSEEN, NO_GAIN, Grower
from .thresholds import midpoint, safe_for_float32

PENDING_FIELDS = 5
_PREFETCH_AHEAD = 16


@step
def grow_tree(grower: Grower, task: int) -> int:
    """Gives 1 to end the round: the shelf is full, or the tree overflowed its table and was dropped."""
    index = grower.first_tree + task
    recipe, seed = grower.recipe, grower.seeds[index]
    _fill_bag(grower, seed)
    _fill_pool(grower, random_bits(seed, 1))
    if recipe.amend_bag:
        call(recipe.amend_bag, grower, seed)
    if recipe.score_levels:
        call(recipe.score_levels, grower, index)
    grower.n_nodes, grower.table_size = 1, 0
    grower.node.seed, grower.node.constants_met = random_bits(seed, 2), 0
    call(recipe.grow, grower)
    if grower.table_size > grower.table_room or grower.cancelled:
        return 1
    if recipe.prune:
        call(recipe.prune, grower)
    if recipe.record_bag:
        call(recipe.record_bag, grower, index)
    _resolve_splits(grower)
    return int64(shelve(grower.shelf, index, grower.n_nodes, grower.table_size))


@inline
def _fill_bag(grower: Grower, seed: int) -> None:
    draw_bag(grower.bagger, seed)
    drawn, targets = grower.bagger.copies, grower.targets
    order, whole_weight, labels = targets.order, targets.whole_weight, targets.ordered_labels
    rows, copies, size = grower.rows, grower.copies, 0
    for first in range(0, targets.n_rows, lanes.WIDTH):
        unrolled(16, _copies_of_row, copies + size, drawn, order + first)
        counts = lanes.load(copies + size)
        in_bag = (counts != 0) & (lanes.positions() < targets.n_rows - first)
        store_chosen(copies + size, counts, in_bag)
        if is_set(labels):
            store_chosen(grower.labels + size, lanes.load(labels + first), in_bag)
        size += store_chosen(rows + size, lanes.load(order + first), in_bag)
    for i in range(size if is_set(whole_weight) else 0):
        copies[i] *= whole_weight[rows[i]]
    heaviest = lanes.splat(np.int32(0))
    for i in range(0, size, lanes.WIDTH):
        heaviest = lanes.maximum(heaviest, lanes.where(lanes.positions() < size - i, lanes.load(copies + i), 0))
    grower.bag_size, grower.weight_bits = size, bit_length(lanes.largest(heaviest))


@inline
def _copies_of_row(i: int, copies: Int32s, drawn: Int32s, rows: Int32s) -> None:
    copies[i] = drawn[rows[i]]


@inline
def _fill_pool(grower: Grower, seed: int) -> None:
    """Put the tree's features first: all of them, or a random subspace."""
    pool, n_features = grower.pool, grower.limits.n_features
    for i in range(n_features):
        pool[i] = grower.limits.features[i]
    for i in range(grower.limits.subspace):
        other = i + random_below(seed, i, n_features - i)
        pool[i], pool[other] = pool[other], pool[i]


@step
def grow_depth_first(grower: Grower) -> None:
    pending, n_pending = grower.pending, 0
    index, parent, start, size, depth = 0, 0, 0, grower.bag_size, 0
    while not grower.cancelled:
        n_left = split_node(grower, index, parent, start, size, depth)
        if n_left:
            left = add_children(grower, index)
            right = pending + n_pending * PENDING_FIELDS
            right[0], right[1], right[2], right[3], right[4] = left + 1, index, start + n_left, size - n_left, depth + 1
            n_pending += 1
            index, parent, size, depth = left, index, n_left, depth + 1
        elif n_pending:
            n_pending -= 1
            right = pending + n_pending * PENDING_FIELDS
            index, parent, start, size, depth = right[0], right[1], right[2], right[3], right[4]
        else:
            return


@inline
def add_children(grower: Grower, index: int) -> int:
    left = grower.n_nodes
    grower.tree.child[index], grower.n_nodes = left, left + 2
    return left


@inline
def split_node(grower: Grower, index: int, parent: int, start: int, size: int, depth: int) -> int:
    """Write the node as a split and give the rows that go left, or write it as a leaf and give 0."""
    node, tree, limits = grower.node, grower.tree, grower.limits
    node.index, node.parent, node.size = index, parent, size
    node.rows, node.copies, node.labels = grower.rows + start, grower.copies + start, grower.labels + start
    tree.count[index], tree.child[index] = size, 0
    impure = call(grower.recipe.summarise, grower)
    splits = impure != 0 and size >= limits.min_split_rows and depth < limits.max_depth and _find_split(grower)
    if not splits or is_set(grower.as_leaves):
        _write_leaf(grower, grower.as_leaves if splits else tree)
    if not splits:
        return 0
    best = grower.best
    tree.kind[index], tree.feature[index] = best.kind, best.feature
    if grower.recipe.describe:
        call(grower.recipe.describe, grower)
    return partition(grower)


@inline
def _find_split(grower: Grower) -> bool:
    node, batch, limits, best = grower.node, grower.batch, grower.limits, grower.best
    node.seed = random_bits(node.seed, -1)
    batch.stride = (node.size + lanes.WIDTH - 1) & -lanes.WIDTH
    batch.capacity = BATCH_MAX if BATCH_MAX * batch.stride <= batch.room else batch.room // batch.stride
    grower.n_drawn, best.gain, node.constants_known = 0, NO_GAIN, 0
    if grower.recipe.choose:
        call(grower.recipe.choose, grower)
    else:
        search_candidates(grower, 1 if node.size == 2 and limits.hasty_pairs else limits.max_features)
    return best.gain > NO_GAIN and best.gain * node.gain_unit >= limits.min_decrease * grower.bag_weight


@inline
def search_candidates(grower: Grower, wanted: int) -> None:
    """Draw until `wanted` candidates that vary in the node have been searched, or the pool is empty."""
    recipe, batch, best = grower.recipe, grower.batch, grower.best
    while wanted and grower.n_drawn < grower.pool_size:
        if best.gain > NO_GAIN and best.slot >= 0:  # the next batch would overwrite its keys
            copy_bytes(best.kept_keys, best.keys, 4 * batch.stride)
            best.keys = best.kept_keys
        best.slot = -1
        call(recipe.propose, grower, lesser(wanted, batch.capacity))
        wanted -= batch.size
        if recipe.rekey:
            wanted += call(recipe.rekey, grower)
        call(recipe.search_narrow if grower.node.narrow else recipe.search_wide, grower)
        slot = best.slot
        if slot >= 0:
            best.feature, best.kind, best.seed = batch.feature[slot], batch.kind[slot], batch.seed[slot]
            best.keys, best.cut = batch.keys + slot * batch.stride, batch.cut[slot]


@inline
def _write_leaf(grower: Grower, tree: Nodes) -> None:
    node = grower.node
    index, n_values = node.index, node.n_leaf_values
    if n_values == 1:
        tree.kind[index], tree.feature[index] = LEAF, node.leaf_output[0]
        tree.threshold[index] = node.leaf_amount[0] / node.leaf_factor
        return
    tree.kind[index], tree.feature[index], tree.threshold[index] = MIXED_LEAF, 0, grower.table_size
    entry = claim_table(grower, 2 * n_values)
    for i in range(n_values):
        entry[2 * i], entry[2 * i + 1] = node.leaf_output[i], node.leaf_amount[i] / node.leaf_factor
    if grower.targets.n_outputs == 1 and grower.targets.n_values == 2:
        entry[1] = 1 - entry[3]  # exactly, so that a packed leaf needs only one share


@inline
def claim_table(grower: Grower, n_values: int) -> Float64s:
    """Room for an entry's values. Any one entry fits; a tree that overflows is grown again with more room."""
    entry = grower.tree.table + (grower.table_size if grower.table_size + n_values < grower.table_room else 0)
    grower.table_size += n_values + 1
    entry[0] = n_values
    return entry + 1


@inline
def placed(grower: Grower, feature: int, threshold: float, low: float, high: float) -> float:
    """The threshold to store, for one that lies from low to below high."""
    return threshold if grower.limits.plain_midpoints[feature] else safe_for_float32(threshold, low, high)


@inline
def _resolve_splits(grower: Grower) -> None:
    # Left to the end so that the reads of X, which miss the cache, overlap.
    tree, matrix = grower.tree, grower.matrix
    splits, n_splits = grower.pending, 0
    for index in range(grower.n_nodes):
        splits[n_splits] = index
        n_splits += tree.child[index] != 0
    for i in range(n_splits):
        index, later = splits[i], splits[lesser(i + _PREFETCH_AHEAD, n_splits - 1)]
        rows = view(tree.threshold + later, np.int32)
        prefetch_cell(matrix, rows[0], tree.feature[later])
        prefetch_cell(matrix, rows[1], tree.feature[later])
        kind, left = tree.kind[index], tree.child[index]
        if kind & BETWEEN_ROWS:
            rows, feature = view(tree.threshold + index, np.int32), tree.feature[index]
            low, high = cell(matrix, rows[0], feature), cell(matrix, rows[1], feature)
            tree.threshold[index] = placed(grower, feature, midpoint(low, high), low, high) if high == high else np.inf
        right_is_default = (kind & DEFAULT_UNSEEN != 0) & (tree.weight[left + 1] >= tree.weight[left])
        tree.kind[index] = kind & ~(BETWEEN_ROWS | DEFAULT_UNSEEN) | right_is_default * DEFAULT_RIGHT
