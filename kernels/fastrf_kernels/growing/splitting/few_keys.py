"""Search a whole node's keys that take very few values, by summing 16 rows at a time left of each."""

import numpy as np

from ...compile.kernel import Stage, inline, step
from ...simd import lanes
from ...simd.lanes import WIDTH, Lanes
from ...simd.numbers import count_bits
from ..criteria.criterion import (
    allowed_gain,
    gains_of_one_channel,
    has_one_amount,
    leaves_enough_rows,
    obeying_rules,
    sides_of,
    trends_of_slot,
)
from ..state import NO_GAIN, Batch, Best, Node, Sums
from .best_by_lane import offer
from .trials import amounts_of_channel

FEW_KEYS_SPAN = 3  # beyond which a histogram is faster


class FewKeys(Stage):
    node: Node
    batch: Batch
    best: Best


@step
def search_few_keys(stage: FewKeys, slot: int) -> None:
    node, batch, sample = stage.node, stage.batch, stage.node.sample
    left_weight = _left_sums(stage, slot, sample.weight, 0, node.size)
    if has_one_amount(node):
        left_amount = _left_sums(stage, slot, sample.amount, 0, node.size)
        gains = gains_of_one_channel(node, left_weight, left_amount)
        if node.has_rules:
            gains = obeying_rules(node, gains, left_weight, left_amount, trends_of_slot(node, slot))
    else:
        sides, terms = sides_of(node, left_weight), lanes.splat(node.real(0))
        for channel in range(node.n_channels):
            amounts, start, stop = amounts_of_channel(node, sample, channel)
            terms += node.term(node, _left_sums(stage, slot, amounts, start, stop), node.totals[channel], sides)
        gains = allowed_gain(node, terms, sides)
    if node.min_leaf_rows > 1:
        left_rows = _left_rows(batch, slot, node.size)
        gains = lanes.where(leaves_enough_rows(node, left_rows, left_rows), gains, NO_GAIN)
    offer(stage.best, gains, slot, lanes.positions() + batch.low[slot])


@inline
def _left_sums(stage: FewKeys, slot: int, values: Sums, start: int, stop: int) -> Lanes:
    """Over the rows from start to stop. Lane i has the sum up to the lowest key plus i, and unused lanes have 0."""
    batch = stage.batch
    keys, low = batch.keys + slot * batch.stride, batch.low[slot]
    by_key = lanes.splat(stage.sum(0))
    for key in range(low, batch.high[slot]):
        sums = lanes.splat(stage.sum(0))
        for i in range(start, stop, WIDTH):
            goes_left = (lanes.load(keys + i) <= key) & lanes.first(stop - i)
            sums += lanes.where(goes_left, lanes.load(values + i), 0)
        by_key = lanes.where(lanes.positions() == key - low, lanes.total(sums), by_key)
    return by_key


@inline
def _left_rows(batch: Batch, slot: int, size: int) -> Lanes:
    keys, low = batch.keys + slot * batch.stride, batch.low[slot]
    by_key = lanes.splat(np.int32(0))
    for key in range(low, batch.high[slot]):
        count = 0
        for i in range(0, size, WIDTH):
            count += count_bits(lanes.bits((lanes.load(keys + i) <= key) & lanes.first(size - i)))
        by_key = lanes.where(lanes.positions() == key - low, count, by_key)
    return by_key
