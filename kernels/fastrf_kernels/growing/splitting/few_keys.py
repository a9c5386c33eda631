"""Search a whole node's keys that take very few values, by summing 16 rows at a time left of each."""

import numpy as np

from ...compile.kernel import inline, step
from ...simd import lanes
from ...simd.lanes import WIDTH, Lanes
from ...simd.pointers import count_bits, int64
from ..criteria.criterion import allowed_gain, gains_of_one_channel, leaves_enough_rows, sides_of
from ..state import NO_GAIN, Grower, Sums
from .best_by_lane import offer

SPAN_MAX = 3


@step
def search_few_keys(grower: Grower, slot: int) -> None:
    node, sample, whole = grower.node, grower.node.sample, (0, grower.node.size)
    weight = _left_sums(grower, slot, sample.weight, whole)
    if node.regression or node.n_channels == 2:
        gains = gains_of_one_channel(node, weight, _left_sums(grower, slot, sample.amount, whole))
    else:
        sides, terms, start = sides_of(node, weight), lanes.splat(node.real(0)), 0
        for channel in range(node.n_channels):
            stop = int64(sample.channel_stop[channel])
            left = _left_sums(grower, slot, sample.weight, (start, stop))
            terms, start = terms + node.term(node, left, node.totals[channel], sides), stop
        gains = allowed_gain(node, terms, sides)
    if grower.limits.min_leaf_rows > 1:
        rows = _left_rows(grower, slot)
        gains = lanes.where(leaves_enough_rows(grower, rows, rows), gains, NO_GAIN)
    offer(grower.best, gains, slot, lanes.positions() + grower.batch.low[slot])


@inline
def _left_sums(grower: Grower, slot: int, values: Sums, rows: tuple[int, int]) -> Lanes:
    """Lane i has the sum up to the lowest key plus i. Unused lanes have 0."""
    batch, sums = grower.batch, lanes.splat(grower.sum(0))
    keys, low = batch.keys + slot * batch.stride, batch.low[slot]
    for key in range(low, batch.high[slot]):
        own = lanes.splat(grower.sum(0))
        for i in range(rows[0], rows[1], WIDTH):
            left = (lanes.load(keys + i) <= key) & (lanes.positions() < rows[1] - i)
            own += lanes.where(left, lanes.load(values + i), 0)
        sums = lanes.where(lanes.positions() == key - low, lanes.total(own), sums)
    return sums


@inline
def _left_rows(grower: Grower, slot: int) -> Lanes:
    batch, size, rows = grower.batch, grower.node.size, lanes.splat(np.int32(0))
    keys, low = batch.keys + slot * batch.stride, batch.low[slot]
    for key in range(low, batch.high[slot]):
        count = 0
        for i in range(0, size, WIDTH):
            count += count_bits(lanes.bits((lanes.load(keys + i) <= key) & (lanes.positions() < size - i)))
        rows = lanes.where(lanes.positions() == key - low, count, rows)
    return rows
