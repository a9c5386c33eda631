"""Finish a grown tree's splits: turn pairs of rows into thresholds, and choose the sides that no missing value has.

This is left to the end so that the reads of X, which miss the cache, overlap.
"""

import numpy as np

from ..compile.kernel import Stage, call, inline, step
from ..compile.structs import Address, Bytes, Int32s
from ..data.matrix import Matrix, Stored, read_pairs
from ..forest.arrays import DEFAULT_RIGHT
from ..forest.thresholds import points_between, safe_thresholds
from ..simd import lanes
from ..simd.compress import store_chosen
from ..simd.lanes import WIDTH
from ..simd.lookups import look_up
from ..simd.numbers import lesser
from ..simd.pointers import on_stack, view
from .candidates.cells import matrix_of
from .state import BETWEEN_ROWS, DEFAULT_UNSEEN, Tree
from .synthetic import read_synthetic_pairs
from .workspace import Workspace

_BLOCK = 512  # nodes
_ROOM = _BLOCK + WIDTH
_TWO_ROOMS = 2 * _ROOM


class _Resolver(Stage):
    tree: Tree
    matrix: Matrix
    read_pairs: Address  # not needed for sparse X or random cuts
    plain_midpoints: Bytes  # by feature


def new_resolver(workspace: Workspace) -> Stage:
    resolver = _Resolver(
        run=_resolve, tree=workspace.tree, matrix=matrix_of(workspace), plain_midpoints=workspace.plain_midpoints
    )
    if workspace.inputs.contrast:
        resolver.read_pairs = read_synthetic_pairs
    elif not (workspace.inputs.sparse or workspace.settings.random_cuts):
        resolver.read_pairs = read_pairs.given(Stored.like(workspace.inputs.X))
    return resolver


@step
def _resolve(resolver: _Resolver) -> None:
    tree, listed = resolver.tree, on_stack(_ROOM, np.int32)
    for first in range(0, tree.n_nodes, _BLOCK):
        stop = lesser(first + _BLOCK, tree.n_nodes)
        for i in range(_list_flagged(tree, first, stop, DEFAULT_UNSEEN, listed)):
            left = tree.child[listed[i]]
            tree.kind[listed[i]] |= DEFAULT_RIGHT * (tree.weight[left + 1] >= tree.weight[left])
        count = _list_flagged(tree, first, stop, BETWEEN_ROWS, listed)
        if count:
            _write_thresholds(resolver, listed, count)
        for i in range(first, stop, WIDTH):
            lanes.store(tree.kind + i, lanes.load(tree.kind + i) & ~(BETWEEN_ROWS | DEFAULT_UNSEEN))


@inline
def _list_flagged(tree: Tree, first: int, stop: int, flag: int, listed: Int32s) -> int:
    count = 0
    for i in range(first, stop, WIDTH):
        has_flag = (lanes.convert(lanes.load(tree.kind + i), np.int32) & flag) != 0
        count += store_chosen(listed + count, lanes.positions() + i, has_flag & lanes.first(stop - i))
    return count


@inline
def _write_thresholds(resolver: _Resolver, splits: Int32s, count: int) -> None:
    tree, features, is_plain = resolver.tree, on_stack(_ROOM, np.int32), on_stack(_ROOM, np.int32)
    rows, values = on_stack(_ROOM, np.int64), on_stack(_TWO_ROOMS, np.float64)
    lanes.store(splits + count, splits[0])
    look_up(tree.feature, splits, features, count)
    look_up(view(tree.threshold, np.int64), splits, rows, count)
    look_up(resolver.plain_midpoints, features, is_plain, count)
    call(resolver.read_pairs, resolver.matrix, view(rows, np.int32), features, count, values, values + _ROOM)
    for i in range(0, count, WIDTH):
        low, high = lanes.load(values + i), lanes.load(values + (_ROOM + i))
        middle = points_between(low, high, 0.5)
        threshold = lanes.where(lanes.load(is_plain + i) != 0, middle, safe_thresholds(middle, low, high))
        lanes.store(values + i, lanes.where(high == high, threshold, np.inf))  # NaN: the split sets it apart
    for i in range(count):
        tree.threshold[splits[i]] = values[i]
