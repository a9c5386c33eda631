"""Missing values have the lowest rank. A candidate that has them is searched twice, with them last and first."""

from ...compile.kernel import inline
from ...forest.arrays import DEFAULT_RIGHT, NUMERIC
from ...simd import lanes
from ...simd.numbers import int64
from ..state import BETWEEN_ROWS, Batch

MISSING_LEFT = NUMERIC | BETWEEN_ROWS


@inline
def try_missing_on_both_sides(batch: Batch, slot: int, size: int) -> None:
    """NaN sorts last in this slot and first in a new one. NaN alone ties in the two, and the earlier slot wins."""
    twin, high = batch.size, batch.high[slot]
    keys = batch.keys + slot * batch.stride
    twin_keys = batch.keys + twin * batch.stride
    lowest_present = lanes.splat(high)
    for i in range(0, size, lanes.WIDTH):
        chunk = lanes.load(keys + i)
        lowest_present = lanes.minimum(lowest_present, lanes.where(chunk == 0, high, chunk))
    low = int64(lanes.smallest(lowest_present))
    for i in range(0, size, lanes.WIDTH):
        chunk = lanes.load(keys + i)
        lanes.store(keys + i, lanes.where(chunk == 0, high + 1, chunk))
        lanes.store(twin_keys + i, lanes.where(chunk == 0, low - 1, chunk))
    batch.low[slot], batch.high[slot] = low, high + 1
    batch.low[twin], batch.high[twin] = low - 1, high
    batch.kind[slot] = MISSING_LEFT | DEFAULT_RIGHT
    batch.kind[twin] = MISSING_LEFT
    batch.feature[twin] = batch.feature[slot]
    batch.size = twin + (low < high)  # with one value present, the twin has no split of its own
