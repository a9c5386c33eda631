"""Bound the gain of a sparse column by the rows that store it, so that most columns' values need never be read.

The zeros of a column stay together. So no split saves more loss than one that sets each other row apart.
"""

import numpy as np

from ...compile.kernel import inline
from ...compile.structs import Float64s, Int32s, Struct
from ...simd.numbers import greater
from ..state import Node
from ..workspace import Workspace

_ROUNDING_MARGIN = 1 + 1e-10


class Bound(Struct):
    node: Node
    loss: float  # the node's; this and the next are for classes, in the units of the sample
    zeros: Float64s  # their weight in each class


def new_bound(workspace: Workspace) -> Bound:
    return Bound(node=workspace.node, zeros=np.empty(workspace.targets.n_values))


@inline
def open_bound(bound: Bound) -> None:
    """Once for each node."""
    if bound.gain_is_loss_saved and not bound.is_regression:
        bound.loss = _class_loss(bound.node, bound.node.totals, bound.node.total_weight)


@inline
def gain_ceiling(bound: Bound, places: Int32s, count: int) -> float:
    """Of a column that is stored at these places of the node, but not at all of them."""
    node = bound.node
    saved = _saved_of_targets(node, places, count) if node.is_regression else _saved_of_classes(bound, places, count)
    return saved / node.gain_scale(node.total_weight)


@inline
def _saved_of_targets(node: Node, places: Int32s, count: int) -> float:
    """A set of rows that gets a mean of its own saves what that mean loses against the node's."""
    saved = 0.0
    for output in range(node.n_outputs):
        amounts, mean = node.sample.amount + output * node.sample.stride, node.totals[output] / node.total_weight
        weight, amount = node.total_weight, node.totals[output]
        for i in range(count):
            row_weight, row_amount = node.sample.weight[places[i]], amounts[places[i]]
            saved += row_weight * node.loss(row_amount / row_weight, mean)
            weight, amount = weight - row_weight, amount - row_amount
        saved += weight * node.loss(amount / weight, mean)
    return saved * _ROUNDING_MARGIN


@inline
def _saved_of_classes(bound: Bound, places: Int32s, count: int) -> float:
    node, sample, zeros, weight = bound.node, bound.node.sample, bound.zeros, bound.node.total_weight
    for channel in range(node.n_channels):
        zeros[channel] = node.totals[channel]
    for i in range(count):
        weight -= sample.weight[places[i]]
        for output in range(node.n_outputs):
            zeros[sample.channel[output * sample.stride + places[i]]] -= sample.weight[places[i]]
    return bound.loss * _ROUNDING_MARGIN - _class_loss(node, zeros, weight)


@inline
def _class_loss(node: Node, class_weights: Float64s, weight: float) -> float:
    loss = 0.0
    for channel in range(node.n_channels):
        loss += class_weights[channel] * node.loss(greater(class_weights[channel], 1), weight)
    return loss
