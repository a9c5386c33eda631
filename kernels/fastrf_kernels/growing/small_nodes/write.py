"""Write 16 nodes into the tree, and queue their children.

Children are consecutive nodes, so they are written as vectors: each as the leaf of its first row. One that is not that
is written again when its turn comes. A leaf that is more than a class or a mean is handed back to the general stages.
"""

from typing import NamedTuple

import numpy as np

from ...compile.checks import CHECKED
from ...compile.kernel import Stage, inline, step
from ...compile.structs import Int32s
from ...forest.arrays import LEAF
from ...simd import lanes
from ...simd.compress import store_chosen
from ...simd.lanes import WIDTH, Lanes
from ...simd.lookups import look_up
from ...simd.numbers import count_bits, int64, lowest_bit, without_lowest_bit
from ...simd.pointers import on_stack, view
from ..leaves import stored_impurity
from ..node import Splitter
from ..places import TOO_DEEP, Place, Stack, new_stack, push
from ..state import Targets
from ..workspace import Workspace
from .queues import enqueue
from .state import SmallNodes, new_small_nodes, place_in

_ROOM = 2 * WIDTH  # for children
_FIELDS_ROOM = 5 * _ROOM


class _Writer(Stage):
    nodes: SmallNodes
    splitter: Splitter
    targets: Targets
    stack: Stack


class _Children(NamedTuple):
    parent: Int32s
    start: Int32s
    size: Int32s
    depth: Int32s
    weight: Int32s


def new_writer(workspace: Workspace, splitter: Splitter) -> Stage:
    return _Writer(
        run=_write.given(workspace.criterion.narrowed),
        nodes=workspace.shared(new_small_nodes),
        splitter=splitter,
        targets=workspace.targets,
        stack=workspace.shared(new_stack),
    )


@step
def _write(writer: _Writer, split_lanes: int, leaf_lanes: int) -> None:
    tree, n_children = writer.splitter.tree, 2 * count_bits(split_lanes)
    _write_leaves(writer, leaf_lanes)
    _write_splits(writer, split_lanes)
    children = _list_children(writer.nodes, split_lanes, on_stack(_FIELDS_ROOM, np.int32))
    for first in range(0, n_children, WIDTH):
        _write_children(writer, children, first, lanes.first(n_children - first))
    tree.n_nodes += n_children


@inline
def _writes_means(writer: _Writer) -> bool:
    """Whether a leaf is just the mean of its targets."""
    return writer.is_regression & (not writer.has_several_outputs) & (not writer.is_monotonic)


@inline
def _hand_back(writer: _Writer, place: Place) -> None:
    push(writer.stack, Place(place.index, place.parent, place.start, place.size, TOO_DEEP))


@inline
def _write_leaves(writer: _Writer, remaining: int) -> None:
    nodes, tree = writer.nodes, writer.splitter.tree
    while remaining:
        lane, remaining = lowest_bit(remaining), without_lowest_bit(remaining)
        if _writes_means(writer):
            index = lanes.at(nodes.index, lane)
            tree.kind[index], tree.feature[index] = LEAF, 0
            tree.threshold[index] = lanes.at(nodes.mean, lane) * writer.targets.value_unit
            tree.impurity[index] = stored_impurity(lanes.at(nodes.impurity, lane))
        else:
            _hand_back(writer, place_in(nodes, lane))


@inline
def _write_splits(writer: _Writer, remaining: int) -> None:
    nodes, tree, child = writer.nodes, writer.splitter.tree, writer.splitter.tree.n_nodes
    while remaining:
        lane, remaining = lowest_bit(remaining), without_lowest_bit(remaining)
        if CHECKED:
            n_left, size = lanes.at(nodes.n_left, lane), lanes.at(nodes.size, lane)
            assert nodes.min_leaf_rows <= n_left <= size - nodes.min_leaf_rows, "a split leaves a side too small"
        index = lanes.at(nodes.index, lane)
        tree.kind[index], tree.feature[index] = lanes.at(nodes.best_kind, lane), lanes.at(nodes.best_feature, lane)
        tree.child[index], tree.impurity[index] = child, stored_impurity(lanes.at(nodes.impurity, lane))
        between = view(tree.threshold + index, np.int32)
        between[0], between[1] = lanes.at(nodes.row_below, lane), lanes.at(nodes.row_above, lane)
        child += 2


