"""Adapt proposed ranks to missing values and to levels, so that the search for a threshold serves them too."""

from ...compile.kernel import call, inline, step
from ...forest.arrays import CATEGORY, DEFAULT_RIGHT, NUMERIC
from ...simd import lanes
from ...simd.pointers import int64
from ..state import BETWEEN_ROWS, Grower
from .level_scores import is_scored

MISSING_LEFT = NUMERIC | BETWEEN_ROWS


@step
def rekey(grower: Grower) -> int:
    """Gives the number of candidates that turn out to be constant."""
    batch, n_constant = grower.batch, 0
    for slot in range(batch.size):
        feature = batch.feature[slot]
        if is_scored(grower, feature):
            n_constant += call(grower.recipe.key_by_scores, grower, slot)
        elif grower.limits.n_levels[feature]:
            batch.kind[slot] = CATEGORY
            if batch.high[slot] - batch.low[slot] > 1:
                call(grower.recipe.order_levels, grower, slot)
        elif batch.low[slot] == 0 and grower.ranks.has_missing[feature]:
            _try_missing_on_both_sides(grower, slot)
    return n_constant


@inline
def _try_missing_on_both_sides(grower: Grower, slot: int) -> None:
    """NaN sorts last in this slot and first in a new one. NaN alone ties in the two, and the earlier slot wins."""
    batch, size = grower.batch, grower.node.size
    twin, high = batch.size, batch.high[slot]
    keys, twin_keys = batch.keys + slot * batch.stride, batch.keys + twin * batch.stride
    lowest = lanes.splat(high)
    for i in range(0, size, lanes.WIDTH):
        chunk = lanes.load(keys + i)
        lowest = lanes.minimum(lowest, lanes.where(chunk == 0, high, chunk))
    low = int64(lanes.smallest(lowest))
    for i in range(0, size, lanes.WIDTH):
        chunk = lanes.load(keys + i)
        lanes.store(keys + i, lanes.where(chunk == 0, high + 1, chunk))
        lanes.store(twin_keys + i, lanes.where(chunk == 0, low - 1, chunk))
    batch.low[slot], batch.high[slot], batch.kind[slot] = low, high + 1, MISSING_LEFT | DEFAULT_RIGHT
    batch.low[twin], batch.high[twin], batch.kind[twin] = low - 1, high, MISSING_LEFT
    batch.feature[twin], batch.size = batch.feature[slot], twin + (low < high)
