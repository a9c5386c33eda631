"""Search a few rows by trying every key as the threshold, 16 at a time, with no sort and no branch on the data."""

from typing import NamedTuple

import numpy as np

from ...compile.kernel import inline, subroutine
from ...compile.structs import Int32s
from ...simd import lanes
from ...simd.lanes import Lanes
from ...simd.masks import HALF
from ...simd.numbers import pick
from ..criteria.criterion import allowed_gain, gains_of_one_channel, leaves_enough_rows, sides_of
from ..state import NO_GAIN, Best, Node, Sample
from .best_by_lane import offer


class Slots(NamedTuple):
    """Consecutive candidates."""

    keys: Int32s
    stride: int
    first: int
    size: int


class _Trial(NamedTuple):
    """Eight thresholds in each half of a vector, and the keys of the candidate that each half belongs to."""

    thresholds: Lanes
    low_keys: Int32s
    high_keys: Int32s


@subroutine
def search_all_pairs(node: Node, sample: Sample, slots: Slots, best: Best) -> None:
    """Each half of a vector takes the next eight thresholds, so two candidates may share one."""
    slot = row = 0
    while slot < slots.size:
        high_slot, high_row = _next_eight(sample, slot, row)
        high_row = pick(high_slot < slots.size, high_row, row)  # with none left, the low half is repeated
        high_slot = pick(high_slot < slots.size, high_slot, slot)
        low_keys = slots.keys + slot * slots.stride
        high_keys = slots.keys + high_slot * slots.stride
        thresholds = lanes.low_halves(lanes.load(low_keys + row), lanes.load(high_keys + high_row))
        lane_slots = lanes.low_halves(lanes.splat(np.int32(slot)), lanes.splat(np.int32(high_slot))) + slots.first
        offer(best, _gains(node, sample, _Trial(thresholds, low_keys, high_keys)), lane_slots, thresholds)
        slot, row = _next_eight(sample, high_slot, high_row)


@inline
def _next_eight(sample: Sample, slot: int, row: int) -> tuple[int, int]:
    is_last = row + HALF >= sample.size
    return slot + is_last, pick(is_last, 0, row + HALF)


@inline
def _goes_left(trial: _Trial, row: int) -> Lanes:
    return trial.thresholds >= lanes.low_halves(lanes.splat(trial.low_keys[row]), lanes.splat(trial.high_keys[row]))


@inline
def _gains(node: Node, sample: Sample, trial: _Trial) -> Lanes:
    if node.is_regression or node.n_channels == 2:
        left_weight = lanes.splat(sample.base[2])
        left_amount = lanes.splat(sample.base[0])
        for i in range(sample.size):
            goes_left = _goes_left(trial, i)
            left_weight += lanes.where(goes_left, lanes.splat(sample.weight[i]), 0)
            left_amount += lanes.where(goes_left, lanes.splat(sample.amount[i]), 0)
        gains = gains_of_one_channel(node, left_weight, left_amount)
    else:
        gains = _gains_of_classes(node, sample, trial)
    if node.min_leaf_rows > 1:
        left_rows = lanes.splat(np.int32(sample.base[node.n_channels + 1]))
        for i in range(sample.size):
            left_rows += lanes.convert(_goes_left(trial, i), np.int32)
        gains = lanes.where(leaves_enough_rows(node, left_rows, left_rows), gains, NO_GAIN)
    return gains


@inline
def _gains_of_classes(node: Node, sample: Sample, trial: _Trial) -> Lanes:
    weights = sample.weight
    left_weight = lanes.splat(sample.base[node.n_channels])
    for i in range(sample.size):
        left_weight = lanes.where(_goes_left(trial, i), left_weight + weights[i], left_weight)
    sides = sides_of(node, left_weight)
    terms, i = lanes.splat(node.real(0)), 0
    for channel in range(node.n_channels):
        left = lanes.splat(sample.base[channel])
        while i < sample.channel_stop[channel]:
            left = lanes.where(_goes_left(trial, i), left + weights[i], left)
            i += 1
        terms += node.term(node, left, node.totals[channel], sides)
    return allowed_gain(node, terms, sides)