@inline
def _list_children(nodes: SmallNodes, split_lanes: int, room: Int32s) -> _Children:
    children = _Children(room, room + _ROOM, room + 2 * _ROOM, room + 3 * _ROOM, room + 4 * _ROOM)
    _list_pairs(children.parent, nodes.index, nodes.index, split_lanes)
    _list_pairs(children.start, nodes.start, nodes.start + nodes.n_left, split_lanes)
    _list_pairs(children.size, nodes.n_left, nodes.size - nodes.n_left, split_lanes)
    _list_pairs(children.depth, nodes.depth + 1, nodes.depth + 1, split_lanes)
    _list_pairs(children.weight, nodes.left_weight, nodes.total_weight - nodes.left_weight, split_lanes)
    return children


@inline
def _list_pairs(out: Int32s, left: Lanes, right: Lanes, split_lanes: int) -> None:
    first, second = lanes.interleaved(left, right)
    is_split = lanes.splat(np.int32(split_lanes)) >> (lanes.positions() >> 1)
    count = store_chosen(out, first, is_split & 1 != 0)
    store_chosen(out + count, second, is_split & (1 << WIDTH // 2) != 0)


@inline
def _write_children(writer: _Writer, children: _Children, first: int, exists: Lanes) -> None:
    splitter, tree, at = writer.splitter, writer.splitter.tree, writer.splitter.tree.n_nodes + first
    start, size = (
        lanes.where(exists, lanes.load(children.start + first), 0),
        lanes.where(exists, lanes.load(children.size + first), 1),
    )
    weight = lanes.load(children.weight + first)
    lanes.store(tree.kind + at, LEAF)
    lanes.store(tree.child + at, 0)
    lanes.store(tree.impurity + at, 0)
    lanes.store(tree.count + at, size)
    lanes.store(tree.weight + at, lanes.convert(weight, np.float32) / splitter.weight_unit)
    extent = weight if splitter.queues.counts_weight else size
    if writer.is_regression:
        is_pure = extent == 1
        if _writes_means(writer):
            rows = _looked_up(splitter.node.bag.rows, start, on_stack(_ROOM, np.int32))
            lanes.store(tree.feature + at, 0)
            lanes.store(
                tree.threshold + at,
                _looked_up(writer.targets.values, rows, on_stack(_ROOM, np.float64)) * writer.targets.value_unit,
            )
    else:
        label = _looked_up(splitter.node.bag.labels, start, on_stack(_ROOM, np.int32))
        is_pure = label == _looked_up(splitter.node.bag.labels, start + size - 1, on_stack(_ROOM, np.int32))
        lanes.store(tree.feature + at, label)
        lanes.store(tree.threshold + at, 1)
    is_queued = exists & ~is_pure
    if not _writes_means(writer):
        is_queued &= (extent >= splitter.min_split_rows) & (lanes.load(children.depth + first) < splitter.max_depth)
        is_written = is_pure & lanes.first(0 if writer.is_regression or writer.is_monotonic else WIDTH)
        remaining = lanes.bits(exists & ~is_queued & ~is_written)
        while remaining:
            _hand_back(writer, _child_at(children, tree.n_nodes, first + lowest_bit(remaining)))
            remaining = without_lowest_bit(remaining)
    remaining, extents = lanes.bits(is_queued), children.weight if splitter.queues.counts_weight else children.size
    while remaining:
        i, remaining = first + lowest_bit(remaining), without_lowest_bit(remaining)
        enqueue(splitter.queues, _child_at(children, tree.n_nodes, i), extents[i])


@inline
def _looked_up(table: Int32s, places: Lanes, out: Int32s) -> Lanes:
    listed = on_stack(WIDTH, np.int32)
    lanes.store(listed, places)
    look_up(table, listed, out, WIDTH)
    return lanes.load(out)


@inline
def _child_at(children: _Children, first_index: int, i: int) -> Place:
    return Place(
        first_index + i,
        int64(children.parent[i]),
        int64(children.start[i]),
        int64(children.size[i]),
        int64(children.depth[i]),
    )
