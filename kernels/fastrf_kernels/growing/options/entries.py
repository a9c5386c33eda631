"""Any node's sums, one number at a time: what the steps that are not vectorised share.

Each row has one *entry* for each output: a channel, and the amount that it adds there.
"""

import math

import numpy as np

from ...runtime.compiler import inline
from ...runtime.machine import view
from ...runtime.structs import Float64s
from ..state import Grower, Node, Sums


@inline
def sum_at(node: Node, sums: Sums, index: int) -> float:
    return np.float64(view(sums, np.int32)[index]) if node.narrow else view(sums, np.float64)[index]


@inline
def left_weight(grower: Grower) -> float:
    """The weight that the best split sends left."""
    node, best, weight = grower.node, grower.best, 0.0
    for i in range(node.size):
        weight += sum_at(node, node.sample.weight, i) * (best.keys[i] <= best.key)
    return weight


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
def surprise(found: float, expected: float) -> float:
    return found * math.log(found / expected) if found > 0 else 0.0
