"""Numeric targets, for the histogram search. Small nodes get narrow sums, unless they are split together.

Several outputs of classes come here too, since Gini impurity is the squared error of the classes' indicators. An output
of two classes needs only the second's, counted twice. A *column* is an output's targets, or one such indicator.
"""

import math

import numpy as np

from ...compile.kernel import Stage, inline, step
from ...compile.structs import Float64s, Int32s, Struct, aligned_empty
from ...simd import lanes
from ...simd.lanes import WIDTH
from ...simd.lookups import look_up
from ...simd.numbers import bit_length, greater, int64, lesser, round_down, round_up
from ...simd.pointers import is_set, view
from ..splitting.packed import has_indicators, indicators_in_word
from ..state import Leaf, Node, Targets
from ..workspace import Workspace
from .weights import (
    WIDE_SUM,
    copies_at,
    fill_whole_weights,
    gather_real_weights,
    power_of_two_below,
    real_weights_at,
    set_min_weight,
    set_weight_and_impurity,
    total_copies,
)

NARROW_TARGET_WEIGHT_MAX = 512  # beyond this, 31 bits shared among the rows would blur targets by over 1e-6
_NARROW_RATIO_MAX = 1024  # between positive targets that may not be shifted, or the least would lose its digits
_PACKED_WEIGHT_MAX = 2**20  # the same for the bits that an int64 has left beside the weight
_NARROW_SUM = float(2**31 - 2**12)
_CENTRE_GRID = float(2**24)
LEAST_SPAN = 1e-280


class TargetColumns(Struct):
    count: int
    output_of: Int32s  # these three are by column, and only for classes
    class_of: Int32s
    stands_for_two: Int32s
    are_alike: int  # whether they are indicators that all stand for two, or all for one


class _Summariser(Stage):
    node: Node
    targets: Targets
    columns: TargetColumns
    has_narrow_nodes: int
    gathered: Float64s  # columns by the node's rows. A column is a channel if it varies in the node
    column_of: Int32s  # these three are by channel
    centre: Float64s
    factor: Float64s
    reach: float  # the farthest that a target, times its factor, lies from its centre
    variance: float  # the greatest of a channel, times its factor squared


def new_target_columns(workspace: Workspace) -> TargetColumns:
    targets = workspace.targets
    if targets.labels is None:
        return TargetColumns(count=targets.n_outputs)
    output_of = np.repeat(np.arange(targets.n_outputs, dtype=np.int32), targets.n_classes)
    is_of_two = targets.n_classes[output_of] == 2
    classes = np.flatnonzero(~is_of_two | (np.diff(output_of, append=-1) != 0)).astype(np.int32)
    return TargetColumns(
        count=len(classes),
        output_of=output_of[classes],
        class_of=classes,
        stands_for_two=is_of_two[classes].astype(np.int32),
        are_alike=is_of_two.all() or not is_of_two.any(),
    )


def has_narrow_nodes(workspace: Workspace) -> bool:
    return workspace.bag.real_weight is None and workspace.has_middling_nodes


def new_target_summariser(workspace: Workspace) -> Stage:
    columns = workspace.shared(new_target_columns)
    workspace.node.packed = aligned_empty(columns.count * workspace.room, np.int64)
    workspace.node.indicator_amounts = None if columns.class_of is None else np.empty(2 * columns.count)
    return _Summariser(
        run=_summarise.given(workspace.criterion),
        node=workspace.node,
        targets=workspace.targets,
        columns=columns,
        has_narrow_nodes=has_narrow_nodes(workspace),
        gathered=aligned_empty(columns.count * workspace.room),
        column_of=np.empty(columns.count, np.int32),
        centre=np.empty(columns.count),
        factor=np.empty(columns.count),
    )


