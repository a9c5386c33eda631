"""Order the levels of a categorical column within a node, so that a threshold on the order is a subset.

With one target or two classes, the order of the means holds the best subset. Otherwise every subset of a few levels
is tried, and more levels are ordered along the first principal component of their means (Coppersmith et al., 1999).
"""

import numpy as np

from ...compile.kernel import Stage, inline, step, subroutine
from ...compile.structs import Float64s, Int32s, Int64s
from ...data.sorting import UNEVEN_KEYS, Sorter, float_key, new_sorter, sort
from ...sampling import streams
from ...sampling.random import random_fraction
from ...simd import lanes
from ...simd.lanes import WIDTH
from ...simd.lookups import add_at, look_up
from ...simd.numbers import bit_at, int64, lowest_bit
from ...simd.pointers import on_stack, view, zero_bytes
from ..criteria.criterion import gain_of_one_split, is_large_enough, sides_of
from ..splitting.histogram import COPIES
from ..state import NO_GAIN, Batch, Node
from ..workspace import Workspace
from .pool import pad_keys

EXHAUSTIVE_MAX = 8
_POWER_ITERATIONS = 5


class _Orderer(Stage):
    node: Node
    batch: Batch
    can_try_subsets: int  # whether the gain is a function of sums
    present: Int32s  # the node's levels
    tally: Int64s  # these four are by level; this one is 0 between uses
    weight: Float64s
    score: Float64s
    key: Int32s
    places: Int32s  # these two are by row: where it adds to the tally, and what
    addends: Int64s
    direction: Float64s  # by channel
    table: Float64s  # few levels by channels
    sorter: Sorter


def new_level_orderer(workspace: Workspace) -> Stage:
    n_levels = int(workspace.inputs.levels.max()) + 1
    n_channels = workspace.targets.n_values
    return _Orderer(
        run=_order_levels.given(workspace.criterion),
        node=workspace.node,
        batch=workspace.batch,
        can_try_subsets=workspace.criterion.own_stages is None,
        present=np.empty(n_levels + 1, np.int32),
        tally=np.zeros(COPIES * n_levels, np.int64),
        weight=np.empty(n_levels),
        score=np.empty(n_levels),
        key=np.empty(n_levels, np.int32),
        places=np.empty(workspace.room, np.int32),
        addends=np.empty(workspace.room, np.int64),
        direction=np.empty(n_channels),
        table=np.empty((EXHAUSTIVE_MAX + 2) * n_channels),
        sorter=new_sorter(n_levels),
    )


@step
def _order_levels(orderer: _Orderer, slot: int) -> None:
    node, batch = orderer.node, orderer.batch
    keys = batch.keys + slot * batch.stride
    n_levels = _tally_narrow(orderer, slot) if node.is_narrow else _tally_wide(orderer, keys)
    if n_levels == 2:
        return
    if _n_entries(node) == 1 and node.n_channels <= 2:
        highest = _order_by_score(orderer, n_levels)
    elif n_levels <= EXHAUSTIVE_MAX and orderer.can_try_subsets:
        highest = _try_every_subset(orderer, keys, n_levels)
    else:
        _score_along_first_component(orderer, keys, n_levels)
        highest = _order_by_score(orderer, n_levels)
    if highest:  # otherwise nothing tells the levels apart, and any order serves
        look_up(orderer.key, keys, keys, node.size)
        pad_keys(keys, node.size)
        batch.low[slot], batch.high[slot] = 0, highest


@inline
def _tally_wide(orderer: _Orderer, keys: Int32s) -> int:
    """List the levels that are present, and give each its weight, and its amount as a score."""
    sample = orderer.node.sample
    is_listed = orderer.tally
    n_present = 0
    for i in range(orderer.node.size):
        level = keys[i]
        if not is_listed[level]:
            is_listed[level] = 1
            orderer.present[n_present] = level
            orderer.weight[level] = orderer.score[level] = 0
            n_present += 1
        orderer.weight[level] += sample.weight[i]
        orderer.score[level] += sample.amount[i]
    for place in range(n_present):
        is_listed[orderer.present[place]] = 0
    return n_present


@inline
def _tally_narrow(orderer: _Orderer, slot: int) -> int:
    """The same. A weight and an amount share one int64, so one addition does for both."""
    batch = orderer.batch
    sample = orderer.node.sample
    size = orderer.node.size
    keys = batch.keys + slot * batch.stride
    low = int64(batch.low[slot])
    high = int64(batch.high[slot])
    n_copies = COPIES if high - low < size // 8 else 1  # rows take turns among them, as among those of a bucket
    weights = view(sample.weight, np.int32)
    amounts = view(sample.amount, np.int32)
    for i in range(0, size, WIDTH):
        first, second = lanes.interleaved(lanes.load(weights + i), lanes.load(amounts + i))
        lanes.store(view(orderer.addends + i, np.int32), first)
        lanes.store(view(orderer.addends + i, np.int32) + WIDTH, second)
        lanes.store(orderer.places + i, lanes.load(keys + i) * n_copies + (lanes.positions() & (n_copies - 1)))
    add_at(orderer.tally, orderer.places, orderer.addends, size)
    # Levels are listed afterwards, or each addition would wait for the last.
    n_present, is_dense = 0, high - low < 2 * size
    for i in range(high - low + 1 if is_dense else size):
        level, both = low + i if is_dense else int64(keys[i]), 0
        for copy in range(level * n_copies, (level + 1) * n_copies):
            both += orderer.tally[copy]
            orderer.tally[copy] = 0
        if both:
            orderer.weight[level] = np.int32(both)
            orderer.score[level] = both >> 32
            orderer.present[n_present] = level
            n_present += 1
    return n_present


