"""One numeric target under squared error, for the histogram search. Small nodes get narrow sums."""

import numpy as np

from ...compile.kernel import Stage, inline, step
from ...compile.structs import Float64s, aligned_empty
from ...simd import lanes
from ...simd.lanes import WIDTH
from ...simd.lookups import look_up
from ...simd.numbers import greater
from ...simd.pointers import is_set, view
from ..state import Node, Targets
from ..workspace import Workspace
from .weights import (
    WIDE_SUM,
    copies_at,
    gather_real_weights,
    power_of_two_below,
    real_weights_at,
    set_min_weight,
    set_weight_and_impurity,
    whole_weights_at,
)

NARROW_TARGET_WEIGHT_MAX = 512  # beyond this, 31 bits shared among the rows would blur targets by over 1e-6
_NARROW_SUM = float(2**31 - 2**12)
_CENTRE_GRID = float(2**24)
_LEAST_SPAN = 1e-280


class _Summariser(Stage):
    node: Node
    targets: Targets
    gathered: Float64s  # the node's targets


def new_target_summariser(workspace: Workspace) -> Stage:
    gathered = aligned_empty(workspace.room)
    return _Summariser(run=_summarise, node=workspace.node, targets=workspace.targets, gathered=gathered)


@step
def _summarise(stage: _Summariser) -> int:
    node = stage.node
    has_real_weights = is_set(node.bag.real_weight)
    if node.size == 1 and not has_real_weights:
        _describe(stage, np.float64(node.copies[0]), stage.targets.values[node.rows[0]], 0.0)
        return 0
    low, high, weight = _gather_targets(stage)
    node.is_narrow = weight <= NARROW_TARGET_WEIGHT_MAX and not has_real_weights
    if has_real_weights:
        weight = gather_real_weights(node)
    mean_above_low, variance = _moments(stage, low, weight) if low != high else (0.0, 0.0)
    _describe(stage, weight, low + mean_above_low, variance)
    if low == high:
        return 0
    # The order of the rows shows in the mean's last bits, so amounts are measured from a point on a grid near it.
    span = greater(high - low, _LEAST_SPAN)
    centre = low + np.rint(mean_above_low / span * _CENTRE_GRID) * (span / _CENTRE_GRID)
    _fill_sample(stage, weight, centre, greater(greater(high - centre, centre - low), span / 2))
    return 1


@inline
def _describe(stage: _Summariser, weight: float, mean: float, variance: float) -> None:
    leaf = stage.node.leaf
    leaf.n_values = leaf.divisor = 1
    leaf.output[0] = 0
    leaf.amount[0] = mean * stage.targets.value_unit
    set_weight_and_impurity(stage.node, weight, variance)


@inline
def _gather_targets(stage: _Summariser) -> tuple[float, float, float]:
    """Give the lowest, the highest, and the number of copies."""
    node, targets = stage.node, stage.gathered
    look_up(stage.targets.values, node.rows, targets, node.size)
    lanes.store(targets + node.size, targets[0])
    low = high = lanes.load(targets)
    copies = copies_at(node, 0)
    for i in range(WIDTH, node.size, WIDTH):
        low = lanes.minimum(low, lanes.load(targets + i))
        high = lanes.maximum(high, lanes.load(targets + i))
        copies += copies_at(node, i)
    return lanes.smallest(low), lanes.largest(high), np.float64(lanes.total(copies))


@inline
def _moments(stage: _Summariser, origin: float, weight: float) -> tuple[float, float]:
    """The mean above `origin`, and the variance."""
    node = stage.node
    sums = squares = lanes.splat(0.0)
    for i in range(0, node.size, WIDTH):
        offset = lanes.load(stage.gathered + i) - origin
        weighted = offset * lanes.convert(copies_at(node, i), np.float64)
        if is_set(node.bag.real_weight):
            weighted *= lanes.load(view(node.sample.weight, np.float64) + i)
        sums += weighted
        squares += weighted * offset
    mean = lanes.total(sums) / weight
    return mean, greater(lanes.total(squares) / weight - mean * mean, 0)


@inline
def _fill_sample(stage: _Summariser, weight: float, centre: float, reach: float) -> None:
    """`reach` is the farthest that a target lies from the centre. Amounts are scaled so that their sum just fits."""
    node, sample = stage.node, stage.node.sample
    amount_scale = _NARROW_SUM / weight if node.is_narrow else power_of_two_below(WIDE_SUM / weight)
    weight_scale = 1.0 if node.is_narrow else amount_scale
    per_reach = 1 / reach
    weights = amounts = negative_amounts = lanes.splat(0.0)
    for i in range(0, node.size, WIDTH):
        copies = copies_at(node, i)
        offset = (lanes.load(stage.gathered + i) - centre) * per_reach * amount_scale
        if node.is_narrow:
            amount = lanes.rounded(offset) * lanes.convert(copies, np.float64)
            lanes.store(view(sample.weight, np.int32) + i, copies)
            lanes.store(view(sample.amount, np.int32) + i, lanes.convert(amount, np.int32))
        else:
            amount = lanes.rounded(offset * real_weights_at(node, i)) * lanes.convert(copies, np.float64)
            whole_weights = whole_weights_at(node, i, weight_scale)
            weights += whole_weights
            lanes.store(view(sample.weight, np.float64) + i, whole_weights)
            lanes.store(view(sample.amount, np.float64) + i, amount)
        lanes.store(sample.channel + i, lanes.convert(amount < 0, np.int32))
        amounts += amount
        negative_amounts += lanes.minimum(amount, 0)
    if node.is_narrow:
        node.total_weight = weight
        view(node.totals, np.int32)[0] = lanes.total(amounts)
        view(node.totals, np.int32)[1] = lanes.total(negative_amounts)
    else:
        node.total_weight = lanes.total(weights)
        view(node.totals, np.float64)[0] = lanes.total(amounts)
        view(node.totals, np.float64)[1] = lanes.total(negative_amounts)
    sample.size = node.size
    node.n_channels = 2
    node.reach = amount_scale / weight_scale + 1
    per_amount = reach / amount_scale
    node.gain_unit = per_amount * per_amount / weight
    set_min_weight(node, weight_scale)
