"""Extremely randomised trees: one random cut for each candidate, uniform between its least and greatest value."""

import numpy as np

from ...compile.kernel import call, inline, step
from ...compile.structs import Float64s, Int32s
from ...forest.arrays import CATEGORY, DEFAULT_RIGHT, MISSING_LEVEL, NUMERIC, SCORED
from ...predicting.routing import in_subset
from ...sampling.random import random_bits, random_fraction
from ...simd import lanes
from ...simd.lookups import look_up
from ..state import DEFAULT_UNSEEN, Grower
from ..tree import placed
from .level_scores import is_scored, row_scores_of
from .ranks import draw_feature, pad_keys


@step
def propose_cuts(grower: Grower, wanted: int) -> None:
    node, batch, column = grower.node, grower.batch, grower.values.column
    batch.size = 0
    while batch.size < wanted and grower.n_drawn < grower.pool_size:
        slot, seed = batch.size, random_bits(node.seed, -2 - grower.n_drawn)
        feature, keys = draw_feature(grower), batch.keys + slot * batch.stride
        has_scores = is_scored(grower, feature)
        if has_scores:
            look_up(row_scores_of(grower, feature), node.rows, column, node.size)
        else:
            call(grower.values.gather, grower.matrix, node.rows, node.size, feature, column)
        if grower.limits.n_levels[feature] and not has_scores:
            batch.kind[slot] = _cut_levels(column, node.size, seed, keys)
        else:
            kind, batch.cut[slot] = _cut_values(grower, feature, seed, keys)
            batch.kind[slot] = SCORED if kind and has_scores else kind
        batch.feature[slot], batch.low[slot], batch.high[slot] = feature, 0, 1
        batch.size += batch.kind[slot] != 0


@inline
def random_cut(seed: int, low: float, high: float) -> float:
    fraction = random_fraction(seed, 0)
    cut = low * (1 - fraction) + high * fraction
    return cut if low <= cut < high else low


@inline
def _cut_values(grower: Grower, feature: int, seed: int, keys: Int32s) -> tuple[int, float]:
    """Write 1 for the rows that go right. Gives the split's kind, which is 0 for a constant column, and the cut."""
    column, size = grower.values.column, grower.node.size
    lanes.store(column + size, column[0])
    lows, highs, missing = lanes.splat(np.inf), lanes.splat(-np.inf), 0
    for i in range(0, size, lanes.WIDTH):
        chunk = lanes.load(column + i)
        lows, highs = lanes.minimum(lows, chunk), lanes.maximum(highs, chunk)
        missing |= lanes.bits(chunk == chunk) ^ 0xFFFF
    low, high = lanes.smallest(lows), lanes.largest(highs)
    if low > high or (low == high and not missing):
        return 0, 0.0
    if low == high:
        cut, missing_right = np.inf, 1
    else:
        if not high - low < np.inf:
            low, high = _finite_range(column, size, low, high)
        cut, missing_right = placed(grower, feature, random_cut(seed, low, high), low, high), random_bits(seed, 1) & 1
    for i in range(0, size, lanes.WIDTH):
        chunk = lanes.load(column + i)
        lanes.store(keys + i, lanes.where(chunk == chunk, lanes.convert(chunk > cut, np.int32), missing_right))
    return NUMERIC | (missing_right * DEFAULT_RIGHT if missing else DEFAULT_UNSEEN), cut


@inline
def _finite_range(column: Float64s, size: int, low: float, high: float) -> tuple[float, float]:
    least, most = np.inf, -np.inf
    for i in range(size):
        if abs(column[i]) < np.inf:
            least, most = column[i] if column[i] < least else least, column[i] if column[i] > most else most
    return (least, most) if least < most else (low, high)


@inline
def _cut_levels(column: Float64s, size: int, seed: int, keys: Int32s) -> int:
    varied = False
    for i in range(size):
        column[i] = column[i] if column[i] == column[i] else MISSING_LEVEL
        varied |= column[i] != column[0]
    n_right = 0
    while varied and n_right in (0, size):
        n_right, seed = 0, random_bits(seed, 0)
        for i in range(size):
            keys[i] = in_subset(seed, column[i])
            n_right += keys[i]
    pad_keys(keys, size)
    return CATEGORY * varied
