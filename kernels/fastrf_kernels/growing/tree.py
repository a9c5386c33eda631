"""Grow one tree: fill its bag, split nodes until none can be split, then turn ranks back into thresholds."""

import numpy as np

from ..compile.kernel import Stage, inline, run_stage, step, unrolled
from ..compile.structs import Int32s, Int64s
from ..parallel.tasks import Worker
from ..sampling import streams
from ..sampling.bags import Bagger, draw_bag
from ..sampling.random import random_below, random_bits
from ..simd import lanes
from ..simd.compress import store_chosen
from ..simd.lanes import WIDTH
from ..simd.numbers import bit_length, int64
from ..simd.pointers import copy_bytes, is_set
from .collect import Backlog, hand_over
from .state import Bag, Node, Pool, Targets, Tree


class Grower(Worker):
    seeds: Int64s
    first_tree: int  # of the round
    rows_left: int  # the round ends once the thread's draws and nodes have gone through so many
    targets: Targets
    bagger: Bagger
    bag: Bag
    pool: Pool
    usable_features: Int32s
    n_usable_features: int
    n_always_features: int
    subspace: int  # 0 for all of them
    node: Node
    tree: Tree
    amend_bag: Stage  # optional; given the tree's seed
    score_levels: Stage  # optional; given its index and its seed
    grow: Stage
    prune: Stage  # optional
    record_bag: Stage  # optional; given its index
    resolve: Stage
    backlog: Backlog


@step
def grow_tree(grower: Grower, task: int) -> int:
    """Gives 1 to end the round: it is long, the backlog is full, or the tree overflowed its table."""
    index, tree = grower.first_tree + task, grower.tree
    seed = grower.seeds[index]
    draw_bag(grower.bagger, seed)
    _fill_bag(grower.bag, grower.bagger.copies, grower.targets)
    _fill_pool(grower, random_bits(seed, streams.SUBSPACE))
    if is_set(grower.amend_bag):
        run_stage(grower.amend_bag, seed)
    if is_set(grower.score_levels):
        run_stage(grower.score_levels, index, seed)
    tree.n_nodes, tree.table_size = 1, 0
    grower.node.seed = random_bits(seed, streams.NODES)
    run_stage(grower.grow, grower)
    if tree.table_size > tree.table_room or grower.cancelled:
        return 1
    if is_set(grower.prune):
        run_stage(grower.prune)
    if is_set(grower.record_bag):
        run_stage(grower.record_bag, index)
    run_stage(grower.resolve)
    grower.rows_left -= grower.targets.n_rows + _rows_of_nodes(tree)
    return int64(hand_over(grower.backlog, index, tree.n_nodes, tree.table_size) or grower.rows_left < 0)


@inline
def _rows_of_nodes(tree: Tree) -> int:
    total = lanes.splat(0)
    for i in range(0, tree.n_nodes, WIDTH):
        total += lanes.convert(lanes.where(lanes.first(tree.n_nodes - i), lanes.load(tree.count + i), 0), np.int64)
    return lanes.total(total)


@inline
def _fill_bag(bag: Bag, drawn: Int32s, targets: Targets) -> None:
    """List the rows that were drawn, in the targets' order."""
    size = 0
    for first in range(0, targets.n_rows, WIDTH):
        unrolled(WIDTH, _copies_of_row, bag.copies + size, drawn, targets.order + first)
        copies = lanes.load(bag.copies + size)
        is_drawn = (copies > 0) & lanes.first(targets.n_rows - first)
        store_chosen(bag.copies + size, copies, is_drawn)
        if is_set(targets.ordered_labels):
            store_chosen(bag.labels + size, lanes.load(targets.ordered_labels + first), is_drawn)
        size += store_chosen(bag.rows + size, lanes.load(targets.order + first), is_drawn)
    for i in range(size if is_set(targets.whole_weight) else 0):
        bag.copies[i] *= targets.whole_weight[bag.rows[i]]
    heaviest = lanes.splat(np.int32(0))
    for i in range(0, size, WIDTH):
        heaviest = lanes.maximum(heaviest, lanes.where(lanes.first(size - i), lanes.load(bag.copies + i), 0))
    bag.size = size
    bag.weight_bits = bit_length(lanes.largest(heaviest))


@inline
def _copies_of_row(i: int, copies: Int32s, drawn: Int32s, rows: Int32s) -> None:
    copies[i] = drawn[rows[i]]


@inline
def _fill_pool(grower: Grower, seed: int) -> None:
    """Put the tree's features first: all of them, or a random subspace."""
    features = grower.pool.features
    copy_bytes(features, grower.usable_features, 4 * grower.n_usable_features)
    for i in range(grower.n_always_features, grower.subspace):
        other = i + random_below(seed, i, grower.n_usable_features - i)
        features[i], features[other] = features[other], features[i]
    grower.pool.recent_constants = grower.pool.is_weighed = 0
