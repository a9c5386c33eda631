"""Order the levels of a categorical column within a node, so that a threshold on the order is a subset.

With one target or two classes, the order of the means holds the best subset. Otherwise every subset of a few levels
is tried, and more levels are ordered along the first principal component of their means (Coppersmith et al., 1999).
"""

import numpy as np

from ...compile.kernel import inline, step, subroutine
from ...compile.structs import Int32s
from ...data.sorting import float_key, sort
from ...sampling.random import random_fraction
from ...simd import lanes
from ...simd.lookups import add_at, look_up
from ...simd.pointers import int64, is_set, lowest_bit, on_stack, view, zero_bytes
from ..criteria.scalar import is_large_enough, split_gain, sum_at
from ..splitting.histogram import COPIES
from ..state import NO_GAIN, Grower
from .ranks import pad_keys

EXHAUSTIVE_MAX = 8
_POWER_ITERATIONS = 5


@step
def order_levels(grower: Grower, slot: int) -> None:
    node, batch, levels = grower.node, grower.batch, grower.levels
    keys = batch.keys + slot * batch.stride
    n_levels = _tally(grower, slot, keys)
    if n_levels == 2:
        return
    if grower.targets.n_outputs == 1 and node.n_channels <= 2:
        highest = _order_by_score(grower, n_levels)
    elif n_levels <= EXHAUSTIVE_MAX and not grower.limits.absolute:
        highest = _try_every_subset(grower, keys, n_levels)
    else:
        _score_along_first_component(grower, keys, n_levels)
        highest = _order_by_score(grower, n_levels)
    if highest:  # otherwise nothing tells the levels apart, and any order serves
        look_up(levels.key, keys, keys, node.size)
        pad_keys(keys, node.size)
        batch.low[slot], batch.high[slot] = 0, highest


@inline
def _tally(grower: Grower, slot: int, keys: Int32s) -> int:
    """List the levels that are present, and give each its weight, and its amount as a score."""
    node, levels, n_present = grower.node, grower.levels, 0
    present, weights, scores, both = levels.present, levels.weight, levels.score, levels.both
    if node.narrow:
        return _tally_narrow(grower, slot)
    for i in range(node.size):
        level = keys[i]
        if both[level] == 0:
            present[n_present], n_present, both[level], weights[level], scores[level] = level, n_present + 1, 1, 0, 0
        weights[level] += view(node.sample.weight, np.float64)[i]
        scores[level] += view(node.sample.amount, np.float64)[i]
    for place in range(n_present):
        both[present[place]] = 0
    return n_present


@inline
def _tally_narrow(grower: Grower, slot: int) -> int:
    """One integer addition does for both sums. Levels are listed apart from it, or each would wait for the last."""
    batch, size, levels = grower.batch, grower.node.size, grower.levels
    keys, low, high = batch.keys + slot * batch.stride, int64(batch.low[slot]), int64(batch.high[slot])
    # Rows take turns among copies of a level, as they do among those of a bucket.
    n_copies = COPIES if high - low < size >> 3 else 1
    places, addends = grower.scratch.spare, view(grower.scratch.targets, np.int64)
    weights, amounts = view(grower.node.sample.weight, np.int32), view(grower.node.sample.amount, np.int32)
    for i in range(0, size, lanes.WIDTH):
        first, second = lanes.interleaved(lanes.load(weights + i), lanes.load(amounts + i))
        lanes.store(view(addends + i, np.int32), first)
        lanes.store(view(addends + i, np.int32) + lanes.WIDTH, second)
        lanes.store(places + i, lanes.load(keys + i) * n_copies + (lanes.positions() & n_copies - 1))
    add_at(levels.both, places, addends, size)
    count, is_dense = 0, high - low < 2 * size
    for i in range(high - low + 1 if is_dense else size):
        level, total = low + i if is_dense else int64(keys[i]), 0
        for copy in range(level * n_copies, (level + 1) * n_copies):
            total, levels.both[copy] = total + levels.both[copy], 0
        if total:
            levels.weight[level], levels.score[level] = np.int32(total), total >> 32
            levels.present[count], count = level, count + 1
    return count


