"""Split 16 nodes: read their rows, summarise them, try features, move the rows, and write the children."""

import numpy as np

from ...compile.kernel import Stage, inline, run_stage, step
from ...compile.structs import Int32s, Int32Vectors, Int64s, empty_vectors
from ...sampling import streams
from ...sampling.random import random_bits
from ...simd import lanes
from ...simd.lanes import WIDTH, Lanes
from ...simd.lookups import put_eight
from ...simd.numbers import INT32_MAX
from ...simd.pointers import is_set, on_stack, view
from ...simd.transpose import QUAD, load_quads
from ..candidates.pool import draw_feature, n_draws_left
from ..node import Splitter
from ..state import NO_GAIN
from ..summaries.weights import least_leaf_weight
from ..workspace import Workspace
from .state import ROOM, SmallNodes, new_small_nodes


class Split(Stage):
    nodes: SmallNodes
    splitter: Splitter
    summarise: Stage
    try_feature: Stage
    write: Stage  # given the lanes of the splits, and of the leaves
    describe: Stage  # this and the next three are optional. It writes the thresholds of scores and of random cuts
    list_levels: Stage
    bound: Stage  # these two are for monotonic constraints
    pass_on_bounds: Stage
    places: Int32Vectors  # in the bag
    unused_place: int


def new_split(workspace: Workspace, splitter: Splitter, **stages: Stage | None) -> Stage:
    return Split(
        run=_split.given(workspace.criterion.narrowed),
        nodes=workspace.shared(new_small_nodes),
        splitter=splitter,
        places=empty_vectors(ROOM),
        unused_place=workspace.room - 1,
        **stages,
    )


@step
def _split(stage: Split, count: int, have_two_rows: int) -> None:
    nodes, splitter = stage.nodes, stage.splitter
    _open(stage)
    run_stage(stage.summarise)
    if stage.is_monotonic:
        run_stage(stage.bound)
    may_split = (nodes.is_impure != 0) & (nodes.size >= splitter.min_split_rows) & (nodes.depth < splitter.max_depth)
    wanted = splitter.max_features_of_two_rows if have_two_rows else splitter.max_features
    nodes.n_wanted = lanes.where(may_split & lanes.first(count), lanes.splat(np.int32(wanted)), 0)
    is_split = _find_splits(stage)
    _measure_cuts(nodes)
    _partition(stage, is_split)
    split_lanes = lanes.bits(is_split)
    run_stage(stage.write, split_lanes, lanes.bits(lanes.first(count)) & ~split_lanes)
    if is_set(stage.describe):
        run_stage(stage.describe, split_lanes)
    if is_set(stage.list_levels):
        run_stage(stage.list_levels, split_lanes)
    if stage.is_monotonic:
        run_stage(stage.pass_on_bounds, split_lanes)


@inline
def _open(stage: Split) -> None:
    nodes, node = stage.nodes, stage.splitter.node
    nodes.serial += 1
    nodes.n_rows = lanes.largest(nodes.size)
    offsets = on_stack(WIDTH, np.int64)
    lanes.store(offsets, lanes.convert(nodes.start, np.int64) * 4)
    _read_runs(node.bag.rows, offsets, nodes.rows, nodes.n_rows)
    _read_runs(node.bag.copies, offsets, nodes.weights, nodes.n_rows)
    if not stage.is_regression:
        _read_runs(node.bag.labels, offsets, nodes.labels, nodes.n_rows)
    rows, weights, first_row, total = nodes.rows, nodes.weights, nodes.rows[0], nodes.weights[0]
    for i in range(1, nodes.n_rows):
        rows[i] = lanes.where(nodes.size > i, rows[i], first_row)
        weight = weights[i] = lanes.where(nodes.size > i, weights[i], 0)
        total += weight
    nodes.total_weight = total
    nodes.min_weight = lanes.splat(np.float32(least_leaf_weight(node, 1.0)))


@inline
def _read_runs(source: Int32s, offsets: Int64s, vectors: Int32Vectors, n_rows: int) -> None:
    """A short node's run goes on into the next node's rows, or the bag's margin."""
    for i in range(0, n_rows, QUAD):
        vectors[i], vectors[i + 1], vectors[i + 2], vectors[i + 3] = load_quads(source + i, offsets)


@inline
def _find_splits(stage: Split) -> Lanes:
    """Gives the mask of the nodes that are to be split."""
    nodes, node, pool = stage.nodes, stage.splitter.node, stage.splitter.candidates.pool
    node.seed = random_bits(node.seed, streams.NEXT_NODE)
    pool.n_drawn = 0
    nodes.best_gain = lanes.splat(np.float32(NO_GAIN))
    while lanes.bits(nodes.n_wanted > 0) and n_draws_left(pool) > 0:
        nodes.feature = draw_feature(pool, node.seed)
        run_stage(stage.try_feature)
    decrease = lanes.convert(nodes.best_gain, np.float64) * nodes.gain_unit
    return (nodes.best_gain > NO_GAIN) & (decrease >= stage.splitter.min_decrease * node.root_weight)


@inline
def _measure_cuts(nodes: SmallNodes) -> None:
    n_left = left_weight = row_below = row_above = lanes.splat(np.int32(0))
    key_above = lanes.splat(np.int32(INT32_MAX))
    for i in range(nodes.n_rows):
        key, row = nodes.best_keys[i], nodes.rows[i]
        goes_left = (key <= nodes.best_key) & (nodes.size > i)
        n_left = lanes.where(goes_left, n_left + 1, n_left)
        left_weight = lanes.where(goes_left, left_weight + nodes.weights[i], left_weight)
        row_below = lanes.where(key == nodes.best_key, row, row_below)
        key_above = lanes.where(key > nodes.best_key, lanes.minimum(key_above, key), key_above)
        row_above = lanes.where(key == key_above, row, row_above)
    nodes.n_left, nodes.left_weight = n_left, left_weight
    nodes.key_above, nodes.row_below, nodes.row_above = key_above, row_below, row_above


@inline
def _partition(stage: Split, is_split: Lanes) -> None:
    """Rows keep their order on each side, so classes stay contiguous."""
    nodes, bag, places = stage.nodes, stage.splitter.node.bag, stage.places
    next_left, next_right = nodes.start, nodes.start + nodes.n_left
    n_moving = lanes.where(is_split, nodes.size, 0)
    for i in range(nodes.n_rows):
        goes_left = nodes.best_keys[i] <= nodes.best_key
        places[i] = lanes.where(n_moving > i, lanes.where(goes_left, next_left, next_right), stage.unused_place)
        next_left = lanes.where(goes_left, next_left + 1, next_left)
        next_right = lanes.where(goes_left, next_right, next_right + 1)
    rows, weights, labels = view(nodes.rows, np.int32), view(nodes.weights, np.int32), view(nodes.labels, np.int32)
    for first in range(0, WIDTH * nodes.n_rows, 8):
        put_eight(bag.rows, view(places, np.int32) + first, rows + first)
        put_eight(bag.copies, view(places, np.int32) + first, weights + first)
        if not stage.is_regression:
            put_eight(bag.labels, view(places, np.int32) + first, labels + first)