@subroutine
def _order_by_score(orderer: _Orderer, n_levels: int) -> int:
    """Levels with equal means share a key. Gives the highest key."""
    sorter = orderer.sorter
    for place in range(n_levels):
        level = orderer.present[place]
        sorter.keys[place] = float_key(orderer.score[level] / orderer.weight[level])
        sorter.items[place] = level
    sort(sorter, n_levels, UNEVEN_KEYS)
    key = 0
    for i in range(n_levels):
        key += i > 0 and sorter.keys[i] != sorter.keys[i - 1]
        orderer.key[sorter.items[i]] = key
    return key


@inline
def _n_entries(node: Node) -> int:
    """The channels that each row adds to."""
    return node.n_channels if node.is_regression else node.n_outputs


@inline
def _channel_of(node: Node, output: int, place: int) -> int:
    return output if node.is_regression else int64(node.sample.channel[output * node.sample.stride + place])


@inline
def _amount_of(node: Node, entry: int) -> float:
    """What a row's entry for one output adds to its channel."""
    amounts = node.sample.weight if node.n_outputs == 1 and not node.is_regression else node.sample.amount
    return np.float64(view(amounts, np.int32)[entry]) if node.is_narrow else amounts[entry]


@inline
def _try_every_subset(orderer: _Orderer, keys: Int32s, n_levels: int) -> int:
    node, line_of = orderer.node, orderer.key
    level_rows = on_stack(EXHAUSTIVE_MAX, np.int64)
    level_weights = on_stack(EXHAUSTIVE_MAX, np.float64)
    _fill_table(orderer, keys, n_levels, level_rows, level_weights)
    totals = orderer.table + n_levels * node.n_channels
    left = totals + node.n_channels
    best_gain, best_subset = NO_GAIN, 0
    subset, n_rows, weight = 0, 0, 0.0
    for count in range(1, 1 << (n_levels - 1)):  # a Gray code moves one level at a time
        line = lowest_bit(count)
        subset ^= 1 << line
        sign = 2 * bit_at(subset, line) - 1
        n_rows += sign * level_rows[line]
        weight += sign * level_weights[line]
        for channel in range(node.n_channels):
            left[channel] += sign * orderer.table[line * node.n_channels + channel]
        if is_large_enough(node, n_rows, weight):
            gain = gain_of_one_split(node, left, totals, sides_of(node, weight))
            if gain > best_gain:
                best_gain, best_subset = gain, subset
    for place in range(n_levels):
        orderer.key[orderer.present[place]] = bit_at(best_subset, line_of[orderer.present[place]])
    return int64(best_subset != 0)


@inline
def _fill_table(orderer: _Orderer, keys: Int32s, n_levels: int, level_rows: Int64s, level_weights: Float64s) -> None:
    """Its lines are the levels from the lowest (so that the rows' order breaks no tie), the totals, and zeros."""
    node, line_of, table = orderer.node, orderer.key, orderer.table
    for place in range(n_levels):
        level, line = orderer.present[place], 0
        for other in range(n_levels):
            line += orderer.present[other] < level
        line_of[level] = line
        level_rows[line], level_weights[line] = 0, orderer.weight[level]
    zero_bytes(table, 8 * (n_levels + 2) * node.n_channels)
    for i in range(node.size):
        level_rows[line_of[keys[i]]] += 1
        for output in range(_n_entries(node)):
            channel = _channel_of(node, output, i)
            amount = _amount_of(node, output * node.sample.stride + i)
            table[line_of[keys[i]] * node.n_channels + channel] += amount
            table[n_levels * node.n_channels + channel] += amount


@inline
def _score_along_first_component(orderer: _Orderer, keys: Int32s, n_levels: int) -> None:
    """Power iteration by passes over the rows, so that no table of levels by classes is needed."""
    node = orderer.node
    direction = orderer.direction
    for channel in range(node.n_channels):
        direction[channel] = random_fraction(node.seed, streams.DETAILS - channel) - 0.5
    for _ in range(_POWER_ITERATIONS):
        for place in range(n_levels):
            orderer.score[orderer.present[place]] = 0
        total = 0.0
        for output in range(_n_entries(node)):
            for i in range(node.size):
                entry = output * node.sample.stride + i
                projected = _amount_of(node, entry) * direction[_channel_of(node, output, i)]
                orderer.score[keys[i]] += projected
                total += projected
        zero_bytes(direction, 8 * node.n_channels)
        for output in range(_n_entries(node)):
            for i in range(node.size):
                entry = output * node.sample.stride + i
                deviation = orderer.score[keys[i]] / orderer.weight[keys[i]] - total / node.total_weight
                direction[_channel_of(node, output, i)] += _amount_of(node, entry) / node.total_weight * deviation
