"""Summarise a node for the fast search: its weight, impurity and prediction, and each row's whole-number sums.

Each step gives 1 if the node is impure.
"""

import math

import numpy as np

from ...compile.kernel import inline, step
from ...simd import lanes
from ...simd.compress import store_chosen
from ...simd.lanes import Lanes
from ...simd.lookups import look_up
from ...simd.pointers import bits_as, greater, int64, is_set, lesser, view
from ..state import Grower, Sums

NARROW_CLASS_WEIGHT_MAX = 1 << 24  # float32 holds whole numbers up to here
NARROW_TARGET_WEIGHT_MAX = 512  # beyond this, 31 bits shared among the rows would blur targets by over 1e-6
WIDE_SUM = float(2**51)
_NARROW_SUM = float(2**31 - 2**12)
_CENTRE_GRID = float(2**24)
_SMALLEST_FLOAT32 = 1e-37


@inline
def power_of_two_below(number: float) -> float:
    return bits_as(bits_as(number, np.int64) & 0x7FF << 52, np.float64)


@inline
def open_node(grower: Grower, weight: float, impurity: float) -> None:
    index = grower.node.index
    grower.tree.weight[index] = greater(weight / grower.targets.weight_unit, _SMALLEST_FLOAT32)
    # Files hold an impurity in four bytes, unless one huge target has made the others too small for that.
    grower.tree.impurity[index] = np.float64(np.float32(impurity)) if impurity > _SMALLEST_FLOAT32 else impurity
    if index == 0:
        grower.bag_weight = weight


@inline
def set_min_weight(grower: Grower, weight_scale: float) -> None:
    least = grower.limits.min_leaf_fraction * grower.bag_weight * weight_scale
    grower.node.min_weight = lesser(greater(np.ceil(least * (1 - 1e-12)), 1), grower.node.total_weight)


@inline
def _copies_at(grower: Grower, first: int) -> Lanes:
    node = grower.node
    return lanes.where(lanes.positions() < node.size - first, lanes.load(node.copies + first), 0)


@inline
def gather_real_weights(grower: Grower) -> float:
    """Put each row's own weight in the sample, and give the node's total."""
    node, weights, total = grower.node, view(grower.node.sample.weight, np.float64), 0.0
    lanes.store(weights + node.size, 0)
    for i in range(node.size):
        weights[i] = grower.real_weight[node.rows[i]] if is_set(grower.real_weight) else 1
        total += weights[i] * node.copies[i]
    return total


@inline
def _own_weights(grower: Grower, first: int) -> Lanes:
    """After `gather_real_weights`, if there are any."""
    if is_set(grower.real_weight):
        return lanes.load(view(grower.node.sample.weight, np.float64) + first)
    return lanes.splat(1.0)


@inline
def _whole_weights(grower: Grower, first: int, scale: float) -> Lanes:
    """No row is rounded away."""
    own = lanes.maximum(lanes.rounded(_own_weights(grower, first) * scale), 1)
    return lanes.convert(_copies_at(grower, first), np.float64) * own


@inline
def _summarise_pure(grower: Grower) -> int:
    node, weights = grower.node, _copies_at(grower, 0)
    for i in range(lanes.WIDTH, node.size, lanes.WIDTH):
        weights += _copies_at(grower, i)
    node.n_leaf_values, node.leaf_output[0], node.leaf_amount[0], node.leaf_factor = 1, node.labels[0], 1, 1
    open_node(grower, np.float64(lanes.total(weights)), 0.0)
    return 0


@step
def summarise_classes(grower: Grower) -> int:
    node, sample, labels = grower.node, grower.node.sample, grower.node.labels
    size, scale = node.size, 1.0
    if grower.narrow_sums and labels[0] == labels[size - 1]:
        return _summarise_pure(grower)
    if not grower.narrow_sums:
        scale = power_of_two_below(WIDE_SUM / gather_real_weights(grower))
    running = view(grower.scratch.targets, grower.sum)
    n_channels = _fill_classes(grower, scale, running)
    total, before, impurity, extreme = np.float64(running[size - 1]), 0.0, 0.0, 0.0
    for channel in range(n_channels):
        last = sample.channel_stop[channel] - 1
        own, before = running[last] - before, np.float64(running[last])
        node.totals[channel], node.leaf_amount[channel], node.leaf_output[channel] = own, own, labels[last]
        impurity += own * ((total - own) / total if grower.squared else math.log2(total / own))
        extreme = greater(extreme, greater(own, total - own))
    sample.size, node.n_channels, node.n_leaf_values = size, n_channels, n_channels
    node.total_weight, node.leaf_factor, node.reach, node.narrow = total, total, extreme / total, grower.narrow_sums
    node.gain_unit = (1 + (n_channels == 2)) / (total * scale) if grower.squared else 1 / (math.log(2) * scale)
    open_node(grower, total / scale, impurity / total)
    set_min_weight(grower, scale)
    return n_channels > 1


