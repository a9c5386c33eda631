"""Summarise a node for the sweep: any number of outputs, any criterion, and monotonic bounds."""

import math

import numpy as np

from ...compile.kernel import call, inline, step
from ...simd.pointers import greater, is_set, lesser, view, zero_bytes
from ..state import Grower
from .one_output import WIDE_SUM, gather_real_weights, open_node, power_of_two_below, set_min_weight


@step
def summarise_general(grower: Grower) -> int:
    node, weights = grower.node, view(grower.node.sample.weight, np.float64)
    scale, total = power_of_two_below(WIDE_SUM / gather_real_weights(grower)), 0.0
    for i in range(node.size):
        weights[i] = greater(np.rint(weights[i] * scale), 1) * node.copies[i]
        total += weights[i]
    node.total_weight, node.narrow, node.sample.size = total, 0, node.size
    impurity, impure = _enter_classes(grower) if is_set(grower.targets.labels) else _enter_targets(grower)
    node.gain_unit /= scale * grower.targets.n_outputs
    open_node(grower, total / scale, impurity / (total * grower.targets.n_outputs))
    set_min_weight(grower, scale)
    if is_set(grower.limits.monotonic):
        _keep_within_bounds(grower)
    return impure


@inline
def _enter_classes(grower: Grower) -> tuple[float, bool]:
    node, targets, sweep, size = grower.node, grower.targets, grower.sweep, grower.node.size
    weights, amounts = view(node.sample.weight, np.float64), view(node.sample.amount, np.float64)
    channels, totals, by_class = node.sample.channel, view(node.totals, np.float64), sweep.left
    zero_bytes(by_class, 8 * targets.n_values)
    for output in range(targets.n_outputs):
        for i in range(size):
            label = targets.labels[output * targets.n_rows + node.rows[i]]
            channels[output * size + i], amounts[output * size + i] = label, weights[i]
            by_class[label] += weights[i]
    n_channels, impurity, total = 0, 0.0, node.total_weight
    for label in range(targets.n_values):
        own = by_class[label]
        if own:
            totals[n_channels], node.leaf_amount[n_channels], node.leaf_output[n_channels] = own, own, label
            sweep.channel_of[label], n_channels = n_channels, n_channels + 1
            impurity += own * ((total - own) / total if grower.limits.squared else math.log2(total / own))
    for i in range(size * targets.n_outputs):
        channels[i] = sweep.channel_of[channels[i]]
    node.n_channels, node.n_leaf_values, node.leaf_factor = n_channels, n_channels, total
    node.gain_unit, sweep.centre, sweep.per_amount = 1 if grower.limits.squared else 1 / math.log(2), 0, 1
    return impurity, n_channels > targets.n_outputs


@inline
def _enter_targets(grower: Grower) -> tuple[float, bool]:
    node, targets, limits, size = grower.node, grower.targets, grower.limits, grower.node.size
    amounts, lows, reach, impure = view(node.sample.amount, np.float64), grower.sweep.left, 1e-280, False
    for output in range(targets.n_outputs):
        low, high = np.inf, -np.inf
        for i in range(size):
            target = targets.values[output * targets.n_rows + node.rows[i]]
            amounts[output * size + i], low, high = target, lesser(low, target), greater(high, target)
        lows[output] = low if limits.squared or limits.absolute else 0  # Poisson's deviance changes with a shift
        reach, impure = greater(reach, high - lows[output]), impure or low != high
    impurity = 0.0
    for output in range(targets.n_outputs):
        impurity += _enter_output(grower, output, lows[output], reach)
    node.n_channels, node.n_leaf_values, node.leaf_factor = targets.n_outputs, targets.n_outputs, 1
    node.gain_unit, grower.sweep.centre, grower.sweep.per_amount = (
        reach * reach if limits.squared else reach,
        lows[0],
        reach,
    )
    return impurity, impure


@inline
def _enter_output(grower: Grower, output: int, origin: float, reach: float) -> float:
    """Turn one output's targets into amounts, and give its impurity times the weight."""
    node, size, weights = grower.node, grower.node.size, view(grower.node.sample.weight, np.float64)
    targets, impurity = view(node.sample.amount, np.float64) + output * size, 0.0
    if grower.limits.absolute:
        call(grower.recipe.order_targets, grower, output)
        centre = node.leaf_amount[output]
    else:
        centre = 0.0
        for i in range(size):
            centre += weights[i] * (targets[i] - targets[0])
        centre = targets[0] + centre / node.total_weight
    total = 0.0
    for i in range(size):
        target, copies = targets[i], node.copies[i]
        if grower.limits.squared or grower.limits.absolute:
            impurity += weights[i] * abs(target - centre) * (abs(target - centre) if grower.limits.squared else 1)
        elif target > 0:
            impurity += weights[i] * target * math.log(target / centre)
        targets[i] = np.ceil((target - origin) / reach * (weights[i] / copies)) * copies
        node.sample.channel[output * size + i], total = output, total + targets[i]
    view(node.totals, np.float64)[output], node.leaf_output[output] = total, output
    node.leaf_amount[output] = centre * grower.targets.value_unit
    return greater(impurity, 0)


@inline
def _keep_within_bounds(grower: Grower) -> None:
    """Under a constrained split, the point midway between the children's values bounds each of them."""
    node, sweep, index, parent = grower.node, grower.sweep, grower.node.index, grower.node.parent
    lower, upper = (sweep.lower[parent], sweep.upper[parent]) if index else (-np.inf, np.inf)
    trend = grower.limits.monotonic[grower.tree.feature[parent]] if index else 0
    if trend:
        middle = lesser(greater(lower, sweep.middle[parent]), upper)
        lower, upper = (lower, middle) if (index == grower.tree.child[parent]) == (trend > 0) else (middle, upper)
    sweep.lower[index], sweep.upper[index], last = lower, upper, node.n_leaf_values - 1
    if not is_set(grower.targets.labels):
        unit = grower.targets.value_unit
        node.leaf_amount[0] = lesser(greater(lower * unit, node.leaf_amount[0]), upper * unit)
        return
    share = node.leaf_amount[last] / node.leaf_factor * node.leaf_output[last]
    if not lower <= share <= upper:
        share = lesser(greater(lower, share), upper)
        node.n_leaf_values, node.leaf_factor, node.leaf_output[0], node.leaf_output[1] = 2, 1, 0, 1
        node.leaf_amount[0], node.leaf_amount[1] = 1 - share, share
