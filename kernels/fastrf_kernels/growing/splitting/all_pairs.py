"""Search a few rows by trying every key as the threshold, 16 at a time, with no sort and no branch on the data."""

import numpy as np

from ...compile.kernel import inline, subroutine
from ...compile.structs import Int32s
from ...simd import lanes
from ...simd.lanes import Lanes
from ...simd.masks import HALF
from ...simd.pointers import pick
from ..criteria.criterion import allowed_gain, gains_of_one_channel, leaves_enough_rows, sides_of
from ..state import NO_GAIN, Grower, Node, Sample
from .best_by_lane import offer

Both = tuple[Int32s, Int32s]  # the keys of a vector's two halves


@subroutine
def search_pairs(grower: Grower, sample: Sample, keys: Int32s, first_slot: int, n_slots: int) -> None:
    """Each half of a vector takes the next eight thresholds, so two candidates may share one."""
    stride, slot, first = grower.batch.stride, 0, 0
    while slot < n_slots:
        other, second = _next_eight(sample, slot, first)
        other, second = pick(other < n_slots, other, slot), pick(other < n_slots, second, first)
        both = keys + slot * stride, keys + other * stride
        thresholds = lanes.low_halves(lanes.load(both[0] + first), lanes.load(both[1] + second))
        slots = lanes.low_halves(lanes.splat(np.int32(slot)), lanes.splat(np.int32(other))) + first_slot
        offer(grower.best, _gains(grower, sample, both, thresholds), slots, thresholds)
        slot, first = _next_eight(sample, other, second)


@inline
def _next_eight(sample: Sample, slot: int, first: int) -> tuple[int, int]:
    is_last = first + HALF >= sample.size
    return slot + is_last, pick(is_last, 0, first + HALF)


@inline
def _goes_left(keys: Both, row: int, thresholds: Lanes) -> Lanes:
    return thresholds >= lanes.low_halves(lanes.splat(keys[0][row]), lanes.splat(keys[1][row]))


@inline
def _gains(grower: Grower, sample: Sample, keys: Both, thresholds: Lanes) -> Lanes:
    node = grower.node
    if node.regression or node.n_channels == 2:
        weight, left = lanes.splat(sample.base[2]), lanes.splat(sample.base[0])
        for i in range(sample.size):
            goes_left = _goes_left(keys, i, thresholds)
            weight += lanes.where(goes_left, lanes.splat(sample.weight[i]), 0)
            left += lanes.where(goes_left, lanes.splat(sample.amount[i]), 0)
        gains = gains_of_one_channel(node, weight, left)
    else:
        gains = _gains_of_classes(node, sample, keys, thresholds)
    if grower.limits.min_leaf_rows > 1:
        rows = lanes.splat(np.int32(sample.base[node.n_channels + 1]))
        for i in range(sample.size):
            rows += lanes.convert(_goes_left(keys, i, thresholds), np.int32)
        gains = lanes.where(leaves_enough_rows(grower, rows, rows), gains, NO_GAIN)
    return gains


@inline
def _gains_of_classes(node: Node, sample: Sample, keys: Both, thresholds: Lanes) -> Lanes:
    weights, weight = sample.weight, lanes.splat(sample.base[node.n_channels])
    for i in range(sample.size):
        weight = lanes.where(_goes_left(keys, i, thresholds), weight + weights[i], weight)
    sides, terms, i = sides_of(node, weight), lanes.splat(node.real(0)), 0
    for channel in range(node.n_channels):
        left = lanes.splat(sample.base[channel])
        while i < sample.channel_stop[channel]:
            left = lanes.where(_goes_left(keys, i, thresholds), left + weights[i], left)
            i += 1
        terms += node.term(node, left, node.totals[channel], sides)
    return allowed_gain(node, terms, sides)