@inline
def _fill_classes(grower: Grower, scale: float, running: Sums) -> int:
    """Count the classes. `running` gets the total weight so far, at least at each class's last row."""
    sample, labels, size = grower.node.sample, grower.node.labels, grower.node.size
    weights, channels, n_channels = lanes.splat(grower.sum(0)), lanes.splat(np.int32(0)), 0
    passed = weights
    for i in range(0, size, lanes.WIDTH):
        if grower.narrow_sums:
            weight = lanes.convert(_copies_at(grower, i), grower.sum)
        else:
            weight = lanes.convert(_whole_weights(grower, i, scale), grower.sum)
        lanes.store(sample.weight + i, weight)
        if i + lanes.WIDTH < size and labels[i] == labels[i + lanes.WIDTH]:  # within one class
            lanes.store(sample.channel + i, n_channels)
            lanes.store(sample.amount + i, weight * int64(n_channels == 0))
            passed += weight
            continue
        if i:
            weights, passed = weights + lanes.total(passed), passed - passed
        place, label = lanes.positions() + i, lanes.load(labels + i)
        is_last = (label != lanes.load(labels + (i + 1))) & (place < size) | (place == size - 1)
        weights = lanes.running_total(weight, weights)
        channels = lanes.running_total(lanes.convert(is_last, np.int32), channels)
        lanes.store(running + i, weights)
        lanes.store(sample.amount + i, lanes.where(label == labels[0], weight, 0))
        lanes.store(sample.channel + i, lanes.where(place < size, channels - lanes.convert(is_last, np.int32), 0))
        n_channels += store_chosen(sample.channel_stop + n_channels, place + 1, is_last)
    return n_channels


@step
def summarise_targets(grower: Grower) -> int:
    node = grower.node
    if node.size == 1 and not is_set(grower.real_weight):
        _open_with_mean(grower, np.float64(node.copies[0]), grower.targets.values[node.rows[0]], 0.0)
        return 0
    low, high, weight = _gather_targets(grower)
    node.narrow = weight <= NARROW_TARGET_WEIGHT_MAX and not is_set(grower.real_weight)
    if is_set(grower.real_weight):
        weight = gather_real_weights(grower)
    mean, variance = _moments(grower, low, weight) if low != high else (0.0, 0.0)
    _open_with_mean(grower, weight, low + mean, variance)
    if low == high:
        return 0
    # The order of the rows shows in the mean's last bits, so amounts are measured from a point on a grid near it.
    span = greater(high - low, 1e-280)
    centre = low + np.rint(mean / span * _CENTRE_GRID) * (span / _CENTRE_GRID)
    _fill_amounts(grower, weight, centre, greater(greater(high - centre, centre - low), span / 2))
    return 1


@inline
def _open_with_mean(grower: Grower, weight: float, mean: float, variance: float) -> None:
    node = grower.node
    node.n_leaf_values, node.leaf_output[0], node.leaf_factor = 1, 0, 1
    node.leaf_amount[0] = mean * grower.targets.value_unit
    open_node(grower, weight, variance)


@inline
def _gather_targets(grower: Grower) -> tuple[float, float, float]:
    """Give the lowest, the highest, and the number of copies."""
    node, targets = grower.node, grower.scratch.targets
    look_up(grower.targets.values, node.rows, targets, node.size)
    lanes.store(targets + node.size, targets[0])
    low, high, copies = lanes.load(targets), lanes.load(targets), _copies_at(grower, 0)
    for i in range(lanes.WIDTH, node.size, lanes.WIDTH):
        chunk, copies = lanes.load(targets + i), copies + _copies_at(grower, i)
        low, high = lanes.minimum(low, chunk), lanes.maximum(high, chunk)
    return lanes.smallest(low), lanes.largest(high), np.float64(lanes.total(copies))


@inline
def _moments(grower: Grower, origin: float, weight: float) -> tuple[float, float]:
    """The mean above `origin`, and the variance."""
    node, first, second = grower.node, lanes.splat(0.0), lanes.splat(0.0)
    for i in range(0, node.size, lanes.WIDTH):
        offset = lanes.load(grower.scratch.targets + i) - origin
        weighted = offset * lanes.convert(_copies_at(grower, i), np.float64)
        if is_set(grower.real_weight):
            weighted *= lanes.load(view(node.sample.weight, np.float64) + i)
        first, second = first + weighted, second + weighted * offset
    mean = lanes.total(first) / weight
    return mean, greater(lanes.total(second) / weight - mean * mean, 0)


@inline
def _fill_amounts(grower: Grower, weight: float, centre: float, reach: float) -> None:
    node, sample = grower.node, grower.node.sample
    amount_scale = _NARROW_SUM / weight if node.narrow else power_of_two_below(WIDE_SUM / weight)
    weight_scale, factor = 1.0 if node.narrow else amount_scale, 1 / reach
    weights, amounts, falls = lanes.splat(0.0), lanes.splat(0.0), lanes.splat(0.0)
    for i in range(0, node.size, lanes.WIDTH):
        copies = _copies_at(grower, i)
        offset = (lanes.load(grower.scratch.targets + i) - centre) * factor * amount_scale
        if node.narrow:
            amount = lanes.rounded(offset) * lanes.convert(copies, np.float64)
            lanes.store(view(sample.weight, np.int32) + i, copies)
            lanes.store(view(sample.amount, np.int32) + i, lanes.convert(amount, np.int32))
        else:
            own, whole = _own_weights(grower, i), _whole_weights(grower, i, weight_scale)
            amount, weights = lanes.rounded(offset * own) * lanes.convert(copies, np.float64), weights + whole
            lanes.store(view(sample.weight, np.float64) + i, whole)
            lanes.store(view(sample.amount, np.float64) + i, amount)
        lanes.store(sample.channel + i, lanes.convert(amount < 0, np.int32))
        amounts, falls = amounts + amount, falls + lanes.minimum(amount, 0)
    if node.narrow:
        totals, node.total_weight = view(node.totals, np.int32), weight
        totals[0], totals[1] = lanes.total(amounts), lanes.total(falls)
    else:
        wide_totals, node.total_weight = view(node.totals, np.float64), lanes.total(weights)
        wide_totals[0], wide_totals[1] = lanes.total(amounts), lanes.total(falls)
    sample.size, node.n_channels, node.reach = node.size, 2, amount_scale / weight_scale + 1
    per_amount = reach / amount_scale
    node.gain_unit = per_amount * per_amount / weight
    set_min_weight(grower, weight_scale)
