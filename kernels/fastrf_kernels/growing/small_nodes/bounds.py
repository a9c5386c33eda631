"""Monotonic constraints for 16 nodes, by the rules of ../monotonic.py."""

import numpy as np

from ...compile.kernel import Stage, step
from ...simd import lanes
from ...simd.lanes import WIDTH
from ...simd.numbers import lowest_bit, without_lowest_bit
from ...simd.pointers import on_stack
from ..monotonic import VECTOR_SLACK, Monotonic, inherit_bounds, new_monotonic
from ..workspace import Workspace
from .state import SmallNodes, amounts_of_row, new_small_nodes


class _Bounds(Stage):
    nodes: SmallNodes
    monotonic: Monotonic


def new_bounds(workspace: Workspace) -> dict[str, Stage]:
    criterion, nodes, monotonic = (
        workspace.criterion.narrowed,
        workspace.shared(new_small_nodes),
        workspace.shared(new_monotonic),
    )
    assert monotonic
    nodes.trends = monotonic.trends if criterion.is_regression else -monotonic.trends
    steps = {"bound": _bound, "pass_on_bounds": _pass_on_bounds.given(criterion)}
    return {name: _Bounds(run=run, nodes=nodes, monotonic=monotonic) for name, run in steps.items()}


@step
def _bound(stage: _Bounds) -> None:
    nodes, lower, upper = stage.nodes, on_stack(WIDTH, np.float64), on_stack(WIDTH, np.float64)
    for lane in range(WIDTH):
        index, parent = lanes.at(nodes.index, lane), lanes.at(nodes.parent, lane)
        lower[lane], upper[lane] = inherit_bounds(stage.monotonic, index, parent)
    first = (lanes.load(lower) - nodes.origin) / nodes.per_amount
    second = (lanes.load(upper) - nodes.origin) / nodes.per_amount
    nodes.least_mean = lanes.convert(lanes.minimum(first, second) - VECTOR_SLACK * nodes.reach, np.float32)
    nodes.greatest_mean = lanes.convert(lanes.maximum(first, second) + VECTOR_SLACK * nodes.reach, np.float32)


@step
def _pass_on_bounds(stage: _Bounds, split_lanes: int) -> None:
    """Keep the point between the two sides' means, for the children."""
    nodes, left = stage.nodes, lanes.splat(np.int32(0))
    for i in range(nodes.n_rows):
        left = lanes.where(nodes.best_keys[i] <= nodes.best_key, left + amounts_of_row(nodes, 0, i), left)
    left_mean = lanes.convert(left, np.float64) / lanes.convert(nodes.left_weight, np.float64)
    right_weight = lanes.convert(nodes.total_weight - nodes.left_weight, np.float64)
    right_mean = lanes.convert(nodes.totals[0] - left, np.float64) / right_weight
    middle = nodes.origin + nodes.per_amount * (left_mean + right_mean) / 2
    while split_lanes:
        lane, split_lanes = lowest_bit(split_lanes), without_lowest_bit(split_lanes)
        stage.monotonic.middle[lanes.at(nodes.index, lane)] = lanes.at(middle, lane)
