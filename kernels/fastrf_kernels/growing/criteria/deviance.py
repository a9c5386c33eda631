"""The deviance of a found sum from an expected one, f·log(f/e) - (f - e). Entropy and Poisson gains are sums of these.

It is never negative, so nothing cancels when they are added.
"""

import math

import numpy as np

from ...compile.kernel import inline
from ...compile.structs import Float64s
from ...simd import lanes
from ...simd.lanes import Lanes
from ..state import Node
from .criterion import Sides, imbalance

LN2 = float(np.log(2))
_ROUNDING_MARGIN = 1 + 1e-9
_SERIES_MAX = 0.05  # up to which the series is as exact as a logarithm


@inline
def deviance(found: Lanes, expected: Lanes, excess: Lanes) -> Lanes:
    """Of vectors or of numbers. `excess` is found - expected, which is known better than either."""
    return lanes.by_shape(found, _of_vectors, _of_numbers)(found, expected, excess)


@inline
def times_log_ratio(found: float, expected: float) -> float:
    return found * math.log(found / expected) if found > 0 else 0.0


@inline
def deviance_of_row(target: Lanes, mean: Lanes) -> Lanes:
    return deviance(target, mean, target - mean)


@inline
def _of_numbers(found: float, expected: float, excess: float) -> float:
    """Near a ratio of 1 the formula's two parts would cancel, so there it is the series of `_of_vectors`."""
    z = excess / (found + expected)
    if abs(z) < _SERIES_MAX:
        return z * excess + found * _series_tail(z)
    return times_log_ratio(found, expected) - excess


@inline
def _series_tail(z: Lanes) -> Lanes:
    square = z * z
    return z * square * (2 / 3 + square * (2 / 5 + square * (2 / 7 + square * (2 / 9 + square * (2 / 11)))))


@inline
def _of_vectors(found: Lanes, expected: Lanes, excess: Lanes) -> Lanes:
    """Processors have no logarithm of a vector.

    The floats' exponents give the nearest power of two to the ratio. What remains is (1 + z) / (1 - z) with |z| <= 1/5,
    whose logarithm is the series 2·(z + z³/3 + ...). With no power of two, 2·z·f - excess is just z·excess.
    """
    near, octaves = lanes.nearest_octave(found, expected)
    z = lanes.where(octaves == 0, excess, found - near) / (found + near)
    head = lanes.where(octaves == 0, z * excess, found * (2 * z + octaves * LN2) - excess)
    return lanes.where(found > 0, head + found * _series_tail(z), expected)


@inline
def deviance_may_reach(node: Node, left: Float64s, totals: Float64s, sides: Sides, gain: float) -> bool:
    """A deviance is at most (f - e)² / e, and those add up to the chi-square statistic, which needs no logarithm."""
    ceiling = 0.0
    for channel in range(node.n_channels):
        difference = imbalance(node, left[channel], totals[channel], sides)
        ceiling += difference * difference / totals[channel]
    return not ceiling * _ROUNDING_MARGIN < gain * sides.left * sides.right