@step
def _summarise(stage: _Summariser) -> int:
    node, leaf = stage.node, stage.node.leaf
    has_real_weights = is_set(node.bag.real_weight)
    leaf.n_values, leaf.divisor = 0, 1
    if node.size == 1 and not has_real_weights:
        _summarise_one_row(stage)
        return 0
    weight = gather_real_weights(node) if has_real_weights else total_copies(node)
    node.suits_narrow_sums = weight <= NARROW_TARGET_WEIGHT_MAX and not has_real_weights
    node.sample.size, node.sample.stride = node.size, round_up(node.size, WIDTH) + WIDTH
    node.packed_weight_bits = bit_length(int64(weight)) if weight <= _PACKED_WEIGHT_MAX and not has_real_weights else 0
    node.n_channels = stage.reach = stage.variance = 0
    for column in range(
        stage.columns.count if stage.has_several_outputs else 1
    ):  # all first, so that their reads overlap
        _gather(stage, column)
    impurity = 0.0
    for column in range(stage.columns.count if stage.has_several_outputs else 1):
        impurity += _summarise_column(stage, column, weight)
    set_weight_and_impurity(node, weight, impurity / node.n_outputs if stage.has_several_outputs else impurity)
    if node.n_channels == 0:
        return 0
    node.is_narrow = node.suits_narrow_sums & stage.has_narrow_nodes
    if stage.has_several_outputs and stage.columns.are_alike and node.packed_weight_bits:
        _centre_on_whole_amounts(stage, weight)
    _fill_sample(stage, weight)
    return 1


@inline
def _summarise_one_row(stage: _Summariser) -> None:
    node, targets = stage.node, stage.targets
    for output in range(node.n_outputs if stage.has_several_outputs else 1):
        cell = output * targets.n_rows + node.rows[0]
        if stage.has_several_outputs and is_set(targets.labels):
            _add_to_leaf(node.leaf, targets.labels[cell], 1.0)
        else:
            _add_to_leaf(node.leaf, output, targets.values[cell] * targets.value_unit)
    set_weight_and_impurity(node, np.float64(node.copies[0]), 0.0)


@inline
def _summarise_column(stage: _Summariser, column: int, weight: float) -> float:
    """Add its prediction to the leaf, make it a channel if it varies, and give its impurity."""
    node, channel = stage.node, stage.node.n_channels
    targets = stage.gathered + column * node.sample.stride
    low, high = _range_of(stage, column, targets)
    mean_above_low, impurity = _moments(node, targets, low, weight) if low != high else (0.0, 0.0)
    mean, times = low + mean_above_low, 1
    if stage.has_several_outputs and is_set(stage.columns.class_of):
        times += stage.columns.stands_for_two[column]
        if times == 2 and mean < 1:
            _add_to_leaf(node.leaf, stage.columns.class_of[column] - 1, 1 - mean)
        if mean > 0:
            _add_to_leaf(node.leaf, stage.columns.class_of[column], mean)
    else:
        _add_to_leaf(node.leaf, column, mean * stage.targets.value_unit)
    if low == high:
        return 0.0
    stage.variance = greater(stage.variance, times * impurity)
    if not stage.impurity_is_variance:
        impurity = _mean_loss(node, targets, mean, weight)
    if not stage.may_shift_targets and _least_positive(targets, node.size) * _NARROW_RATIO_MAX < high:
        node.suits_narrow_sums = node.packed_weight_bits = 0
    # The order of the rows shows in the mean's last bits, so amounts are measured from a point on a grid near it.
    span = greater(high - low, LEAST_SPAN)
    centre = stage.centre[channel] = low + np.rint(mean_above_low / span * _CENTRE_GRID) * (span / _CENTRE_GRID)
    factor = stage.factor[channel] = math.sqrt(2) if times == 2 else 1.0
    stage.reach = greater(stage.reach, factor * greater(greater(high - centre, centre - low), span / 2))
    stage.column_of[channel] = column
    node.n_channels = channel + 1
    return times * impurity


@inline
def _add_to_leaf(leaf: Leaf, output: int, amount: float) -> None:
    leaf.output[leaf.n_values], leaf.amount[leaf.n_values] = output, amount
    leaf.n_values += 1


