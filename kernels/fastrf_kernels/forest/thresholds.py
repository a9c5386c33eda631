"""Where a threshold goes between two values.

Many readers cast X to float32 first: scikit-learn does, and so does our own prediction in blocks. A threshold is
therefore the largest float64 that rounds to some float32, so that no value can cross it by being rounded.
"""

from typing import Any

import numpy as np

from ..compile.kernel import inline, subroutine
from ..sampling.random import random_fraction
from ..simd import lanes
from ..simd.lanes import Lanes
from ..simd.numbers import INT32_MAX, INT32_MIN

_FLOAT32_MAX = float(np.finfo(np.float32).max)
_BEYOND_FLOAT32 = 2.0**128  # where the float32 after the largest would be


@inline
def points_between(low: Lanes, high: Lanes, fraction: Lanes) -> Lanes:
    """Thresholds with low <= threshold < high, even where the sum rounds up or the values are infinite."""
    point = low * (1 - fraction) + high * fraction
    return lanes.where((low <= point) & (point < high), point, low)


@inline
def midpoint(low: float, high: float) -> float:
    return lanes.at(points_between(lanes.splat(low), lanes.splat(high), 0.5), 0)


@inline
def random_cut(seed: int, low: float, high: float) -> float:
    """Uniform from low to below high."""
    return lanes.at(points_between(lanes.splat(low), lanes.splat(high), random_fraction(seed, 0)), 0)


@inline
def safe_thresholds(threshold: Lanes, low: Lanes, high: Lanes) -> Lanes:
    """Thresholds close by, and still from low to below high, that rounding cannot cross; or else the same ones."""
    within_range = lanes.minimum(lanes.maximum(threshold, -_FLOAT32_MAX), _FLOAT32_MAX)
    below = lanes.minimum(_float32_key(within_range), _float32_key(high) - 1)
    edge = (_key_float32(below) + lanes.minimum(_key_float32(below + 1), _BEYOND_FLOAT32)) * 0.5
    step_down = lanes.convert(lanes.where(below < 0, below & 1, 0 - (below & 1)), np.int64)  # a tie rounds to even
    edge = lanes.reinterpret(lanes.reinterpret(edge, np.int64) + step_down, np.float64)
    return lanes.where((low <= edge) & (edge < high), edge, threshold)


@subroutine
def safe_for_float32(threshold: float, low: float, high: float) -> float:
    return lanes.at(safe_thresholds(lanes.splat(threshold), lanes.splat(low), lanes.splat(high)), 0)


@inline
def are_safe_for_float32(threshold: Lanes) -> Lanes:
    word = lanes.reinterpret(threshold + 0.0, np.int64)
    above = lanes.reinterpret(lanes.where(word < 0, word - 1, word + 1), np.float64)
    return ~(lanes.convert(above, np.float32) == lanes.convert(threshold, np.float32)) & (threshold > -np.inf)


@inline
def float32_not_above(values: Lanes) -> Lanes:
    """The bits of the greatest such."""
    nearest = lanes.convert(values, np.float32)
    word = lanes.reinterpret(nearest, np.int32)
    return lanes.where(lanes.convert(nearest, np.float64) > values, word - ((word >> 31) | 1), word)


@inline
def _float32_key(value: Lanes) -> Lanes:
    """Counts the float32 values from zero to the nearest one."""
    word = lanes.reinterpret(lanes.convert(value, np.float32), np.int32)
    return lanes.where(word < 0, 0 - (word & INT32_MAX), word)


@inline
def _key_float32(key: Lanes) -> Lanes:
    return lanes.convert(lanes.reinterpret(lanes.where(key < 0, (0 - key) | INT32_MIN, key), np.float32), np.float64)


@inline
def as_cells(stage: Any, thresholds: Lanes) -> Lanes:
    """In the type of the stage's cells, and with the same cells on each side."""
    if stage.element_bytes == 4:
        return lanes.convert(lanes.reinterpret(float32_not_above(thresholds), np.float32), stage.cell)
    return lanes.convert(thresholds, stage.cell)
