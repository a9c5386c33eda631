"""Summarise 16 nodes, as summaries/classes.py and summaries/targets.py do one."""

import math

import numpy as np

from ...compile.kernel import Stage, inline, step
from ...compile.structs import Float64Vectors, empty_vectors
from ...simd import lanes
from ...simd.lanes import WIDTH, Lanes
from ...simd.lookups import look_up
from ...simd.numbers import int64
from ...simd.pointers import is_set, view
from ..state import Targets
from ..summaries.targets import LEAST_SPAN, TargetColumns, new_target_columns
from ..workspace import Workspace
from .state import ROOM, SmallNodes, amounts_of_row, new_small_nodes

_SPAN_TIMES_WEIGHT = 2.0**32  # centred amounts add up to at most a quarter of this on either side


class _Summariser(Stage):
    nodes: SmallNodes
    targets: Targets  # this and the rest are not for one output of classes
    columns: TargetColumns
    values: Float64Vectors  # columns by rows
    lowest: Float64Vectors  # by column


def new_summariser(workspace: Workspace) -> Stage:
    criterion, nodes = workspace.criterion.narrowed, workspace.shared(new_small_nodes)
    if not criterion.is_regression:
        return _Summariser(run=_summarise_classes.given(criterion), nodes=nodes)
    columns = workspace.shared(new_target_columns)
    return _Summariser(
        run=_summarise_targets.given(criterion),
        nodes=nodes,
        targets=workspace.targets,
        columns=columns,
        values=empty_vectors(columns.count * ROOM, np.float64),
        lowest=empty_vectors(columns.count, np.float64),
    )


@step
def _summarise_classes(stage: _Summariser) -> None:
    """Rows are in class order, so a row's channel is the number of changes before it."""
    nodes, labels = stage.nodes, stage.nodes.labels
    channels = nodes.channels[0] = lanes.splat(np.int32(0))
    for i in range(1, nodes.n_rows):
        channels = nodes.channels[i] = lanes.where(
            (labels[i] != labels[i - 1]) & (nodes.size > i), channels + 1, channels
        )
    nodes.n_channels = lanes.largest(channels) + 1
    nodes.is_impure = lanes.minimum(channels, 1)
    weight, loss = lanes.convert(nodes.total_weight, np.float64), lanes.splat(0.0)
    for channel in range(nodes.n_channels):
        total = lanes.splat(np.int32(0))
        for i in range(nodes.n_rows):
            total += amounts_of_row(nodes, channel, i)
        nodes.totals[channel] = total
        class_weight = lanes.convert(total, np.float64)
        loss += class_weight * nodes.loss(lanes.maximum(class_weight, 1), weight)
    nodes.impurity = loss / weight
    times = 2.0 if nodes.mirrors_two_classes and nodes.n_channels == 2 else 1.0
    nodes.gain_unit = lanes.splat(times) * nodes.gain_scale(weight)
    nodes.origin = nodes.reach = lanes.splat(1.0)
    nodes.per_amount = lanes.splat(-1.0)  # from the first class's share to the second's


@step
def _summarise_targets(stage: _Summariser) -> None:
    """Every column is a channel, even where it is constant. All share one scale."""
    nodes = stage.nodes
    n_columns = nodes.n_channels = stage.columns.count if stage.has_several_outputs else 1
    span = lanes.splat(0.0)
    for column in range(n_columns):
        span = lanes.maximum(span, _gather(stage, column) * math.sqrt(_times(stage, column)))
    nodes.is_impure = lanes.convert(span > 0, np.int32)
    weight = lanes.convert(nodes.total_weight, np.float64)
    nodes.reach = _SPAN_TIMES_WEIGHT / weight
    scale = nodes.reach / lanes.maximum(span, LEAST_SPAN)
    nodes.per_amount = 1 / scale
    impurity = lanes.splat(0.0)
    for column in range(n_columns):
        times = _times(stage, column)
        impurity += _summarise_column(stage, column, weight, scale * math.sqrt(times)) * times
    per_output = 1 / stage.targets.n_outputs
    nodes.impurity = impurity * per_output
    nodes.gain_unit = lanes.splat(per_output) * nodes.gain_scale(weight)
    for _ in range(nodes.impurity_power):
        nodes.gain_unit *= nodes.per_amount


@inline
def _times(stage: _Summariser, column: int) -> float:
    """How often the column counts."""
    if stage.has_several_outputs and is_set(stage.columns.class_of):
        return 1.0 + stage.columns.stands_for_two[column]
    return 1.0


@inline
def _gather(stage: _Summariser, column: int) -> Lanes:
    """Gives the span of its values."""
    nodes, targets, n_rows = stage.nodes, stage.targets, stage.nodes.n_rows
    rows, values = view(nodes.rows, np.int32), stage.values + column * n_rows
    if stage.has_several_outputs and is_set(stage.columns.class_of):
        labels = targets.labels + int64(stage.columns.output_of[column]) * targets.n_rows
        look_up(labels, rows, view(nodes.keys, np.int32), WIDTH * n_rows)
        for i in range(n_rows):
            values[i] = lanes.convert(nodes.keys[i] == stage.columns.class_of[column], np.float64)
    else:
        look_up(targets.values + column * targets.n_rows, rows, view(values, np.float64), WIDTH * n_rows)
    low = high = values[0]
    for i in range(1, n_rows):
        low, high = lanes.minimum(low, values[i]), lanes.maximum(high, values[i])
    stage.lowest[column] = low
    return high - low


@inline
def _summarise_column(stage: _Summariser, column: int, weight: Lanes, scale: Lanes) -> Lanes:
    """Write its amounts, and give its impurity. They are centred once they are whole, so no order of rows shows."""
    nodes, n_rows, low = stage.nodes, stage.nodes.n_rows, stage.lowest[column]
    values, amounts = stage.values + column * n_rows, nodes.amounts + column * n_rows
    sums = squares = steps = lanes.splat(0.0)
    for i in range(n_rows):
        above_low, copies = values[i] - low, lanes.convert(nodes.weights[i], np.float64)
        sums += above_low * copies
        squares += above_low * copies * above_low
        steps += lanes.rounded(above_low * scale) * copies
    per_weight = 1 / weight
    mean_above_low, centre = sums * per_weight, lanes.rounded(steps * per_weight)
    for i in range(n_rows):
        amounts[i] = lanes.convert(
            (lanes.rounded((values[i] - low) * scale) - centre) * lanes.convert(nodes.weights[i], np.float64), np.int32
        )
    nodes.totals[column] = lanes.convert(steps - centre * weight, np.int32)
    nodes.mean = low + mean_above_low
    nodes.origin, nodes.amount_offset = low + centre * nodes.per_amount, centre + low * scale
    if stage.impurity_is_variance:
        return lanes.maximum(squares * per_weight - mean_above_low * mean_above_low, 0)
    loss = lanes.splat(0.0)
    for i in range(n_rows):
        loss += lanes.convert(nodes.weights[i], np.float64) * nodes.loss(values[i], nodes.mean)
    return lanes.where(sums > 0, lanes.maximum(loss * per_weight, 0), 0)
