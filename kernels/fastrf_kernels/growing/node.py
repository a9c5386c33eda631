"""Split one node: summarise it, find its best split, write it, and partition its rows."""

import numpy as np

from ..compile.checks import CHECKED
from ..compile.kernel import Stage, inline, run_stage
from ..compile.structs import Struct
from ..sampling import streams
from ..sampling.random import random_bits
from ..simd.lanes import WIDTH
from ..simd.numbers import greater, int64, round_up
from ..simd.pointers import is_set, view
from .candidates.pool import undo_draws
from .leaves import SMALLEST_FLOAT32, stored_impurity, write_leaf
from .partition import Partitioner, nearest_rows, partition
from .places import Place
from .small_nodes.queues import Queues, enqueue, is_small_enough
from .splitting.greatest_gain import Candidates, search_candidates
from .state import BATCH_MAX, BETWEEN_ROWS, NO_GAIN, Node, Tree


class Splitter(Struct):
    node: Node
    tree: Tree
    as_leaves: Tree  # optional, for pruning: what each split would be as a leaf
    summarise: Stage
    constrain: Stage  # optional; monotonic bounds
    queues: Queues  # optional; takes the small nodes
    candidates: Candidates
    choose: Stage  # optional; replaces taking the best of all candidates
    describe: Stage  # optional; records splits that are not between two values of a column
    partitioner: Partitioner
    max_features: int
    max_features_of_two_rows: int  # any candidate that parts them is as good as any other
    undoes_draws: int  # or drawing fewer for two rows would tell a weighted row from a repeated one
    max_depth: int
    min_split_rows: int
    min_decrease: float
    weight_unit: float
    has_two_classes: int


@inline
def split_node(splitter: Splitter, place: Place) -> int:
    """Write the node as a split and give the rows that go left, or give 0: it is a leaf, or waits in a queue."""
    node = splitter.node
    tree = splitter.tree
    best = splitter.candidates.best
    _open(node, place)
    is_impure = run_stage(splitter.summarise)
    if is_set(splitter.constrain):
        run_stage(splitter.constrain)
    _write_summary(splitter)
    may_split = is_impure != 0 and place.size >= splitter.min_split_rows and place.depth < splitter.max_depth
    if may_split and is_set(splitter.queues) and _is_queued(splitter.queues, node, place):
        return 0
    is_split = may_split and _find_split(splitter)
    if not is_split or is_set(splitter.as_leaves):
        write_leaf(node.leaf, splitter.as_leaves if is_split else tree, node.index, tree, splitter.has_two_classes)
    if not is_split:
        return 0
    tree.kind[node.index] = best.kind
    tree.feature[node.index] = best.feature
    if is_set(splitter.describe):
        run_stage(splitter.describe)
    if best.kind & BETWEEN_ROWS:
        between = view(tree.threshold + node.index, np.int32)
        between[0], between[1] = nearest_rows(node, best)
    n_left = partition(splitter.partitioner, node, best)
    if CHECKED:
        assert node.min_leaf_rows <= n_left <= node.size - node.min_leaf_rows, "a split leaves a side too small"
    return n_left


@inline
def _open(node: Node, place: Place) -> None:
    node.index = place.index
    node.parent = place.parent
    node.size = place.size
    node.rows = node.bag.rows + place.start
    node.copies = node.bag.copies + place.start
    node.labels = node.bag.labels + place.start


@inline
def _write_summary(splitter: Splitter) -> None:
    node, tree = splitter.node, splitter.tree
    tree.child[node.index] = 0
    tree.count[node.index] = node.size
    tree.weight[node.index] = greater(node.weight / splitter.weight_unit, SMALLEST_FLOAT32)
    tree.impurity[node.index] = stored_impurity(node.impurity)


@inline
def _is_queued(queues: Queues, node: Node, place: Place) -> bool:
    extent = int64(node.weight) if queues.counts_weight else node.size
    is_small = node.suits_narrow_sums != 0 and is_small_enough(queues, node, extent)
    if is_small:
        enqueue(queues, place, extent)
    return is_small


@inline
def _find_split(splitter: Splitter) -> bool:
    node, candidates = splitter.node, splitter.candidates
    pool = candidates.pool
    batch = candidates.batch
    best = candidates.best
    node.seed = random_bits(node.seed, streams.NEXT_NODE)
    batch.stride = round_up(node.size, WIDTH)
    batch.capacity = BATCH_MAX if BATCH_MAX * batch.stride <= batch.room else batch.room // batch.stride
    pool.n_drawn = pool.knows_constants = 0
    best.gain = NO_GAIN
    if is_set(splitter.choose):
        run_stage(splitter.choose)
    else:
        search_candidates(candidates, splitter.max_features_of_two_rows if node.size == 2 else splitter.max_features)
    if splitter.undoes_draws:
        undo_draws(pool, node.seed, 0)
    return best.gain > NO_GAIN and best.gain * node.gain_unit >= splitter.min_decrease * node.root_weight
