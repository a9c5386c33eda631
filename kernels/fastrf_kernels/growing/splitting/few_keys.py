"""Search a candidate that has only a few keys, such as a flag's, by one pass of vectors over the rows for each cut."""

import numpy as np

from ...compile.kernel import inline
from ...compile.structs import Int32s
from ...simd import lanes
from ...simd.lanes import WIDTH
from ...simd.numbers import count_bits
from ..criteria.criterion import gains_of_one_channel, leaves_enough_rows, obeying_rules, trends_of_slot
from ..state import NO_GAIN, Best, Node
from .best_by_lane import offer


@inline
def search_few_keys(node: Node, keys: Int32s, slot: int, low: int, high: int, best: Best) -> None:
    """For one target or two classes. Lane i gets the cut after key `low + i`, so there are at most 16."""
    sample, cuts = node.sample, lanes.positions() + low
    left_weights = left_amounts = lanes.splat(node.sum(0))
    left_rows = lanes.splat(np.int32(0))
    for cut in range(low, high):
        weights = amounts = lanes.splat(node.sum(0))
        for i in range(0, node.size, WIDTH):  # rows past the last have no weight
            goes_left = lanes.load(keys + i) <= cut
            weights += lanes.where(goes_left, lanes.load(sample.weight + i), 0)
            amounts += lanes.where(goes_left, lanes.load(sample.amount + i), 0)
        n_rows = 0
        for i in range(0, node.size if node.min_leaf_rows > 1 else 0, WIDTH):
            n_rows += count_bits(lanes.bits((lanes.load(keys + i) <= cut) & lanes.first(node.size - i)))
        left_weights = lanes.where(cuts == cut, lanes.total(weights), left_weights)
        left_amounts = lanes.where(cuts == cut, lanes.total(amounts), left_amounts)
        left_rows = lanes.where(cuts == cut, n_rows, left_rows)
    gains = gains_of_one_channel(node, left_weights, left_amounts)
    if node.has_rules:
        gains = obeying_rules(node, gains, left_weights, left_amounts, trends_of_slot(node, slot))
    if node.min_leaf_rows > 1:
        gains = lanes.where(leaves_enough_rows(node, left_rows, left_rows), gains, NO_GAIN)
    offer(best, gains, slot, cuts)
