"""Any node's sums, one number at a time: what the steps that are not vectorised share.

Each row has one *entry* for each output: a channel, and the amount that it adds there.
"""

import math

import numpy as np

from ...compile.kernel import inline
from ...compile.structs import Float64s
from ...simd import lanes
from ...simd.pointers import view
from ..state import Grower, Node, Sums


@inline
def sum_at(node: Node, sums: Sums, index: int) -> float:
    return np.float64(view(sums, np.int32)[index]) if node.narrow else view(sums, np.float64)[index]


@inline
def left_weight(grower: Grower) -> float:
    """The weight that the best split sends left."""
    node, best, weights = grower.node, grower.best, lanes.splat(0.0)
    for i in range(0, node.size, lanes.WIDTH):
        if node.narrow:
            own = lanes.convert(lanes.load(view(node.sample.weight, np.int32) + i), np.float64)
        else:
            own = lanes.load(view(node.sample.weight, np.float64) + i)
        weights += lanes.where((lanes.load(best.keys + i) <= best.key) & (lanes.positions() < node.size - i), own, 0)
    return lanes.total(weights)


@inline
def is_large_enough(grower: Grower, rows: int, weight: float) -> bool:
    """Whether both sides keep to the leaf limits, given one of them."""
    node, least = grower.node, grower.limits.min_leaf_rows
    return least <= rows <= node.size - least and node.min_weight <= weight <= node.total_weight - node.min_weight


@inline
def split_gain(grower: Grower, left: Float64s, totals: Float64s, weight: float) -> float:
    """The formulas of scores.py for one split. Swapping the sides changes no bit."""
    node, gain = grower.node, 0.0
    whole, other = node.total_weight, node.total_weight - weight
    if grower.limits.squared:
        for channel in range(node.n_channels):
            imbalance = left[channel] * other - (totals[channel] - left[channel]) * weight
            gain += imbalance * imbalance
        return gain / (weight * other * whole)
    for channel in range(node.n_channels):
        share = totals[channel] / whole
        gain += surprise(left[channel], share * weight) + surprise(totals[channel] - left[channel], share * other)
    return gain if gain > 0 else 0.0


@inline
def may_reach(grower: Grower, left: Float64s, totals: Float64s, weight: float, gain: float) -> bool:
    """A test for `split_gain` that needs no logarithm: x·log(x / e) is at most x·(x - e) / e."""
    node, bound = grower.node, 0.0
    other = node.total_weight - weight
    for channel in range(node.n_channels):
        imbalance = left[channel] * other - (totals[channel] - left[channel]) * weight
        bound += imbalance * imbalance * (1 if grower.limits.squared else node.total_weight / totals[channel])
    return not bound * (1 + 1e-9) < gain * (weight * other * node.total_weight)


@inline
def surprise(found: float, expected: float) -> float:
    return found * math.log(found / expected) if found > 0 else 0.0
