"""Counter-based random numbers (SplitMix64): draw i of a seed needs no state, so any thread can repeat it."""

import numpy as np

from ..compile.kernel import inline
from ..simd import lanes
from ..simd.lanes import Lanes
from ..simd.numbers import high_product, int64

_GOLDEN, _FIRST, _SECOND = np.uint64(0x9E3779B97F4A7C15), np.uint64(0xBF58476D1CE4E5B9), np.uint64(0x94D049BB133111EB)
_30, _27, _31 = np.uint64(30), np.uint64(27), np.uint64(31)


@inline
def random_bits(seed: int, index: int) -> int:
    word = np.uint64(seed) + np.uint64(index + 1) * _GOLDEN
    word = (word ^ (word >> _30)) * _FIRST
    word = (word ^ (word >> _27)) * _SECOND
    return int64(word ^ (word >> _31))


@inline
def random_below(seed: int, index: int, stop: int) -> int:
    return high_product(random_bits(seed, index), stop)


@inline
def random_fraction(seed: int, index: int) -> float:
    """Uniform on [0, 1)."""
    return random_below(seed, index, 1 << 53) / (1 << 53)


@inline
def random_lanes(seed: int, index: int) -> Lanes:
    """31 bits in each lane, by the finaliser of MurmurHash3. Few processors multiply vectors of int64."""
    word = lanes.positions() * 0x61C88647 + random_bits(seed, index)
    word = (word ^ ((word >> 16) & 0xFFFF)) * 0x85EBCA6B
    word = (word ^ ((word >> 13) & 0x7FFFF)) * 0xC2B2AE35
    return (word ^ ((word >> 16) & 0xFFFF)) & 0x7FFFFFFF
