"""Squared error, and Gini impurity, which is the squared error of the class indicators.

A split lowers a channel's squared error by L²/l + R²/r - T²/W. Over the common denominator, that is
(L·r - R·l)² / (l·r·W): the squared imbalance over l·r, times 1/W for the whole node.
"""

from typing import Any

from ...compile.kernel import inline
from ...simd import lanes
from ...simd.lanes import Lanes
from ..state import Node, Sums
from .criterion import Criterion, Sides, imbalance, n_scored_channels, sides_of


@inline
def _squared_loss(target: float, mean: float) -> float:
    return (target - mean) * (target - mean)


@inline
def _gini_loss(class_weight: float, weight: float) -> float:
    return (weight - class_weight) / weight


@inline
def _term(node: Node, left: Lanes, total: Any, sides: Sides) -> Lanes:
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

    A split inside a bucket moves some of its rows to the left. The imbalance is L·W - T·l, which is linear in what
    moves, so it is greatest when just the rows that raise it have moved, and least when just the others have. Let d be
    the farther of those two from zero, for each channel. The gain is the sum of imbalance² over l·r, so:

    1. It is at most Σd² over the least l·r. Since l·r is concave in l, that is at one of the bucket's two edges.
    2. Near either end of the node, l·r tends to 0 and that says nothing. But imbalance / l is W times the distance of
       the left mean from the node's, which `node.reach` limits, and likewise on the right. One factor of each square
       can thus cancel the lighter side: the gain is at most Σd · reach · W over the least that the heavier side can
       weigh.
    """
    weights = sums + node.n_channels * stride
    weight_before = lanes.load(weights + -1)
    weight_after = lanes.load(weights)
    sum_of_squares = sum_of_distances = lanes.splat(node.real(0))
    for channel in range(n_scored_channels(node)):
        total = node.totals[channel]
        before = lanes.load(sums + (channel * stride - 1))
        after = lanes.load(sums + channel * stride)
        if node.is_regression:
            # The second channel holds the negative amounts alone. Targets are centred, so T is small, and the
            # weight that moves can shift the imbalance by only `drift`.
            negative = lanes.load(sums + stride) - lanes.load(sums + (stride - 1))
            drift = lanes.convert(weight_after - weight_before, node.real) * abs(node.real(total))
            highest = imbalance(node, after - negative, total, sides_of(node, weight_before)) + drift
            lowest = imbalance(node, before + negative, total, sides_of(node, weight_before)) - drift
        else:  # the class's own rows move, or those of all other classes
            highest = imbalance(node, after, total, sides_of(node, weight_before + (after - before)))
            lowest = imbalance(node, before, total, sides_of(node, weight_after - (after - before)))
        distance = lanes.maximum(highest, 0 - lowest)
        sum_of_squares += distance * distance
        sum_of_distances += distance
    start = sides_of(node, weight_before)
    stop = sides_of(node, weight_after)
    in_the_middle = sum_of_squares / lanes.minimum(start.left * start.right, stop.left * stop.right)
    near_an_end = sum_of_distances * (node.reach * node.total_weight) / lanes.maximum(start.left, stop.right)
    return lanes.minimum(near_an_end, in_the_middle)


_FORMULAS: dict[str, Any] = {"term": _term, "gain": _gain, "gain_scale": _gain_scale, "bound": _bound}
GINI = Criterion("gini", is_regression=False, loss=_gini_loss, mirrors_two_classes=True, **_FORMULAS)
SQUARED_ERROR = Criterion(
    "squared_error", is_regression=True, loss=_squared_loss, impurity_power=2, may_shift_targets=True, **_FORMULAS
)
