"""Rows' weights as whole numbers."""

import numpy as np

from ...compile.kernel import inline
from ...simd import lanes
from ...simd.lanes import Lanes
from ...simd.numbers import bits_as, greater, lesser
from ...simd.pointers import is_set, view
from ..state import Node

WIDE_SUM = float(2**51)  # float64 adds whole numbers exactly up to four times this
_EXPONENT_BITS = 0x7FF << 52
_ROUNDING_SLACK = 1 - 1e-12


@inline
def power_of_two_below(number: float) -> float:
    return bits_as(bits_as(number, np.int64) & _EXPONENT_BITS, np.float64)


@inline
def set_weight_and_impurity(node: Node, weight: float, impurity: float) -> None:
    node.weight = weight
    node.impurity = impurity
    if node.index == 0:
        node.root_weight = weight


@inline
def least_leaf_weight(node: Node, weight_scale: float) -> float:
    return greater(np.ceil(node.min_leaf_fraction * node.root_weight * weight_scale * _ROUNDING_SLACK), 1)


@inline
def set_min_weight(node: Node, weight_scale: float) -> None:
    node.min_weight = lesser(least_leaf_weight(node, weight_scale), node.total_weight)


@inline
def copies_at(node: Node, first: int) -> Lanes:
    return lanes.where(lanes.first(node.size - first), lanes.load(node.copies + first), 0)


@inline
def total_copies(node: Node) -> float:
    copies = copies_at(node, 0)
    for i in range(lanes.WIDTH, node.size, lanes.WIDTH):
        copies += copies_at(node, i)
    return np.float64(lanes.total(copies))


@inline
def gather_real_weights(node: Node) -> float:
    """Put the weight of one copy of each row in the sample, and give the node's total."""
    weights = view(node.sample.weight, np.float64)
    real_weight = node.bag.real_weight
    lanes.store(weights + node.size, 0)
    total = 0.0
    for i in range(node.size):
        weights[i] = real_weight[node.rows[i]] if is_set(real_weight) else 1
        total += weights[i] * node.copies[i]
    return total


@inline
def real_weights_at(node: Node, first: int) -> Lanes:
    """After `gather_real_weights`, if there are any."""
    if is_set(node.bag.real_weight):
        return lanes.load(view(node.sample.weight, np.float64) + first)
    return lanes.splat(1.0)


@inline
def whole_weights_at(node: Node, first: int, scale: float) -> Lanes:
    """No row is rounded away."""
    of_one_copy = lanes.maximum(lanes.rounded(real_weights_at(node, first) * scale), 1)
    return lanes.convert(copies_at(node, first), np.float64) * of_one_copy


@inline
def fill_whole_weights(node: Node, scale: float) -> float:
    """Put them in the sample as wide sums, and give their total."""
    total = lanes.splat(0.0)
    for i in range(0, node.size, lanes.WIDTH):
        weights = whole_weights_at(node, i, scale)
        lanes.store(view(node.sample.weight, np.float64) + i, weights)
        total += weights
    return lanes.total(total)
