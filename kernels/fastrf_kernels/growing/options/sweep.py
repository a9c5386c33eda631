"""Search by sorting the rows and moving them across one at a time: slower than buckets, but open to any rule."""

import numpy as np

from ...runtime.compiler import call, inline, step, subroutine
from ...runtime.machine import is_set, view, zero_bytes
from ...sorting import sort
from ..pairs import offer
from ..state import NO_GAIN, Grower
from .entries import is_large_enough, split_gain
from .rekey import MISSING_LEFT

_BOUND_SLACK = 1e-12  # a mean that lies on its bound may have been rounded across it


@step
def search_sorted(grower: Grower) -> None:
    batch, sorter, size = grower.batch, grower.scratch.sorter, grower.node.size
    for slot in range(batch.size):
        keys, sorted_keys, places = batch.keys + slot * batch.stride, sorter.keys, sorter.items
        for i in range(size):
            sorted_keys[i], places[i] = keys[i], i
        sort(sorter, size, 4)
        barred = batch.low[slot] if batch.kind[slot] == MISSING_LEFT else -1  # NaN alone belongs to the other slot
        gain, at = sweep_rows(grower, batch.feature[slot], 0, size - 1, barred)
        offer(grower.best, gain, slot, sorter.keys[at])


@subroutine
def sweep_rows(grower: Grower, feature: int, first: int, stop: int, barred_key: int) -> tuple[float, int]:
    """Move the sorter's rows across from `first` towards `stop`, either way. Gives the best gain and its last row."""
    node, sweep, limits, size = grower.node, grower.sweep, grower.limits, grower.node.size
    keys, places, channels = grower.scratch.sorter.keys, grower.scratch.sorter.items, node.sample.channel
    weights, amounts = view(node.sample.weight, np.float64), view(node.sample.amount, np.float64)
    left, totals, n_outputs = sweep.left, view(node.totals, np.float64), grower.targets.n_outputs
    if limits.absolute:
        call(grower.recipe.absolute_gains, grower)
    zero_bytes(left, 8 * node.n_channels)
    direction, best_gain, best_at, weight = 1 if stop > first else -1, NO_GAIN, first, 0.0
    for count in range(abs(stop - first)):
        at = first + count * direction
        weight += weights[places[at]]
        for output in range(n_outputs):
            left[channels[output * size + places[at]]] += amounts[output * size + places[at]]
        if keys[at] == keys[at + direction] or keys[at] == barred_key or not is_large_enough(grower, count + 1, weight):
            continue
        gain = sweep.sides[3 * at] if limits.absolute else split_gain(grower, left, totals, weight)
        if gain > best_gain and _is_allowed(grower, weight, at, feature, direction):
            best_gain, best_at = gain, at
    return best_gain, best_at


@inline
def _is_allowed(grower: Grower, weight: float, at: int, feature: int, direction: int) -> bool:
    node, sweep, limits = grower.node, grower.sweep, grower.limits
    totals, last = view(node.totals, np.float64), node.n_channels - 1
    if not (limits.squared or limits.absolute or is_set(grower.targets.labels)):
        for output in range(node.n_channels):  # a Poisson mean must be positive
            if not 0 < sweep.left[output] < totals[output]:
                return False
    if not is_set(limits.monotonic):
        return True
    near, far = sweep.left[last] / weight, (totals[last] - sweep.left[last]) / (node.total_weight - weight)
    if limits.absolute:
        near, far = sweep.sides[3 * at + 1], sweep.sides[3 * at + 2]
    lower = (sweep.lower[node.index] - sweep.centre) / sweep.per_amount - _BOUND_SLACK
    upper = (sweep.upper[node.index] - sweep.centre) / sweep.per_amount + _BOUND_SLACK
    return (far - near) * direction * limits.monotonic[feature] >= 0 and lower <= near <= upper and lower <= far <= upper
