"""Search a few rows by trying every key as the threshold, 16 at a time, with no sort and no branch on the data."""

from typing import NamedTuple

import numpy as np

from ...compile.kernel import inline, subroutine
from ...compile.structs import Int32s
from ...simd import lanes
from ...simd.lanes import Lanes
from ...simd.masks import HALF
from ...simd.numbers import pick
from ..criteria.criterion import trends_of_slot
from ..state import Best, Node, Sample
from .best_by_lane import offer
from .trials import gains_of_trial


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
    trends: Lanes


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
        trends = lanes.low_halves(
            trends_of_slot(node, slots.first + slot), trends_of_slot(node, slots.first + high_slot)
        )
        gains = gains_of_trial(node, sample, _goes_left, _Trial(thresholds, low_keys, high_keys, trends))
        offer(best, gains, lane_slots, thresholds)
        slot, row = _next_eight(sample, high_slot, high_row)


@inline
def _next_eight(sample: Sample, slot: int, row: int) -> tuple[int, int]:
    is_last = row + HALF >= sample.size
    return slot + is_last, pick(is_last, 0, row + HALF)


@inline
def _goes_left(trial: _Trial, row: int) -> Lanes:
    return trial.thresholds >= lanes.low_halves(lanes.splat(trial.low_keys[row]), lanes.splat(trial.high_keys[row]))
