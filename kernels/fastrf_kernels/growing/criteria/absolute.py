"""Absolute error at every cut in linear time.

The node's rows are linked in the order of their targets. Unlinking them in the order of a candidate's keys moves the
median a step or so each time, and the loss follows from the sums below it.
"""

import numpy as np

from ...compile.kernel import step, subroutine
from ...data.sorting import float_key, sort
from ...simd.pointers import greater, int64, view, zero_bytes
from ..state import Grower


@step
def order_targets(grower: Grower, output: int) -> None:
    """Note each row's position among an output's targets, and leave their median as the leaf's amount."""
    node, sorter, size = grower.node, grower.scratch.sorter, grower.node.size
    targets, weights = view(node.sample.amount, np.float64) + output * size, view(node.sample.weight, np.float64)
    for i in range(size):
        sorter.keys[i], sorter.items[i] = float_key(targets[i]), i
    sort(sorter, size, 14)
    order, below = sorter.items, 0.0
    for position in range(size):
        grower.sweep.position[output * size + order[position]] = position
        before, below = below, below + weights[order[position]]
        if 2 * before < node.total_weight <= 2 * below:
            upper = order[position + (2 * below == node.total_weight)]
            node.leaf_amount[output] = targets[order[position]] / 2 + targets[upper] / 2


@step
def absolute_gains(grower: Grower) -> None:
    """Fill `sides` with the gain, and both medians, of the cut after each of the sorter's rows."""
    node, sweep, size = grower.node, grower.sweep, grower.node.size
    weights, amounts = view(node.sample.weight, np.float64), view(node.sample.amount, np.float64)
    zero_bytes(sweep.sides, 24 * size)
    whole_loss = 0.0
    for output in range(node.n_channels):
        for i in range(size):
            row, amount = sweep.ordered + 3 * sweep.position[output * size + i], amounts[output * size + i]
            row[0], row[1], row[2] = weights[i], amount, amount / weights[i]
        _add_losses(grower, output, 1)
        whole_loss += _add_losses(grower, output, 0)
    for at in range(size):
        sweep.sides[3 * at] = greater(whole_loss - sweep.sides[3 * at], 0)


@subroutine
def _add_losses(grower: Grower, output: int, right: int) -> float:
    """Add one side's loss to each cut. Gives the loss of the whole node."""
    sweep, size, ordered = grower.sweep, grower.node.size, grower.sweep.ordered
    after, before, places = sweep.links + 1, sweep.links + (size + 3), grower.scratch.sorter.items
    for position in range(size):
        after[position], before[position] = position + 1, position - 1
    weight, amount = grower.node.total_weight, view(grower.node.totals, np.float64)[output]
    middle, weight_below, amount_below, whole_loss = 0, 0.0, 0.0, 0.0
    for count in range(size):
        while 2 * weight_below >= weight:
            middle = int64(before[middle])
            weight_below, amount_below = weight_below - ordered[3 * middle], amount_below - ordered[3 * middle + 1]
        while 2 * (weight_below + ordered[3 * middle]) < weight:
            weight_below, amount_below = weight_below + ordered[3 * middle], amount_below + ordered[3 * middle + 1]
            middle = int64(after[middle])
        median, at = ordered[3 * middle + 2], count if right else size - 1 - count
        loss = amount - 2 * amount_below - median * (weight - 2 * weight_below)
        if count:
            sweep.sides[3 * (at - right)] += loss
            sweep.sides[3 * (at - right) + 1 + right] = median
        else:
            whole_loss = loss
        gone = sweep.position[output * size + places[at]]
        own_weight, own_amount, is_below = ordered[3 * gone], ordered[3 * gone + 1], gone < middle
        weight, amount = weight - own_weight, amount - own_amount
        weight_below, amount_below = weight_below - own_weight * is_below, amount_below - own_amount * is_below
        after[before[gone]], before[after[gone]] = after[gone], before[gone]
        if gone == middle:
            middle = int64(after[gone])
    return whole_loss
