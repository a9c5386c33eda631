"""The 16 small nodes that are being split.

Each node has a lane, and vector i holds row i of them all. So sums, sorts and searches run down the vectors: nothing
crosses lanes, and no branch depends on one node. A shorter node is padded with its first row, at no weight.

            lane 0   lane 1   lane 2
    rows[0]   a        p        x
    rows[1]   b        q        y
    rows[2]   c       (p)       z

The nodes try the same features in the same order, each until it has met enough that vary in it. No node is below
another of the 16, so the draws along any path from the root are independent, as they are for nodes split one by one.
"""

import numpy as np

from ...compile.kernel import inline
from ...compile.structs import Float32Lanes, Float64Lanes, Int32Lanes, Int32s, Int32Vectors, Struct, empty_vectors
from ...simd import lanes
from ...simd.lane_sort import BLOCK
from ...simd.lanes import Lanes
from ..criteria.criterion import allowed_gain, leaves_enough_rows, obeying_rules, sides_of
from ..places import Place
from ..state import NO_GAIN, SMALL_ROWS_MAX
from ..summaries.targets import new_target_columns
from ..workspace import Workspace

ROOM = SMALL_ROWS_MAX + BLOCK


class SmallNodes(Struct):
    """A criterion's formulas read it as they read a Node. Flags are 0 or 1."""

    # Set when they are opened.
    index: Int32Lanes
    parent: Int32Lanes
    start: Int32Lanes
    size: Int32Lanes
    depth: Int32Lanes
    total_weight: Int32Lanes
    min_weight: Float32Lanes
    n_rows: int  # of the largest
    rows: Int32Vectors
    weights: Int32Vectors
    labels: Int32Vectors
    # Set by their summary.
    is_impure: Int32Lanes
    impurity: Float64Lanes
    mean: Float64Lanes
    origin: Float64Lanes
    per_amount: Float64Lanes
    amount_offset: Float64Lanes
    reach: Float64Lanes
    gain_unit: Float64Lanes
    n_channels: int  # of the node that has most
    totals: Int32Vectors  # by channel
    amounts: Int32Vectors  # for targets: channels by rows
    channels: Int32Vectors  # for classes: each row's, which is its class's place among those present
    # Set under monotonic constraints.
    least_mean: Float32Lanes
    greatest_mean: Float32Lanes
    trends: Int32s  # by feature, for the first channel's amount
    # The candidate.
    feature: int
    is_searched: Int32Lanes
    kind: Int32Lanes
    low: Int32Lanes  # the least and the greatest of its keys
    high: Int32Lanes
    keys: Int32Vectors
    # The best split so far.
    n_wanted: Int32Lanes  # the candidates that each node has yet to search
    best_gain: Float32Lanes
    best_feature: Int32Lanes
    best_kind: Int32Lanes
    best_key: Int32Lanes  # the highest that goes left
    best_keys: Int32Vectors
    # Set once it is chosen.
    n_left: Int32Lanes
    left_weight: Int32Lanes
    key_above: Int32Lanes  # the lowest that goes right
    row_below: Int32Lanes  # rows with the keys on both sides of the cut
    row_above: Int32Lanes
    # The same for the whole tree.
    serial: int  # counts the times that nodes were opened
    min_leaf_rows: int


def new_small_nodes(workspace: Workspace) -> SmallNodes:
    nodes = SmallNodes(
        **{name: empty_vectors(ROOM) for name in ("rows", "weights", "keys", "best_keys")},
        totals=empty_vectors(min(workspace.targets.n_values, ROOM)),
        min_leaf_rows=workspace.node.min_leaf_rows,
    )
    if workspace.criterion.is_regression:
        nodes.amounts = empty_vectors(workspace.shared(new_target_columns).count * ROOM)
    else:
        nodes.set(labels=empty_vectors(ROOM), channels=empty_vectors(ROOM))
    return nodes


@inline
def place_in(nodes: SmallNodes, lane: int) -> Place:
    index, parent, start = lanes.at(nodes.index, lane), lanes.at(nodes.parent, lane), lanes.at(nodes.start, lane)
    return Place(index, parent, start, lanes.at(nodes.size, lane), lanes.at(nodes.depth, lane))


@inline
def amounts_of_row(nodes: SmallNodes, channel: int, i: int) -> Lanes:
    if nodes.is_regression:
        return nodes.amounts[channel * nodes.n_rows + i]
    return lanes.where(nodes.channels[i] == channel, nodes.weights[i], 0)


@inline
def gains_of_cuts(nodes: SmallNodes, weight: Lanes, n_rows: Lanes, amount: Lanes, other_terms: Lanes) -> Lanes:
    """From what goes left. `amount` is the first channel's, and `other_terms` is the sum over any later ones."""
    sides = sides_of(nodes, weight)
    terms = nodes.term(nodes, amount, nodes.totals[0], sides)
    if nodes.has_several_channels:
        terms += other_terms
    gains = allowed_gain(nodes, terms, sides)
    if nodes.has_rules:
        trends = lanes.splat(np.int32(nodes.trends[nodes.feature] if nodes.is_monotonic else 0))
        gains = obeying_rules(nodes, gains, weight, amount, trends)
    if nodes.min_leaf_rows > 1:
        gains = lanes.where(leaves_enough_rows(nodes, n_rows, n_rows), gains, NO_GAIN)
    return gains


@inline
def offer(nodes: SmallNodes, gains: Lanes, key: Lanes) -> None:
    """Keep the candidate where it beats the earlier ones. Keys up to `key` go left."""
    is_better = (gains > nodes.best_gain) & (nodes.is_searched != 0)
    nodes.best_gain = lanes.where(is_better, gains, nodes.best_gain)
    nodes.best_feature = lanes.where(is_better, nodes.feature, nodes.best_feature)
    nodes.best_kind = lanes.where(is_better, nodes.kind, nodes.best_kind)
    nodes.best_key = lanes.where(is_better, key, nodes.best_key)
    keys, best_keys = nodes.keys, nodes.best_keys
    for i in range(nodes.n_rows):
        best_keys[i] = lanes.where(is_better, keys[i], best_keys[i])