@subroutine
def _order_by_score(grower: Grower, n_levels: int) -> int:
    """Levels with equal means share a key. Gives the highest key."""
    levels, sorter = grower.levels, grower.scratch.sorter
    for place in range(n_levels):
        level = levels.present[place]
        sorter.keys[place], sorter.items[place] = float_key(levels.score[level] / levels.weight[level]), level
    sort(sorter, n_levels, 14)
    key = 0
    for i in range(n_levels):
        key += i > 0 and sorter.keys[i] != sorter.keys[i - 1]
        levels.key[sorter.items[i]] = key
    return key


@inline
def _entry(grower: Grower, index: int) -> tuple[int, float]:
    node = grower.node
    amounts = (
        node.sample.weight if is_set(grower.targets.labels) and grower.targets.n_outputs == 1 else node.sample.amount
    )
    return node.sample.channel[index], sum_at(node, amounts, index)


@inline
def _try_every_subset(grower: Grower, keys: Int32s, n_levels: int) -> int:
    node, levels, n_channels = grower.node, grower.levels, grower.node.n_channels
    # Lines of the table: the levels from the lowest, so that ties do not depend on the rows' order; totals; left.
    line_of, rows, weights = levels.key, on_stack(EXHAUSTIVE_MAX, np.int64), on_stack(EXHAUSTIVE_MAX, np.float64)
    for place in range(n_levels):
        level, line = levels.present[place], 0
        for other in range(n_levels):
            line += levels.present[other] < level
        line_of[level], rows[line], weights[line] = line, 0, levels.weight[level]
    table = levels.table
    totals, left = table + n_levels * n_channels, table + (n_levels + 1) * n_channels
    zero_bytes(table, 8 * (n_levels + 2) * n_channels)
    for i in range(node.size):
        rows[line_of[keys[i]]] += 1
        for output in range(grower.targets.n_outputs):
            channel, amount = _entry(grower, output * node.size + i)
            table[line_of[keys[i]] * n_channels + channel] += amount
            totals[channel] += amount
    best_gain, best_subset, subset, n_rows, weight = NO_GAIN, 0, 0, 0, 0.0
    for count in range(1, 1 << n_levels - 1):  # a Gray code moves one level at a time
        line = lowest_bit(count)
        subset ^= 1 << line
        sign = 2 * (subset >> line & 1) - 1
        n_rows, weight = n_rows + sign * rows[line], weight + sign * weights[line]
        for channel in range(n_channels):
            left[channel] += sign * table[line * n_channels + channel]
        gain = split_gain(grower, left, totals, weight) if is_large_enough(grower, n_rows, weight) else NO_GAIN
        if gain > best_gain:
            best_gain, best_subset = gain, subset
    for place in range(n_levels):
        levels.key[levels.present[place]] = best_subset >> line_of[levels.present[place]] & 1
    return int(best_subset != 0)


@inline
def _score_along_first_component(grower: Grower, keys: Int32s, n_levels: int) -> None:
    """Power iteration by passes over the rows, so that no table of levels by classes is needed."""
    node, levels, direction = grower.node, grower.levels, grower.levels.direction
    for channel in range(node.n_channels):
        direction[channel] = random_fraction(node.seed, -2 - channel) - 0.5
    for _ in range(_POWER_ITERATIONS):
        for place in range(n_levels):
            levels.score[levels.present[place]] = 0
        mean = 0.0
        for output in range(grower.targets.n_outputs):
            for i in range(node.size):
                channel, amount = _entry(grower, output * node.size + i)
                levels.score[keys[i]] += amount * direction[channel]
                mean += amount * direction[channel]
        zero_bytes(direction, 8 * node.n_channels)
        for output in range(grower.targets.n_outputs):
            for i in range(node.size):
                channel, amount = _entry(grower, output * node.size + i)
                deviation = levels.score[keys[i]] / levels.weight[keys[i]] - mean / node.total_weight
                direction[channel] += amount / node.total_weight * deviation
