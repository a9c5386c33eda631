"""Score 16 splits at once by a pass over the rows, each of which goes left in some of the lanes."""

from typing import Any

import numpy as np

from ...compile.kernel import inline
from ...simd import lanes
from ...simd.lanes import Lanes
from ...simd.numbers import int64
from ..criteria.criterion import (
    allowed_gain,
    gains_of_one_channel,
    has_one_amount,
    leaves_enough_rows,
    obeying_rules,
    sides_of,
    weight_line,
)
from ..state import NO_GAIN, Node, Sample, Sums


@inline
def gains_of_trial(node: Node, sample: Sample, goes_left: Any, trial: Any) -> Lanes:
    """`goes_left(trial, i)` is the mask of row i, and `trial.trends` has each lane's monotonic constraint."""
    left_weight = lanes.splat(sample.base[weight_line(node)])
    if has_one_amount(node):
        left_amount = lanes.splat(sample.base[0])
        for i in range(sample.size):
            is_left = goes_left(trial, i)
            left_weight += lanes.where(is_left, lanes.splat(sample.weight[i]), 0)
            left_amount += lanes.where(is_left, lanes.splat(sample.amount[i]), 0)
        gains = gains_of_one_channel(node, left_weight, left_amount)
        if node.has_rules:
            gains = obeying_rules(node, gains, left_weight, left_amount, trial.trends)
    else:
        for i in range(sample.size):
            left_weight = lanes.where(goes_left(trial, i), left_weight + sample.weight[i], left_weight)
        gains = _gains_of_channels(node, sample, goes_left, trial, left_weight)
    if node.min_leaf_rows > 1:
        left_rows = lanes.splat(np.int32(sample.base[weight_line(node) + 1]))
        for i in range(sample.size):
            left_rows += lanes.convert(goes_left(trial, i), np.int32)
        gains = lanes.where(leaves_enough_rows(node, left_rows, left_rows), gains, NO_GAIN)
    return gains


@inline
def _gains_of_channels(node: Node, sample: Sample, goes_left: Any, trial: Any, left_weight: Lanes) -> Lanes:
    sides, terms = sides_of(node, left_weight), lanes.splat(node.real(0))
    for channel in range(node.n_channels):
        amounts, start, stop = amounts_of_channel(node, sample, channel)
        left = lanes.splat(sample.base[channel])
        for i in range(start, stop):
            left = lanes.where(goes_left(trial, i), left + amounts[i], left)
        terms += node.term(node, left, node.totals[channel], sides)
    return allowed_gain(node, terms, sides)


@inline
def amounts_of_channel(node: Node, sample: Sample, channel: int) -> tuple[Sums, int, int]:
    """What rows add to the channel, and the range of those that add anything."""
    if node.is_regression:
        return sample.amount + channel * sample.stride, 0, sample.size
    start = int64(sample.channel_stop[channel - 1]) if channel else 0
    return sample.weight, start, int64(sample.channel_stop[channel])
