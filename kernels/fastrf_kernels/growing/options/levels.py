"""Order the levels of a categorical column within a node, so that a threshold on the order is a subset.

With one target or two classes, the order of the means holds the best subset. Otherwise every subset of a few levels
is tried, and more levels are ordered along the first principal component of their means (Coppersmith et al., 1999).
"""

import numpy as np

from ...matrix import cell
from ...model import CATEGORY, DEFAULT_RIGHT, MISSING_LEVEL, NUMERIC
from ...runtime.compiler import inline, step, subroutine
from ...runtime.machine import is_set, lowest_bit, on_stack, zero_bytes
from ...runtime.random import random_fraction
from ...runtime.structs import Int32s
from ...sorting import float_key, sort
from ..candidates import pad_keys
from ..grower import claim_table
from ..state import BETWEEN_ROWS, NO_GAIN, Grower
from .entries import is_large_enough, left_weight, split_gain, sum_at

EXHAUSTIVE_MAX = 8
_POWER_ITERATIONS = 5


@step
def order_levels(grower: Grower, slot: int) -> None:
    node, batch, levels, places = grower.node, grower.batch, grower.levels, grower.scratch.spare
    keys = batch.keys + slot * batch.stride
    n_levels = _tally(grower, keys, places)
    if n_levels == 2:
        return
    if grower.targets.n_outputs == 1 and node.n_channels <= 2:
        highest = _order_by_score(grower, n_levels)
    elif n_levels <= EXHAUSTIVE_MAX and not grower.limits.absolute:
        highest = _try_every_subset(grower, places, n_levels)
    else:
        _score_along_first_component(grower, places, n_levels)
        highest = _order_by_score(grower, n_levels)
    if highest:  # otherwise nothing tells the levels apart, and any order serves
        for i in range(node.size):
            keys[i] = levels.key[places[i]]
        pad_keys(keys, node.size)
        batch.low[slot], batch.high[slot] = 0, highest


@inline
def _tally(grower: Grower, keys: Int32s, places: Int32s) -> int:
    """Give each row its level's place, and each level its weight and its amount as a score."""
    node, levels, n_levels = grower.node, grower.levels, 0
    place_of, weights, scores = levels.place_of, levels.weight, levels.score
    for i in range(node.size):
        place = place_of[keys[i]]
        if place < 0:
            place, n_levels = np.int32(n_levels), n_levels + 1
            place_of[keys[i]], levels.level[place], weights[place], scores[place] = place, keys[i], 0, 0
        places[i] = place
        weights[place] += sum_at(node, node.sample.weight, i)
        scores[place] += sum_at(node, node.sample.amount, i)
    for place in range(n_levels):
        place_of[levels.level[place]] = -1
    return n_levels


@subroutine
def _order_by_score(grower: Grower, n_levels: int) -> int:
    """Levels with equal means share a key. Gives the highest key."""
    levels, sorter = grower.levels, grower.scratch.sorter
    for place in range(n_levels):
        sorter.keys[place], sorter.items[place] = float_key(levels.score[place] / levels.weight[place]), place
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
def _try_every_subset(grower: Grower, places: Int32s, n_levels: int) -> int:
    node, levels, n_channels = grower.node, grower.levels, grower.node.n_channels
    # Lines of the table: the levels from the lowest, so that ties do not depend on the rows' order; totals; left.
    line_of, rows, weights = levels.key, on_stack(EXHAUSTIVE_MAX, np.int64), on_stack(EXHAUSTIVE_MAX, np.float64)
    for place in range(n_levels):
        line_of[place] = 0
        for other in range(n_levels):
            line_of[place] += levels.level[other] < levels.level[place]
        rows[line_of[place]], weights[line_of[place]] = 0, levels.weight[place]
    table = levels.table
    totals, left = table + n_levels * n_channels, table + (n_levels + 1) * n_channels
    zero_bytes(table, 8 * (n_levels + 2) * n_channels)
    for i in range(node.size):
        rows[line_of[places[i]]] += 1
        for output in range(grower.targets.n_outputs):
            channel, amount = _entry(grower, output * node.size + i)
            table[line_of[places[i]] * n_channels + channel] += amount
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
        levels.key[place] = best_subset >> line_of[place] & 1
    return int(best_subset != 0)


@inline
def _score_along_first_component(grower: Grower, places: Int32s, n_levels: int) -> None:
    """Power iteration by passes over the rows, so that no table of levels by classes is needed."""
    node, levels, direction = grower.node, grower.levels, grower.levels.direction
    for channel in range(node.n_channels):
        direction[channel] = random_fraction(node.seed, -2 - channel) - 0.5
    for _ in range(_POWER_ITERATIONS):
        zero_bytes(levels.score, 8 * n_levels)
        mean = 0.0
        for output in range(grower.targets.n_outputs):
            for i in range(node.size):
                channel, amount = _entry(grower, output * node.size + i)
                levels.score[places[i]] += amount * direction[channel]
                mean += amount * direction[channel]
        zero_bytes(direction, 8 * node.n_channels)
        for output in range(grower.targets.n_outputs):
            for i in range(node.size):
                channel, amount = _entry(grower, output * node.size + i)
                deviation = levels.score[places[i]] / levels.weight[places[i]] - mean / node.total_weight
                direction[channel] += amount / node.total_weight * deviation


@step
def describe_split(grower: Grower) -> None:
    """Record a cut's value, or a subset as the levels of its lighter side."""
    node, tree, best = grower.node, grower.tree, grower.best
    if best.kind & BETWEEN_ROWS:
        return
    if best.kind & CATEGORY == 0 and best.kind & NUMERIC:
        tree.threshold[node.index] = best.cut
        return
    sorter, listed, n_listed = grower.scratch.sorter, grower.levels.place_of + -MISSING_LEVEL, 0
    default_right = 2 * left_weight(grower) <= node.total_weight
    for i in range(node.size):
        if (best.keys[i] <= best.key) == default_right:
            value = cell(grower.matrix, node.rows[i], best.feature)
            level = np.int64(value) if value == value else MISSING_LEVEL
            sorter.keys[n_listed] = level
            n_listed += listed[level] < 0
            listed[level] = 0
    sort(sorter, n_listed, 2)
    tree.kind[node.index], tree.threshold[node.index] = CATEGORY | default_right * DEFAULT_RIGHT, grower.table_size
    entry = claim_table(grower, n_listed)
    for i in range(n_listed):
        entry[i], listed[sorter.keys[i]] = sorter.keys[i], -1
