"""One output of classes, for the histogram search. A node's rows are in the order of their classes."""

import numpy as np

from ...compile.kernel import Stage, inline, step
from ...compile.structs import aligned_empty
from ...simd import lanes
from ...simd.compress import store_chosen
from ...simd.lanes import WIDTH
from ...simd.numbers import greater, int64
from ..criteria.criterion import Criterion
from ..state import Node, Sums
from ..workspace import Workspace
from .weights import (
    WIDE_SUM,
    copies_at,
    gather_real_weights,
    power_of_two_below,
    set_min_weight,
    set_weight_and_impurity,
    total_copies,
    whole_weights_at,
)

NARROW_CLASS_WEIGHT_MAX = 1 << 24  # float32 holds whole numbers up to here


class _Summariser(Stage):
    node: Node
    running_weight: Sums  # by row: the total so far, at least at each class's last row


def class_precision(workspace: Workspace) -> Criterion:
    """The criterion with narrow sums, if every node of every tree can have them."""
    whole_weight, sampling = workspace.targets.whole_weight, workspace.sampling
    heaviest = sampling.most_copies * (1 if whole_weight is None else int(whole_weight.max()))
    is_narrow = workspace.bag.real_weight is None and heaviest < NARROW_CLASS_WEIGHT_MAX
    return workspace.criterion.narrowed if is_narrow else workspace.criterion


def new_class_summariser(workspace: Workspace) -> Stage:
    run = _summarise.given(class_precision(workspace))
    return _Summariser(run=run, node=workspace.node, running_weight=aligned_empty(workspace.room))


@step
def _summarise(stage: _Summariser) -> int:
    node = stage.node
    leaf = stage.node.leaf
    running_weight = stage.running_weight
    if stage.has_narrow_sums and node.labels[0] == node.labels[node.size - 1]:
        _summarise_pure(node)
        return 0
    scale = 1.0
    if not stage.has_narrow_sums:
        scale = power_of_two_below(WIDE_SUM / gather_real_weights(node))
    n_channels = _fill_sample(node, scale, running_weight)
    total = np.float64(running_weight[node.size - 1])
    weight_before = loss = farthest = 0.0
    for channel in range(n_channels):
        last_row = node.sample.channel_stop[channel] - 1
        class_weight = running_weight[last_row] - weight_before
        weight_before = np.float64(running_weight[last_row])
        node.totals[channel] = leaf.amount[channel] = class_weight
        leaf.output[channel] = node.labels[last_row]
        loss += class_weight * node.loss(class_weight, total)
        farthest = greater(farthest, greater(class_weight, total - class_weight))
    node.sample.size = node.size
    node.n_channels = leaf.n_values = n_channels
    node.total_weight = leaf.divisor = total
    node.reach = farthest / total
    node.origin, node.per_amount = 1, -1  # from the first class's share to the second's
    node.is_narrow = node.suits_narrow_sums = stage.has_narrow_sums
    node.gain_unit = node.gain_scale(total) / scale * (2 if node.mirrors_two_classes and n_channels == 2 else 1)
    set_weight_and_impurity(node, total / scale, loss / total)
    set_min_weight(node, scale)
    return n_channels > 1


@inline
def _summarise_pure(node: Node) -> None:
    node.leaf.n_values = node.leaf.divisor = node.leaf.amount[0] = 1
    node.leaf.output[0] = node.labels[0]
    set_weight_and_impurity(node, total_copies(node), 0.0)


@inline
def _fill_sample(node: Node, scale: float, running_weight: Sums) -> int:
    """Gives the number of classes that are present."""
    sample, labels, size = node.sample, node.labels, node.size
    running = skipped = lanes.splat(node.sum(0))  # `skipped` has the weight that `running` does not hold yet
    classes_ended = lanes.splat(np.int32(0))
    n_channels = 0
    for i in range(0, size, WIDTH):
        if node.has_narrow_sums:
            weight = lanes.convert(copies_at(node, i), node.sum)
        else:
            weight = lanes.convert(whole_weights_at(node, i, scale), node.sum)
        lanes.store(sample.weight + i, weight)
        if i + WIDTH < size and labels[i] == labels[i + WIDTH]:  # no class ends here, so no running total is needed
            lanes.store(sample.channel + i, n_channels)
            lanes.store(sample.amount + i, weight * int64(n_channels == 0))
            skipped += weight
            continue
        if i:
            running += lanes.total(skipped)
            skipped = lanes.splat(node.sum(0))
        place, label = lanes.positions() + i, lanes.load(labels + i)
        is_last = ((label != lanes.load(labels + (i + 1))) & (place < size)) | (place == size - 1)
        running = lanes.running_total(weight, running)
        classes_ended = lanes.running_total(lanes.convert(is_last, np.int32), classes_ended)
        lanes.store(running_weight + i, running)
        lanes.store(sample.amount + i, lanes.where(label == labels[0], weight, 0))
        lanes.store(sample.channel + i, lanes.where(place < size, classes_ended - lanes.convert(is_last, np.int32), 0))
        n_channels += store_chosen(sample.channel_stop + n_channels, place + 1, is_last)
    return n_channels
