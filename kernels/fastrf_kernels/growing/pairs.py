"""Search a few rows by trying every key as the threshold, 16 at a time, with no sort and no branch on the data."""

import numpy as np

from ..runtime import lanes
from ..runtime.compiler import inline, subroutine
from ..runtime.lanes import Lanes
from ..runtime.structs import Int32s
from .leaders import offer
from .scores import Sides, sides_of
from .state import NO_GAIN, Grower, Node, Sample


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
            offer(grower.best, gains, slot, thresholds)
        keys = keys + grower.batch.stride


@inline
def _gains_of_one_channel(node: Node, sample: Sample, keys: Int32s, thresholds: Lanes) -> Lanes:
    weights, amounts = sample.weight, sample.amount
    weight, left = lanes.splat(sample.base[2]), lanes.splat(sample.base[0])
    for i in range(sample.size):
        goes_left = thresholds >= keys[i]
        weight += lanes.where(goes_left, lanes.splat(weights[i]), 0)
        left += lanes.where(goes_left, lanes.splat(amounts[i]), 0)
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
