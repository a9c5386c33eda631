"""Poisson deviance. A split lowers it by the deviance of each side's sum from its weight times the node's mean."""

from typing import Any

import numpy as np

from ...compile.kernel import inline
from ...simd import lanes
from ...simd.lanes import Lanes
from ..state import Node, Sums
from .criterion import AnyNodes, Criterion, Sides, imbalance, imbalance_range, sides_of, weight_line
from .deviance import deviance, deviance_may_reach, deviance_of_row


@inline
def _uncentred(node: AnyNodes, amount: Lanes, weight: Lanes) -> Lanes:
    """Exactly 0 for rows whose targets all are."""
    total = lanes.convert(amount, np.float64) + lanes.convert(weight, np.float64) * node.amount_offset
    return lanes.convert(total, node.real)


@inline
def _term(node: AnyNodes, left: Lanes, total: Any, sides: Sides) -> Lanes:
    per_weight = 1 / lanes.convert(node.total_weight, node.real)
    mean = _uncentred(node, total, node.total_weight) * per_weight
    excess = imbalance(node, left, total, sides) * per_weight
    on_left = deviance(_uncentred(node, left, sides.left), sides.left * mean, excess)
    return on_left + deviance(_uncentred(node, total - left, sides.right), sides.right * mean, 0 - excess)


@inline
def _has_positive_means(node: AnyNodes, left: Lanes, total: Any, sides: Sides) -> Lanes:
    return (_uncentred(node, left, sides.left) > 0) & (_uncentred(node, total - left, sides.right) > 0)


@inline
def _bound(node: Node, sums: Sums, stride: int) -> Lanes:
    """The left sum has some excess x over what is expected, and the right one -x.

    A side's deviance grows as x moves away from 0, so the gain peaks at an end of the range of x in the bucket. For a
    given x it falls as the side gains weight, so each side is taken at its lightest.
    """
    weights = sums + weight_line(node) * stride
    lightest_left = sides_of(node, lanes.load(weights + -1)).left
    lightest_right = sides_of(node, lanes.load(weights)).right
    lowest, highest = imbalance_range(node, sums, stride, 0)
    peak = lanes.splat(node.real(0))
    for end in range(2):
        excess = (highest if end else lowest) * (1 / node.total_weight)
        on_left = _greatest_deviance(node, excess, lightest_left)
        peak = lanes.maximum(peak, on_left + _greatest_deviance(node, 0 - excess, lightest_right))
    return peak


@inline
def _greatest_deviance(node: Node, excess: Lanes, least_weight: Lanes) -> Lanes:
    """It takes some weight to make up an excess, since no row is beyond `reach`; and no sum is negative."""
    mean = node.totals[0] / node.total_weight + node.amount_offset
    expected = lanes.maximum(lanes.maximum(least_weight, excess * (1 / node.reach)) * mean, 0 - excess)
    return deviance(expected + excess, expected, excess)


def _check_targets(y: np.ndarray) -> None:
    if y.min() < 0 or not y.any(axis=0).all():
        raise ValueError("Poisson regression needs y that is not negative, with a positive sum")


POISSON = Criterion(
    "poisson",
    is_regression=True,
    loss=deviance_of_row,
    term=_term,
    impurity_power=1,
    admits=_has_positive_means,
    may_reach=deviance_may_reach,
    bound=_bound,
    check_targets=_check_targets,
)
