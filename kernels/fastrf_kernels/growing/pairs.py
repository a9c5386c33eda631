"""Search a few rows by trying every key as the threshold, 16 at a time, with no sort and no branch on the data."""

import numpy as np

from ..runtime import lanes
from ..runtime.compiler import inline, subroutine
from ..runtime.lanes import Lanes
from ..runtime.machine import pick
from ..runtime.structs import Int32s
from .scores import Sides, sides_of
from .state import NO_GAIN, Best, Grower, Node, Sample

_NO_KEY = 2**31 - 1


@inline
def offer(best: Best, gain: float, slot: int, key: int) -> None:
    """Ties go to the earlier slot and then the lower key, whichever method finds them and in whatever order."""
    earlier = (slot < best.slot) | (slot == best.slot) & (key < best.key)
    better = (gain > best.gain) | (gain == best.gain) & earlier
    best.gain, best.slot, best.key = (
        pick(better, gain, best.gain),
        pick(better, slot, best.slot),
        pick(better, key, best.key),
    )


@inline
def offer_lanes(best: Best, gains: Lanes, slot: int, keys: Lanes) -> None:
    top = lanes.largest(gains)
    offer(best, top, slot, lanes.smallest(lanes.where(gains == top, keys, _NO_KEY)))


@inline
def allowed_gain(node: Node, terms: Lanes, sides: Sides) -> Lanes:
    allowed = lanes.minimum(sides.left, sides.right) >= node.min_weight
    return lanes.where(allowed, node.gain(terms, sides), NO_GAIN)


@inline
def leaves_enough_rows(grower: Grower, fewest_left: Lanes, most_left: Lanes) -> Lanes:
    least = grower.limits.min_leaf_rows
    return (most_left >= least) & (fewest_left <= grower.node.size - least)


@subroutine
def search_pairs(grower: Grower, sample: Sample, keys: Int32s, first_slot: int, n_slots: int) -> None:
    node, size = grower.node, sample.size
    for slot in range(first_slot, first_slot + n_slots):
        top_gains, top_keys = lanes.splat(node.real(NO_GAIN)), lanes.splat(np.int32(0))
        for first in range(0, size, lanes.WIDTH):
            thresholds = lanes.load(keys + first)
            if node.regression or node.n_channels == 2:
                gains = _gains_of_one_channel(node, sample, keys, thresholds)
            else:
                gains = _gains_of_classes(node, sample, keys, thresholds)
            if grower.limits.min_leaf_rows > 1:
                rows = lanes.splat(np.int32(sample.base[node.n_channels + 1]))
                for i in range(size):
                    rows = lanes.where(thresholds >= keys[i], rows + 1, rows)
                gains = lanes.where(leaves_enough_rows(grower, rows, rows), gains, NO_GAIN)
            better = (gains > top_gains) | (gains == top_gains) & (thresholds < top_keys)
            top_gains, top_keys = lanes.where(better, gains, top_gains), lanes.where(better, thresholds, top_keys)
        offer_lanes(grower.best, top_gains, slot, top_keys)
        keys = keys + grower.batch.stride


@inline
def _gains_of_one_channel(node: Node, sample: Sample, keys: Int32s, thresholds: Lanes) -> Lanes:
    weights, amounts = sample.weight, sample.amount
    weight, left = lanes.splat(sample.base[2]), lanes.splat(sample.base[0])
    for i in range(sample.size):
        goes_left = thresholds >= keys[i]
        weight, left = (
            lanes.where(goes_left, weight + weights[i], weight),
            lanes.where(goes_left, left + amounts[i], left),
        )
    sides = sides_of(node, weight)
    terms = node.term(node, left, node.totals[0], sides)
    if not node.squared:
        terms += node.term(node, weight - left, node.totals[1], sides)
    return allowed_gain(node, terms, sides)


@inline
def _gains_of_classes(node: Node, sample: Sample, keys: Int32s, thresholds: Lanes) -> Lanes:
    weights, weight = sample.weight, lanes.splat(sample.base[node.n_channels])
    for i in range(sample.size):
        weight = lanes.where(thresholds >= keys[i], weight + weights[i], weight)
    sides, terms, i = sides_of(node, weight), lanes.splat(node.real(0)), 0
    for channel in range(node.n_channels):
        left = lanes.splat(sample.base[channel])
        while i < sample.channel_stop[channel]:
            left = lanes.where(thresholds >= keys[i], left + weights[i], left)
            i += 1
        terms += node.term(node, left, node.totals[channel], sides)
    return allowed_gain(node, terms, sides)
