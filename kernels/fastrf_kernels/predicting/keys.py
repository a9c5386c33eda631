"""Turn a chunk of X into the keys that packed nodes test: float32 bits, or levels."""

import numpy as np

from ..compile.kernel import inline, step
from ..data.matrix import read_down_column
from ..forest.thresholds import float32_not_above
from ..simd import lanes
from ..simd.lanes import Lanes
from ..simd.numbers import lesser
from ..simd.pointers import is_set, on_stack
from .hot import is_equal
from .job import BLOCK, Job
from .packing import MISSING_KEY, UNSEEN_KEY

_MINUS_INFINITY = int(np.float32(-np.inf).view(np.int32))
_BLOCK_ROOM = BLOCK + lanes.WIDTH


@step
def fill_keys(job: Job, first: int, size: int) -> None:
    """With NaN about, each feature is written twice, with NaN lowest and highest. A node's NaN bit picks one."""
    second_copy = 1 << job.forest.feature_bits
    job.block_keys = job.forest.n_features * BLOCK
    job.key_mask = second_copy - 1
    job.inexact = 0
    start = 0
    while start < size:
        missing = _fill_block(job, first + start, lesser(BLOCK, size - start), start // BLOCK * job.block_keys)
        start += BLOCK
        if missing and job.key_mask < second_copy:
            job.block_keys = job.block_keys + second_copy * BLOCK
            job.key_mask = 2 * second_copy - 1
            start = 0


@inline
def _fill_block(job: Job, first: int, size: int, offset: int) -> int:
    column = on_stack(_BLOCK_ROOM, np.float64)
    n_levels = job.packed.n_levels
    second_copy = 1 << job.forest.feature_bits
    lanes.store(column + size, 0)
    missing, twice = lanes.first(0), job.key_mask >= second_copy
    for feature in range(job.forest.n_features):
        read_down_column(job.matrix, first, feature, size, column)
        keys = job.keys + (offset + feature * BLOCK)
        feature_levels = n_levels[feature] if is_set(n_levels) else 0
        for i in range(0, size, lanes.WIDTH):
            if feature_levels:
                lowest = key = _level_keys(lanes.load(column + i), feature_levels)
                absent = key == MISSING_KEY
            else:
                key = _number_keys(job, lanes.load(column + i))
                absent = ~is_equal(key, key)
                lowest = lanes.where(absent, _MINUS_INFINITY, key)
            missing |= absent
            lanes.store(keys + i, lowest)
            if twice:
                lanes.store(keys + (second_copy * BLOCK + i), key)
    return lanes.bits(missing)


@inline
def _number_keys(job: Job, values: Lanes) -> Lanes:
    nearest = lanes.convert(values, np.float32)
    if job.matrix.fits_float32 or job.packed.rounds_keys:
        return lanes.reinterpret(nearest, np.int32)
    job.inexact |= lanes.bits(lanes.convert(nearest, np.float64) != values)
    return float32_not_above(values)


@inline
def _level_keys(values: Lanes, n_levels: int) -> Lanes:
    code = values - lanes.rounded((values - (UNSEEN_KEY - 1) / 2) * (1 / UNSEEN_KEY)) * UNSEEN_KEY
    code = lanes.where((values >= 0) & (values < n_levels), code, UNSEEN_KEY)
    return lanes.where(values == values, lanes.convert(code, np.int32), MISSING_KEY)
