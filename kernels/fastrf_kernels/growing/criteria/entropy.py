"""Entropy. A split lowers it by the deviances, over classes and sides, of each sum L from the expected l·T/W."""

import math
from typing import Any

from ...compile.kernel import inline
from ...simd import lanes
from ...simd.lanes import Lanes
from ..state import Node, Sums
from .criterion import AnyNodes, Criterion, Sides, imbalance, sides_of
from .deviance import LN2, deviance, deviance_may_reach


@inline
def _loss(class_weight: Lanes, weight: Lanes) -> Lanes:
    return lanes.by_shape(weight, _loss_of_vectors, _loss_of_numbers)(class_weight, weight)


@inline
def _loss_of_numbers(class_weight: float, weight: float) -> float:
    return math.log2(weight / class_weight)


@inline
def _loss_of_vectors(class_weight: Lanes, weight: Lanes) -> Lanes:
    others = weight - class_weight
    return (others - deviance(class_weight, weight, 0 - others)) / (class_weight * LN2)


@inline
def _term(node: AnyNodes, left: Lanes, total: Any, sides: Sides) -> Lanes:
    per_weight = 1 / lanes.convert(node.total_weight, node.real)
    share = lanes.convert(total, node.real) * per_weight
    excess = imbalance(node, left, total, sides) * per_weight
    on_left = deviance(lanes.convert(left, node.real), sides.left * share, excess)
    return on_left + deviance(lanes.convert(total - left, node.real), sides.right * share, 0 - excess)


@inline
def _bits_per_nat(total_weight: float) -> float:
    return 1 / LN2


@inline
def _bound(node: Node, sums: Sums, stride: int) -> Lanes:
    """A split inside a bucket moves left some of a class's weight in it, and some of the other classes'.

    The class's term is convex in those two, so over their rectangle it peaks at one of the four corners.
    """
    weights = sums + node.n_channels * stride
    weight_before = lanes.load(weights + -1)
    bucket_weight = lanes.load(weights) - weight_before
    bound = lanes.splat(node.real(0))
    for channel in range(node.n_channels):
        before = lanes.load(sums + (channel * stride - 1))
        class_weight = lanes.load(sums + channel * stride) - before
        peak = lanes.splat(node.real(0))
        for corner in range(4):
            of_class = class_weight * (corner & 1)
            of_others = (bucket_weight - class_weight) * (corner >> 1)
            sides = sides_of(node, weight_before + of_class + of_others)
            peak = lanes.maximum(peak, _term(node, before + of_class, node.totals[channel], sides))
        bound += peak
    return bound


ENTROPY = Criterion(
    "entropy",
    is_regression=False,
    loss=_loss,
    term=_term,
    gain_scale=_bits_per_nat,
    gain_is_loss_saved=True,
    bound=_bound,
    may_reach=deviance_may_reach,
)
