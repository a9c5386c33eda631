"""Squared error, and Gini impurity, which is the squared error of the class indicators.

A split lowers a channel's squared error by L²/l + R²/r - T²/W. Over the common denominator, that is
(L·r - R·l)² / (l·r·W): the squared imbalance over l·r, times 1/W for the whole node.
"""

from typing import Any

from ...compile.kernel import inline
from ...simd import lanes
from ...simd.lanes import Lanes
from ..state import Node, Sums
from .criterion import AnyNodes, Criterion, Sides, imbalance, imbalance_range, n_scored_channels, sides_of, weight_line


@inline
def _squared_loss(target: float, mean: float) -> float:
    return (target - mean) * (target - mean)


@inline
def _gini_loss(class_weight: float, weight: float) -> float:
    return (weight - class_weight) / weight


@inline
def _term(node: AnyNodes, left: Lanes, total: Any, sides: Sides) -> Lanes:
    difference = imbalance(node, left, total, sides)
    return difference * difference


@inline
def _gain(terms: Lanes, sides: Sides) -> Lanes:
    return terms / (sides.left * sides.right)


@inline
def _gain_scale(total_weight: float) -> float:
    return 1 / total_weight


@inline
def _bound(node: Node, sums: Sums, stride: int) -> Lanes:
    """No split inside a bucket gains more than this. Exactness rests on it: other buckets are never looked into.

    Let d be the farthest from zero that a channel's imbalance can be in the bucket. The gain is the sum of imbalance²
    over l·r, so:

    1. It is at most Σd² over the least l·r. Since l·r is concave in l, that is at one of the bucket's two edges.
    2. Near either end of the node, l·r tends to 0 and that says nothing. But imbalance / l is W times the distance of
       the left mean from the node's, which `node.reach` limits, and likewise on the right. One factor of each square
       can thus cancel the lighter side: the gain is at most Σd · reach · W over the least that the heavier side can
       weigh.
    """
    weights = sums + weight_line(node) * stride
    sum_of_squares = sum_of_distances = lanes.splat(node.real(0))
    for channel in range(n_scored_channels(node)):
        lowest, highest = imbalance_range(node, sums, stride, channel)
        distance = lanes.maximum(highest, 0 - lowest)
        sum_of_squares += distance * distance
        sum_of_distances += distance
    start = sides_of(node, lanes.load(weights + -1))
    stop = sides_of(node, lanes.load(weights))
    in_the_middle = sum_of_squares / lanes.minimum(start.left * start.right, stop.left * stop.right)
    near_an_end = sum_of_distances * (node.reach * node.total_weight) / lanes.maximum(start.left, stop.right)
    return lanes.minimum(near_an_end, in_the_middle)


_FORMULAS: dict[str, Any] = {"term": _term, "gain": _gain, "gain_scale": _gain_scale, "bound": _bound}
GINI = Criterion(
    "gini", is_regression=False, loss=_gini_loss, mirrors_two_classes=True, gain_is_loss_saved=True, **_FORMULAS
)
SQUARED_ERROR = Criterion(
    "squared_error",
    is_regression=True,
    loss=_squared_loss,
    impurity_power=2,
    may_shift_targets=True,
    impurity_is_variance=True,
    gain_is_loss_saved=True,
    **_FORMULAS,
)
