"""Entropy. A split lowers it by the sum, over classes and sides, of L·log(L / expected L), where l·T/W is expected."""

import math
from typing import Any

import numpy as np

from ...compile.kernel import inline
from ...compile.structs import Float64s
from ...simd import lanes
from ...simd.lanes import Lanes
from ..state import Node, Sums
from .criterion import Criterion, Sides, imbalance, sides_of

_LN2 = float(np.log(2))
_ROUNDING_MARGIN = 1 + 1e-9


@inline
def _loss(class_weight: float, weight: float) -> float:
    return math.log2(weight / class_weight)


@inline
def divergence(node: Node, left: Lanes, total: Any, sides: Sides) -> Lanes:
    """One channel's term."""
    weighted_log = lanes.by_shape(left, _times_log_ratio_of_vectors, _times_log_ratio_of_numbers)
    share = lanes.by_shape(left, _share_as_vector, _share_as_number)(node, total)
    excess = imbalance(node, left, total, sides) * (1 / node.total_weight)
    on_left = weighted_log(node, lanes.convert(left, node.real), sides.left * share, excess)
    return on_left + weighted_log(node, lanes.convert(total - left, node.real), sides.right * share, 0 - excess)


@inline
def _share_as_vector(node: Node, total: Any) -> Lanes:
    return lanes.splat(node.real(total)) * (1 / node.total_weight)


@inline
def _share_as_number(node: Node, total: float) -> float:
    return total / node.total_weight


@inline
def times_log_ratio(found: float, expected: float) -> float:
    return found * math.log(found / expected) if found > 0 else 0.0


@inline
def _times_log_ratio_of_numbers(node: Node, found: float, expected: float, excess: float) -> float:
    return times_log_ratio(found, expected)


@inline
def _times_log_ratio_of_vectors(node: Node, found: Lanes, expected: Lanes, excess: Lanes) -> Lanes:
    """Processors have no logarithm of a vector. `excess` is found - expected, which is known better than either.

    The floats' exponents give the nearest power of two to the ratio. What remains is (1 + z) / (1 - z) with |z| <= 1/5,
    whose logarithm is the series 2·(z + z³/3 + ...).
    """
    expected_bits = lanes.reinterpret(expected, node.word)
    half_an_octave = 1 << (node.mantissa_bits - 1)
    octaves = (lanes.reinterpret(found, node.word) - expected_bits + half_an_octave) >> node.mantissa_bits
    near = lanes.reinterpret(expected_bits + (octaves << node.mantissa_bits), node.real)
    z = lanes.where(octaves == 0, excess, found - near) / (found + near)
    square = z * z
    series = z * (2 + square * (2 / 3 + square * (2 / 5 + square * (2 / 7 + square * (2 / 9 + square * (2 / 11))))))
    return lanes.where(found > 0, found * (series + lanes.convert(octaves, node.real) * _LN2), 0)


@inline
def divergence_may_reach(node: Node, left: Float64s, totals: Float64s, sides: Sides, gain: float) -> bool:
    """x·log(x / e) is at most x·(x - e) / e, and those add up to the chi-square statistic, which needs no logarithm."""
    ceiling = 0.0
    for channel in range(node.n_channels):
        difference = imbalance(node, left[channel], totals[channel], sides)
        ceiling += difference * difference / totals[channel]
    return not ceiling * _ROUNDING_MARGIN < gain * sides.left * sides.right


@inline
def _bits_per_nat(total_weight: float) -> float:
    return 1 / math.log(2)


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
            peak = lanes.maximum(peak, divergence(node, before + of_class, node.totals[channel], sides))
        bound += peak
    return bound


ENTROPY = Criterion(
    "entropy",
    is_regression=False,
    loss=_loss,
    term=divergence,
    gain_scale=_bits_per_nat,
    bound=_bound,
    may_reach=divergence_may_reach,
)
