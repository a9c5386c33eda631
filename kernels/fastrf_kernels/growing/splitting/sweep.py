"""Search by sorting the rows and moving them across one at a time: slower than buckets, but open to any rule."""

import numpy as np

from ...compile.kernel import call, inline, step, subroutine
from ...compile.structs import Int32s
from ...data.sorting import Sorter, sort
from ...simd import lanes
from ...simd.lanes import WIDTH
from ...simd.pointers import is_set, lesser, on_stack, view, zero_bytes
from ..candidates.missing import MISSING_LEFT
from ..criteria.scalar import is_large_enough, may_reach, split_gain
from ..state import Grower

_COUNTED_MAX = 96
_BOUND_SLACK = 1e-12  # a mean that lies on its bound may have been rounded across it


@step
def search_sorted(grower: Grower) -> None:
    batch, sorter, size = grower.batch, grower.scratch.sorter, grower.node.size
    for slot in range(batch.size):
        _sort_rows(sorter, batch.keys + slot * batch.stride, size)
        barred = batch.low[slot] if batch.kind[slot] == MISSING_LEFT else -1  # NaN alone belongs to the other slot
        gain, at = sweep_rows(grower, batch.feature[slot], 0, size - 1, barred)
        if gain > grower.best.gain:
            grower.best.gain, grower.best.slot, grower.best.key = gain, slot, sorter.keys[at]


@inline
def _sort_rows(sorter: Sorter, keys: Int32s, size: int) -> None:
    sorted_keys, places = sorter.keys, sorter.items
    if size > _COUNTED_MAX:
        for i in range(size):
            sorted_keys[i], places[i] = keys[i], i
        sort(sorter, size, 2)
        return
    ranks = on_stack(WIDTH, np.int32)
    for first in range(0, size, WIDTH):  # count the rows that come before each, with no branch on the data
        own, before = lanes.load(keys + first), lanes.splat(np.int32(0))
        for i in range(size):
            bar = own + lanes.convert(lanes.positions() > i - first, np.int32)
            before = lanes.where(bar > keys[i], before + 1, before)
        lanes.store(ranks, before)
        for i in range(lesser(WIDTH, size - first)):
            sorted_keys[ranks[i]], places[ranks[i]] = keys[first + i], first + i


@subroutine
def sweep_rows(grower: Grower, feature: int, first: int, stop: int, barred_key: int) -> tuple[float, int]:
    """Move the sorter's rows across from `first` towards `stop`. Gives the best gain so far, and its last row."""
    node, sweep, limits, size = grower.node, grower.sweep, grower.limits, grower.node.size
    keys, places, channels = grower.scratch.sorter.keys, grower.scratch.sorter.items, node.sample.channel
    weights, amounts = view(node.sample.weight, np.float64), view(node.sample.amount, np.float64)
    left, totals, n_outputs = sweep.left, view(node.totals, np.float64), grower.targets.n_outputs
    if limits.absolute:
        call(grower.recipe.absolute_gains, grower)
    zero_bytes(left, 8 * node.n_channels)
    direction, best_gain, best_at, best_middle, weight = 1 if stop > first else -1, grower.best.gain, first, 0.0, 0.0
    for count in range(abs(stop - first)):
        at = first + count * direction
        weight += weights[places[at]]
        for output in range(n_outputs):
            left[channels[output * size + places[at]]] += amounts[output * size + places[at]]
        if keys[at] == keys[at + direction] or keys[at] == barred_key or not is_large_enough(grower, count + 1, weight):
            continue
        if not (limits.absolute or may_reach(grower, left, totals, weight, best_gain)):
            continue
        gain = sweep.sides[3 * at] if limits.absolute else split_gain(grower, left, totals, weight)
        if gain > best_gain and _has_positive_means(grower):
            trend = limits.monotonic[feature] * direction if is_set(limits.monotonic) else 0
            middle = _middle_if_in_order(grower, weight, at, trend) if trend else 0.0
            if middle == middle:
                best_gain, best_at, best_middle = gain, at, middle
    if best_gain > grower.best.gain and is_set(limits.monotonic):
        sweep.middle[node.index] = best_middle
    return best_gain, best_at


@inline
def _has_positive_means(grower: Grower) -> bool:
    """Only Poisson's deviance needs them."""
    if not (grower.limits.squared or grower.limits.absolute or is_set(grower.targets.labels)):
        for output in range(grower.node.n_channels):
            if not 0 < grower.sweep.left[output] < view(grower.node.totals, np.float64)[output]:
                return False
    return True


@inline
def _middle_if_in_order(grower: Grower, weight: float, at: int, trend: int) -> float:
    """The point between the two sides' values; NaN if they go against the trend or leave the node's bounds."""
    node, sweep, last = grower.node, grower.sweep, grower.node.n_channels - 1
    near = sweep.left[last] / weight
    far = (view(node.totals, np.float64)[last] - sweep.left[last]) / (node.total_weight - weight)
    if grower.limits.absolute:
        near, far = sweep.sides[3 * at + 1], sweep.sides[3 * at + 2]
    lower = (sweep.lower[node.index] - sweep.centre) / sweep.per_amount - _BOUND_SLACK
    upper = (sweep.upper[node.index] - sweep.centre) / sweep.per_amount + _BOUND_SLACK
    in_order = (far - near) * trend >= 0 and lower <= near <= upper and lower <= far <= upper
    return sweep.centre + sweep.per_amount * (near + far) / 2 if in_order else np.nan
