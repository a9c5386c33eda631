"""Any criterion and any number of outputs, for the sweep.

Each row has one *entry* for each output: a channel, and the amount that it adds there.
"""

import numpy as np

from ...compile.kernel import Stage, inline, run_stage, step
from ...compile.structs import Float64s, Int32s
from ...simd import lanes
from ...simd.lanes import WIDTH
from ...simd.lookups import look_up
from ...simd.numbers import greater, lesser
from ...simd.pointers import copy_bytes, is_set, zero_bytes
from ..state import Node, Targets
from ..workspace import Workspace
from .weights import (
    WIDE_SUM,
    fill_whole_weights,
    gather_real_weights,
    power_of_two_below,
    set_min_weight,
    set_weight_and_impurity,
    total_copies,
)

_LEAST_REACH = 1e-280


class _Summariser(Stage):
    node: Node
    targets: Targets
    find_value: Stage  # optional; given an output, it writes what the node predicts instead of the mean
    by_value: Float64s  # each class's weight, or each output's origin
    channel_of: Int32s  # by class


def new_general_summariser(workspace: Workspace) -> Stage:
    criterion, n_values = workspace.criterion, workspace.targets.n_values
    return _Summariser(
        run=_summarise.given(criterion),
        node=workspace.node,
        targets=workspace.targets,
        find_value=criterion.own_stages and workspace.shared(criterion.own_stages)[0],
        by_value=np.empty(n_values),
        channel_of=np.empty(n_values, np.int32),
    )


@step
def _summarise(stage: _Summariser) -> int:
    node = stage.node
    weight = gather_real_weights(node) if is_set(node.bag.real_weight) else total_copies(node)
    scale = power_of_two_below(WIDE_SUM / weight)
    total = fill_whole_weights(node, scale)
    node.total_weight = total
    node.is_narrow = 0
    node.sample.size = node.sample.stride = node.size
    loss, is_impure = _enter_targets(stage) if stage.is_regression else _enter_classes(stage)
    node.gain_unit = node.gain_scale(total)
    for _ in range(node.impurity_power):
        node.gain_unit *= node.per_amount
    node.gain_unit /= scale * node.n_outputs
    set_weight_and_impurity(node, total / scale, loss / (total * node.n_outputs))
    set_min_weight(node, scale)
    return is_impure


@inline
def _enter_classes(stage: _Summariser) -> tuple[float, bool]:
    """Gives the weight times the impurity, and whether the node is impure."""
    node = stage.node
    targets = stage.targets
    sample = stage.node.sample
    class_weights = stage.by_value
    zero_bytes(class_weights, 8 * targets.n_values)
    for output in range(node.n_outputs):
        _enter_output_of_classes(stage, output)
    n_channels, loss = 0, 0.0
    for label in range(targets.n_values):
        if class_weights[label]:
            node.totals[n_channels] = node.leaf.amount[n_channels] = class_weights[label]
            node.leaf.output[n_channels] = label
            stage.channel_of[label] = n_channels
            n_channels += 1
            loss += class_weights[label] * node.loss(class_weights[label], node.total_weight)
    if n_channels < targets.n_values:
        lanes.store(sample.channel + node.size * node.n_outputs, 0)
        look_up(stage.channel_of, sample.channel, sample.channel, node.size * node.n_outputs)
    node.n_channels = node.leaf.n_values = n_channels
    node.leaf.divisor = node.total_weight
    node.origin, node.per_amount = 0, 1
    return loss, n_channels > node.n_outputs


@inline
def _enter_output_of_classes(stage: _Summariser, output: int) -> None:
    """Its entries get their labels as channels, for now. Rows come in runs of the first output's classes."""
    node, sample, class_weights = stage.node, stage.node.sample, stage.by_value
    labels = sample.channel + output * node.size
    if output == 0:
        copy_bytes(labels, node.labels, 4 * node.size)
    else:
        look_up(stage.targets.labels + output * stage.targets.n_rows, node.rows, labels, node.size)
    for first in range(0, node.size, WIDTH):
        weights = lanes.load(sample.weight + first)
        lanes.store(sample.amount + (output * node.size + first), weights)
        if lanes.bits((lanes.load(labels + first) != labels[first]) & lanes.first(node.size - first)):
            for i in range(first, lesser(first + WIDTH, node.size)):
                class_weights[labels[i]] += sample.weight[i]
        else:
            class_weights[labels[first]] += lanes.total(weights)


@inline
def _enter_targets(stage: _Summariser) -> tuple[float, bool]:
    """Gives the weight times the impurity, and whether the node is impure."""
    node, origins = stage.node, stage.by_value
    loss, reach, is_impure = 0.0, _LEAST_REACH, False
    for output in range(node.n_outputs):
        targets = node.sample.amount + output * node.size
        for i in range(node.size):
            targets[i] = stage.targets.values[output * stage.targets.n_rows + node.rows[i]]
        loss += _predict_output(stage, output, targets)
        node.relabel(node, targets)
        low, high = np.inf, -np.inf
        for i in range(node.size):
            low = lesser(low, targets[i])
            high = greater(high, targets[i])
        origins[output] = low if node.may_shift_targets else 0
        reach = greater(reach, high - origins[output])
        is_impure |= low != high
    for output in range(node.n_outputs):
        _turn_into_amounts(node, output, origins[output], reach)
    node.n_channels = node.leaf.n_values = node.n_outputs
    node.leaf.divisor = 1
    node.origin, node.per_amount = origins[0], reach
    return loss, is_impure


@inline
def _predict_output(stage: _Summariser, output: int, targets: Float64s) -> float:
    """Write the leaf's value for an output, and give its loss."""
    node, weights = stage.node, stage.node.sample.weight
    if is_set(stage.find_value):
        run_stage(stage.find_value, output)
        value = node.leaf.amount[output]
    else:
        above_first = 0.0
        for i in range(node.size):
            above_first += weights[i] * (targets[i] - targets[0])
        value = targets[0] + above_first / node.total_weight
    loss = 0.0
    for i in range(node.size):
        loss += weights[i] * node.loss(targets[i], value)
    node.leaf.output[output] = output
    node.leaf.amount[output] = value * stage.targets.value_unit
    return greater(loss, 0)


@inline
def _turn_into_amounts(node: Node, output: int, origin: float, reach: float) -> None:
    """Rounding up keeps a positive target positive."""
    sample = node.sample
    first = output * node.size
    total = 0.0
    for i in range(node.size):
        of_one_copy = np.ceil((sample.amount[first + i] - origin) / reach * (sample.weight[i] / node.copies[i]))
        sample.amount[first + i] = of_one_copy * node.copies[i]
        sample.channel[first + i] = output
        total += sample.amount[first + i]
    node.totals[output] = total
