"""Absolute error. It is no function of sums, so it has stages of its own, which score every cut in linear time.

The node's rows are linked in the order of their targets. Unlinking them in the order of a candidate's keys moves the
median a step or so each time, and the loss follows from the sums below it.
"""

from typing import TYPE_CHECKING, Any

import numpy as np

from ...compile.kernel import Stage, inline, step, subroutine
from ...compile.structs import Float64s, Int32s
from ...data.sorting import UNEVEN_KEYS, Sorter, float_key, new_sorter, sort
from ...simd.numbers import greater, int64
from ...simd.pointers import view, zero_bytes
from ..state import Node
from .criterion import CUT_FIELDS, GAIN, LEFT_VALUE, Criterion, Sides

if TYPE_CHECKING:
    from ..workspace import Workspace


class _Medians(Stage):
    node: Node
    sorter: Sorter
    position: Int32s  # outputs by rows: each row's position in the order of the targets
    weights: Float64s  # these five are by position
    amounts: Float64s
    targets: Float64s
    following: Int32s  # the links; each array has a spare element at both ends
    preceding: Int32s


def _new_stages(workspace: "Workspace") -> tuple[Stage, Stage]:
    room = workspace.room
    medians = _Medians(run=_find_median, node=workspace.node, sorter=new_sorter(room))
    medians.set(position=np.empty(workspace.targets.n_outputs * room, np.int32))
    medians.set(**{name: np.zeros(room) for name in ("weights", "amounts", "targets")})
    medians.set(following=np.empty(room, np.int32), preceding=np.empty(room, np.int32))
    return medians, medians.replace(run=_score_cuts)


@step
def _find_median(medians: _Medians, output: int) -> None:
    """Note each row's position among an output's targets, and leave their median as the leaf's amount."""
    node, sorter = medians.node, medians.sorter
    targets = view(node.sample.amount, np.float64) + output * node.size
    weights = view(node.sample.weight, np.float64)
    for i in range(node.size):
        sorter.keys[i] = float_key(targets[i])
        sorter.items[i] = i
    sort(sorter, node.size, UNEVEN_KEYS)
    order, weight_through = sorter.items, 0.0
    for position in range(node.size):
        medians.position[output * node.size + order[position]] = position
        weight_before = weight_through
        weight_through += weights[order[position]]
        if 2 * weight_before < node.total_weight <= 2 * weight_through:
            upper = order[position + (2 * weight_through == node.total_weight)]
            node.leaf.amount[output] = targets[order[position]] / 2 + targets[upper] / 2


@step
def _score_cuts(medians: _Medians, places: Int32s, cuts: Float64s) -> None:
    """For the cut after each of the rows at `places`, write the gain and both medians."""
    node = medians.node
    weights = view(node.sample.weight, np.float64)
    amounts = view(node.sample.amount, np.float64)
    zero_bytes(cuts, 8 * CUT_FIELDS * node.size)
    whole_loss = 0.0
    for output in range(node.n_channels):
        for i in range(node.size):
            position = medians.position[output * node.size + i]
            amount = amounts[output * node.size + i]
            medians.weights[position] = weights[i]
            medians.amounts[position] = amount
            medians.targets[position] = amount / weights[i]
        _add_losses(medians, output, places, cuts, 1)
        whole_loss += _add_losses(medians, output, places, cuts, 0)
    for at in range(node.size):
        cuts[CUT_FIELDS * at + GAIN] = greater(whole_loss - cuts[CUT_FIELDS * at + GAIN], 0)


@subroutine
def _add_losses(medians: _Medians, output: int, places: Int32s, cuts: Float64s, side: int) -> float:
    """Add one side's loss to each cut; 1 is the right. Gives the loss of the whole node."""
    node = medians.node
    weights = medians.weights
    amounts = medians.amounts
    following = medians.following + 1
    preceding = medians.preceding + 1
    for position in range(node.size):
        following[position] = position + 1
        preceding[position] = position - 1
    weight = node.total_weight
    amount = view(node.totals, np.float64)[output]
    middle = 0
    weight_below = 0.0
    amount_below = 0.0
    whole_loss = 0.0
    for n_removed in range(node.size):
        while 2 * weight_below >= weight:
            middle = int64(preceding[middle])
            weight_below -= weights[middle]
            amount_below -= amounts[middle]
        while 2 * (weight_below + weights[middle]) < weight:
            weight_below += weights[middle]
            amount_below += amounts[middle]
            middle = int64(following[middle])
        loss = amount - 2 * amount_below - medians.targets[middle] * (weight - 2 * weight_below)
        at = n_removed if side else node.size - 1 - n_removed
        if n_removed:
            cuts[CUT_FIELDS * (at - side) + GAIN] += loss
            cuts[CUT_FIELDS * (at - side) + LEFT_VALUE + side] = medians.targets[middle]
        else:
            whole_loss = loss
        removed = medians.position[output * node.size + places[at]]
        weight -= weights[removed]
        amount -= amounts[removed]
        weight_below -= weights[removed] * (removed < middle)
        amount_below -= amounts[removed] * (removed < middle)
        following[preceding[removed]] = following[removed]
        preceding[following[removed]] = preceding[removed]
        if removed == middle:
            middle = int64(following[removed])
    return whole_loss


@inline
def _loss(target: float, median: float) -> float:
    return abs(target - median)


@inline
def _no_term(node: Node, left: float, total: Any, sides: Sides) -> float:
    return 0.0


ABSOLUTE_ERROR = Criterion(
    "absolute_error",
    is_regression=True,
    loss=_loss,
    term=_no_term,
    impurity_power=1,
    may_shift_targets=True,
    own_stages=_new_stages,
)
