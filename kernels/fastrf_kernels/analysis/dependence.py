"""Partial dependence: the mean prediction over all pairs of a row and a grid point, without forming the pairs.

Each node has a set of rows and a set of points. A split on a grid feature parts the points; any other parts the rows.
"""

from typing import Any

import numpy as np

from ..compile.kernel import call, inline, step, subroutine
from ..compile.structs import Address, Float64s, Int32s, Int64s, Struct
from ..data.matrix import Matrix, Stored, as_matrix, cell, gather_column, is_sparse
from ..forest.arrays import ForestArrays, Nodes, as_nodes, n_trees
from ..parallel.tasks import Progress, Worker, run
from ..predicting.routing import add_leaf, branch, n_branches
from ..simd.pointers import zero_bytes

_TOTAL_CELLS = 1 << 23


class _Set(Struct):
    matrix: Matrix
    gather: Address  # null for sparse X
    items: Int32s
    values: Float64s


class _Averager(Worker):
    forest: Nodes
    rows: _Set
    points: _Set
    grid_column: Int32s  # by feature; -1 if it is not on the grid
    pending: Int64s  # node, then the start and stop of its rows and of its points
    x: Float64s
    leaf: Float64s
    held: Float64s  # the sum for the leaves met since the points last changed
    held_start: int
    held_stop: int
    totals: Float64s  # groups of trees by points by values
    n_groups: int


def n_groups_for(forest: ForestArrays, n_points: int) -> int:
    """Trees are summed in groups that do not depend on the thread count."""
    return min(n_trees(forest), max(8, _TOTAL_CELLS // (n_points * forest.n_values)))


def average_on_grid(
    forest: ForestArrays, X: Any, features: list[int], grid: np.ndarray, threads: int, progress: Progress = None
) -> np.ndarray:
    """Points by values, for a grid of points by `features`. The forest must have no linear splits."""
    grid_column = np.full(forest.n_features, -1, np.int32)
    grid_column[features] = range(len(features))
    totals = np.zeros((n_groups_for(forest, len(grid)), len(grid), forest.n_values))
    averagers = [
        _Averager(
            forest=as_nodes(forest),
            rows=_new_set(X),
            points=_new_set(grid),
            grid_column=grid_column,
            pending=np.empty(5 * np.diff(forest.node_start).max(), np.int64),
            x=np.empty(forest.n_features),
            leaf=np.empty(forest.n_values),
            held=np.zeros(forest.n_values),
            totals=totals,
            n_groups=len(totals),
        )
        for _ in range(threads)
    ]
    run(_average_group, averagers, len(totals), progress=progress)
    return totals.sum(axis=0) / n_trees(forest)


def _new_set(X: Any) -> _Set:
    gather = None if is_sparse(X) else gather_column.given(Stored.like(X))
    return _Set(
        matrix=as_matrix(X), gather=gather, items=np.arange(X.shape[0], dtype=np.int32), values=np.empty(X.shape[0])
    )


@step
def _average_group(job: _Averager, group: int) -> None:
    forest, pending = job.forest, job.pending
    totals = job.totals + group * job.points.matrix.n_rows * forest.n_values
    for tree in range(group, forest.n_trees, job.n_groups):
        pending[0] = forest.node_start[tree]
        pending[1] = 0
        pending[2] = job.rows.matrix.n_rows
        pending[3] = 0
        pending[4] = job.points.matrix.n_rows
        n_pending = 1
        while n_pending and not job.cancelled:
            n_pending -= 1
            visit = pending + 5 * n_pending
            if forest.child[visit[0]] == 0:
                _hold_leaf(job, tree, visit, totals)
                continue
            if job.grid_column[forest.feature[visit[0]]] >= 0:
                _release(job, totals)
            n_pending += _push_children(job, tree, visit)
        _release(job, totals)


@inline
def _hold_leaf(job: _Averager, tree: int, visit: Int64s, totals: Float64s) -> None:
    if visit[3] != job.held_start or visit[4] != job.held_stop:
        _release(job, totals)
    job.held_start, job.held_stop = visit[3], visit[4]
    zero_bytes(job.leaf, 8 * job.forest.n_values)
    add_leaf(job.forest, tree, visit[0], job.leaf)
    share = (visit[2] - visit[1]) / job.rows.matrix.n_rows
    for value in range(job.forest.n_values):
        job.held[value] += share * job.leaf[value]


@subroutine
def _release(job: _Averager, totals: Float64s) -> None:
    n_values = job.forest.n_values
    for at in range(job.held_start, job.held_stop):
        for value in range(n_values):
            totals[job.points.items[at] * n_values + value] += job.held[value]
    zero_bytes(job.held, 8 * n_values)
    job.held_stop = job.held_start


@inline
def _push_children(job: _Averager, tree: int, visit: Int64s) -> int:
    """Overwrite the visit with one for each child that gets both rows and points, and give their number."""
    forest = job.forest
    node = np.uint64(visit[0])
    feature = job.forest.feature[visit[0]]
    on_grid = job.grid_column[feature] >= 0
    parted, column, field = (job.points, job.grid_column[feature], 3) if on_grid else (job.rows, feature, 1)
    start = visit[field]
    stop = visit[field + 1]
    other_start = visit[4 - field]
    other_stop = visit[5 - field]
    n_pushed = 0
    n_children = n_branches(forest, tree, node)
    for child in range(n_children):
        middle, items = stop, parted.items
        if child < n_children - 1:
            middle = start
            _read_values(parted, start, stop, column)
            for at in range(start, stop):
                job.x[feature] = parted.values[at]
                items[at], items[middle] = items[middle], items[at]
                middle += branch(forest, tree, node, job.x) == child
        if middle > start:
            pushed, n_pushed = visit + 5 * n_pushed, n_pushed + 1
            pushed[0] = forest.node_start[tree] + forest.child[node] + child
            pushed[field] = start
            pushed[field + 1] = middle
            pushed[4 - field] = other_start
            pushed[5 - field] = other_stop
        start = middle
    return n_pushed


@inline
def _read_values(parted: _Set, start: int, stop: int, column: int) -> None:
    if parted.gather:
        call(parted.gather, parted.matrix, parted.items + start, stop - start, column, parted.values + start)
        return
    for at in range(start, stop):
        parted.values[at] = cell(parted.matrix, parted.items[at], column)