@inline
def _gather(stage: _Summariser, column: int) -> None:
    """A column of classes gets their labels for now, in the room of the sample's lines."""
    node, n_rows, start = stage.node, stage.targets.n_rows, column * stage.node.sample.stride
    if stage.has_several_outputs and is_set(stage.columns.class_of):
        labels = stage.targets.labels + stage.columns.output_of[column] * n_rows
        look_up(labels, node.rows, node.sample.channel + start, node.size)
    else:
        look_up(stage.targets.values + column * n_rows, node.rows, stage.gathered + start, node.size)


@inline
def _range_of(stage: _Summariser, column: int, targets: Float64s) -> tuple[float, float]:
    """Also pads the targets with copies of the first."""
    node = stage.node
    if stage.has_several_outputs and is_set(stage.columns.class_of):
        labels = node.sample.channel + column * node.sample.stride
        for i in range(0, node.size, WIDTH):
            lanes.store(
                targets + i, lanes.convert(lanes.load(labels + i) == stage.columns.class_of[column], np.float64)
            )
    last = round_down(node.size - 1, WIDTH)
    low = high = lanes.where(lanes.first(node.size - last), lanes.load(targets + last), targets[0])
    lanes.store(targets + last, low)
    for i in range(0, last, WIDTH):
        low = lanes.minimum(low, lanes.load(targets + i))
        high = lanes.maximum(high, lanes.load(targets + i))
    return lanes.smallest(low), lanes.largest(high)


@inline
def _moments(node: Node, targets: Float64s, origin: float, weight: float) -> tuple[float, float]:
    """The mean above `origin`, and the variance."""
    sums = squares = lanes.splat(0.0)
    for i in range(0, node.size, WIDTH):
        offset = lanes.load(targets + i) - origin
        weighted = offset * lanes.convert(copies_at(node, i), np.float64)
        if is_set(node.bag.real_weight):
            weighted *= lanes.load(view(node.sample.weight, np.float64) + i)
        sums += weighted
        squares += weighted * offset
    mean = lanes.total(sums) / weight
    return mean, greater(lanes.total(squares) / weight - mean * mean, 0)


@inline
def _mean_loss(node: Node, targets: Float64s, mean: float, weight: float) -> float:
    """Without real weights."""
    losses = lanes.splat(0.0)
    for i in range(0, node.size, WIDTH):
        losses += lanes.convert(copies_at(node, i), np.float64) * node.loss(lanes.load(targets + i), lanes.splat(mean))
    return greater(lanes.total(losses) / weight, 0)


@inline
def _least_positive(targets: Float64s, size: int) -> float:
    least = lanes.splat(np.inf)
    for i in range(0, size, WIDTH):
        least = lanes.minimum(least, lanes.where(lanes.load(targets + i) > 0, lanes.load(targets + i), np.inf))
    return lanes.smallest(least)


@inline
def _centre_on_whole_amounts(stage: _Summariser, weight: float) -> None:
    """An indicator's two amounts then need no rounding, so narrow sums blur nothing, however heavy the node."""
    stage.node.is_narrow, stage.reach, scale = 1, stage.factor[0], _narrow_scale(weight)
    for channel in range(stage.node.n_channels):
        stage.centre[channel] = np.rint(stage.centre[channel] * scale) / scale


@inline
def _narrow_scale(weight: float) -> float:
    return np.floor(_NARROW_SUM / weight)


