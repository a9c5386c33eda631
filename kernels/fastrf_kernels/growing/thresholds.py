"""Where a threshold goes between two values.

Many readers cast X to float32 first: scikit-learn does, and so does our own prediction in blocks. A threshold is
therefore the largest float64 that rounds to some float32, so that no value can cross it by being rounded.
"""

import numpy as np

from ..compile.kernel import inline
from ..data.sorting import float_key, key_float
from ..sampling.random import random_fraction
from ..simd.numbers import bits_as, greater, int64, lesser, pick

_FLOAT32_MAX = float(np.finfo(np.float32).max)
_BEYOND_FLOAT32 = 2.0**128  # where the float32 after the largest would be
_MAGNITUDE_BITS = 2**31 - 1


@inline
def midpoint(low: float, high: float) -> float:
    """A threshold with low <= threshold < high, even where halving rounds up or the values are infinite."""
    middle = low / 2 + high / 2
    return middle if low <= middle < high else low


@inline
def random_cut(seed: int, low: float, high: float) -> float:
    """Uniform from low to below high."""
    fraction = random_fraction(seed, 0)
    cut = low * (1 - fraction) + high * fraction
    return cut if low <= cut < high else low


@inline
def safe_for_float32(threshold: float, low: float, high: float) -> float:
    """A threshold close by, and still from low to below high, that rounding cannot cross; or else the same one."""
    within_range = lesser(greater(threshold, -_FLOAT32_MAX), _FLOAT32_MAX)
    below = lesser(_float32_key(within_range), _float32_key(high) - 1)
    edge = (_key_float32(below) + lesser(_key_float32(below + 1), _BEYOND_FLOAT32)) / 2
    edge = key_float(float_key(edge) - (below & 1))  # a tie rounds to the even one of the two
    return pick((low <= edge) & (edge < high), edge, threshold)


@inline
def is_safe_for_float32(threshold: float) -> bool:
    return (np.float32(key_float(float_key(threshold) + 1)) != np.float32(threshold)) & (threshold > -np.inf)


@inline
def _float32_key(value: float) -> int:
    """Counts the float32 values from zero to the nearest one."""
    word = int64(bits_as(np.float32(value), np.int32))
    return pick(word < 0, -(word & _MAGNITUDE_BITS), word)


@inline
def _key_float32(key: int) -> float:
    magnitude = np.float64(bits_as(np.int32(abs(key)), np.float32))
    return pick(key < 0, -magnitude, magnitude)