@inline
def _fill_sample(stage: _Summariser, weight: float) -> None:
    """Amounts are scaled so that their sum just fits."""
    node = stage.node
    amount_scale = _narrow_scale(weight) if node.is_narrow else power_of_two_below(_wide_sum(stage) / weight)
    weight_scale = 1.0 if node.packed_weight_bits else amount_scale
    per_reach = 1 / stage.reach
    for channel in range(node.n_channels if stage.has_several_outputs else 1):
        _fill_amounts(stage, channel, stage.factor[channel] * per_reach, amount_scale)
    node.total_weight = _fill_weights(node, weight, weight_scale)
    node.reach = amount_scale / weight_scale + 1
    node.origin, node.per_amount = stage.centre[0], stage.reach / amount_scale * weight_scale
    if not stage.may_shift_targets:  # rounded as the amount of a target of 0 is
        node.amount_offset = np.rint(stage.centre[0] * per_reach * amount_scale) / weight_scale
    node.gain_unit = node.gain_scale(node.total_weight) / (weight_scale * node.n_outputs)
    for _ in range(node.impurity_power):
        node.gain_unit *= node.per_amount
    set_min_weight(node, weight_scale)


@inline
def _wide_sum(stage: _Summariser) -> float:
    """What the amounts would add up to if all were at the reach. On average they are within a standard deviation."""
    bits = stage.node.packed_weight_bits
    if bits == 0:
        return WIDE_SUM
    share_of_reach = math.sqrt(stage.variance) / stage.reach if stage.variance > LEAST_SPAN else 1.0
    return lesser(WIDE_SUM, (1 << (62 - bits)) / share_of_reach)


@inline
def _fill_amounts(stage: _Summariser, channel: int, per_reach: float, amount_scale: float) -> None:
    node, sample, start = stage.node, stage.node.sample, channel * stage.node.sample.stride
    centre, negative_line = stage.centre[channel], channel + node.n_channels
    targets = stage.gathered + stage.column_of[channel] * sample.stride
    amounts = negative_amounts = lanes.splat(0.0)
    for i in range(0, node.size, WIDTH):
        copies = lanes.convert(copies_at(node, i), np.float64)
        offset = (lanes.load(targets + i) - centre) * per_reach * amount_scale
        if node.is_narrow:
            amount = lanes.rounded(offset) * copies
            lanes.store(view(sample.amount, np.int32) + (start + i), lanes.convert(amount, np.int32))
        else:
            amount = lanes.rounded(offset * real_weights_at(node, i)) * copies
            lanes.store(view(sample.amount, np.float64) + (start + i), amount)
        lanes.store(
            sample.channel + (start + i), lanes.where(amount < 0, lanes.splat(np.int32(negative_line)), channel)
        )
        if not has_indicators(node):
            packed = (lanes.whole(amount) << node.packed_weight_bits) | lanes.convert(copies_at(node, i), np.int64)
            lanes.store(node.packed + (start + i), packed)
        amounts += amount
        negative_amounts += lanes.minimum(amount, 0)
    if has_indicators(node) and node.packed_weight_bits:
        for target in range(2):
            node.indicator_amounts[2 * channel + target] = np.rint((target - centre) * per_reach * amount_scale)
        _pack_indicators(node, channel, targets)
    if node.is_narrow:
        view(node.totals, np.int32)[channel] = lanes.total(amounts)
        view(node.totals, np.int32)[negative_line] = lanes.total(negative_amounts)
    else:
        view(node.totals, np.float64)[channel] = lanes.total(amounts)
        view(node.totals, np.float64)[negative_line] = lanes.total(negative_amounts)


@inline
def _pack_indicators(node: Node, channel: int, targets: Float64s) -> None:
    """A word lies in the place of its first channel."""
    field = channel % indicators_in_word(node)
    words = node.packed + (channel - field) * node.sample.stride
    for i in range(0, node.size, WIDTH):
        weight = lanes.convert(copies_at(node, i), np.int64)
        of_class = lanes.where(lanes.load(targets + i) > 0, weight << ((field + 1) * node.packed_weight_bits), 0)
        lanes.store(words + i, of_class | (lanes.load(words + i) if field else weight))


@inline
def _fill_weights(node: Node, weight: float, weight_scale: float) -> float:
    """Give their total."""
    if node.is_narrow:
        for i in range(0, node.size, WIDTH):
            lanes.store(view(node.sample.weight, np.int32) + i, copies_at(node, i))
        return weight
    return fill_whole_weights(node, weight_scale)
