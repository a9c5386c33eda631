"""Partial dependence: the mean prediction over all pairs of a row and a grid point, without forming the pairs.

Each node has a set of rows and a set of points. A split on a grid feature parts the points; any other parts the rows.
"""

from typing import Any, NamedTuple

import numpy as np

from ..compile.kernel import call, inline, step, subroutine
from ..compile.structs import Address, Float64s, Int32s, Int64s, Struct
from ..data.matrix import Matrix, Stored, as_matrix, cell, gather_column, is_sparse
from ..forest.arrays import DEFAULT_RIGHT, LEAF, NUMERIC, ForestArrays, Nodes, as_nodes, n_trees
from ..forest.routing import add_leaf, branch, n_branches
from ..parallel.tasks import Progress, Worker, run
from ..simd.pointers import copy_bytes, zero_bytes

_TOTAL_CELLS = 1 << 23


class _Set(Struct):
    matrix: Matrix
    gather: Address  # null for sparse X
    items: Int32s
    values: Float64s
    spare: Int32s


class _Visit(NamedTuple):
    """A node, with the runs of the two sets that reach it."""

    node: int
    first_row: int
    stop_row: int
    first_point: int
    stop_point: int


_VISIT_FIELDS = len(_Visit._fields)


class _Averager(Worker):
    forest: Nodes
    rows: _Set
    points: _Set
    grid_column: Int32s  # by feature; -1 if it is not on the grid
    pending: Int64s  # a stack of visits
    x: Float64s
    leaf: Float64s
    held: Float64s  # the sum for the leaves met since the points last changed
    held_start: int
    held_stop: int
    totals: Float64s  # batches of trees by points by values
    n_batches: int


def n_batches_for(forest: ForestArrays, n_points: int) -> int:
    """Trees are summed in batches that do not depend on the thread count."""
    return min(n_trees(forest), max(8, _TOTAL_CELLS // (n_points * forest.n_values)))


def average_on_grid(
    forest: ForestArrays, X: Any, features: list[int], grid: np.ndarray, threads: int, progress: Progress = None
) -> np.ndarray:
    """Points by values, for a grid of points by `features`. The forest must have no linear splits."""
    grid_column = np.full(forest.n_features, -1, np.int32)
    grid_column[features] = range(len(features))
    totals = np.zeros((n_batches_for(forest, len(grid)), len(grid), forest.n_values))
    averagers = [
        _Averager(
            forest=as_nodes(forest),
            rows=_new_set(X),
            points=_new_set(grid),
            grid_column=grid_column,
            pending=np.empty(_VISIT_FIELDS * (np.diff(forest.node_start).max() + 1), np.int64),
            x=np.empty(forest.n_features),
            leaf=np.empty(forest.n_values),
            held=np.zeros(forest.n_values),
            totals=totals,
            n_batches=len(totals),
        )
        for _ in range(threads)
    ]
    run(_average_batch, averagers, len(totals), progress=progress)
    return totals.sum(axis=0) / n_trees(forest)


def _new_set(X: Any) -> _Set:
    gather = None if is_sparse(X) else gather_column.given(Stored.like(X))
    items = np.arange(X.shape[0], dtype=np.int32)
    return _Set(
        matrix=as_matrix(X), gather=gather, items=items, values=np.empty(len(items)), spare=np.empty_like(items)
    )


@step
def _average_batch(job: _Averager, batch: int) -> None:
    forest = job.forest
    totals = job.totals + batch * job.points.matrix.n_rows * forest.n_values
    for tree in range(batch, forest.n_trees, job.n_batches):
        n_pending = _push(
            job, 0, _Visit(forest.node_start[tree], 0, job.rows.matrix.n_rows, 0, job.points.matrix.n_rows)
        )
        while n_pending and not job.cancelled:
            n_pending -= 1
            fields = job.pending + _VISIT_FIELDS * n_pending
            visit = _Visit(fields[0], fields[1], fields[2], fields[3], fields[4])
            if forest.child[visit.node] == 0:
                _hold_leaf(job, tree, visit, totals)
                continue
            if job.grid_column[forest.feature[visit.node]] >= 0:
                _release(job, totals)
            n_pending = _push_children(job, tree, visit, n_pending)
        _release(job, totals)


@inline
def _push(job: _Averager, n_pending: int, visit: _Visit) -> int:
    """It is kept if it has both rows and points. Gives the number that are then pending."""
    fields = job.pending + _VISIT_FIELDS * n_pending
    fields[0], fields[1], fields[2], fields[3], fields[4] = visit
    return n_pending + ((visit.first_row < visit.stop_row) & (visit.first_point < visit.stop_point))


@inline
def _hold_leaf(job: _Averager, tree: int, visit: _Visit, totals: Float64s) -> None:
    forest, share = job.forest, (visit.stop_row - visit.first_row) / job.rows.matrix.n_rows
    if visit.first_point != job.held_start or visit.stop_point != job.held_stop:
        _release(job, totals)
    job.held_start, job.held_stop = visit.first_point, visit.stop_point
    if forest.kind[visit.node] == LEAF:
        job.held[forest.feature[visit.node]] += share * forest.threshold[visit.node]
        return
    zero_bytes(job.leaf, 8 * forest.n_values)
    add_leaf(forest, tree, visit.node, job.leaf)
    for value in range(forest.n_values):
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
def _push_children(job: _Averager, tree: int, visit: _Visit, n_pending: int) -> int:
    forest, feature = job.forest, job.forest.feature[visit.node]
    is_on_grid = job.grid_column[feature] >= 0
    parted, column = (job.points, job.grid_column[feature]) if is_on_grid else (job.rows, feature)
    start, stop = (visit.first_point, visit.stop_point) if is_on_grid else (visit.first_row, visit.stop_row)
    n_children = n_branches(forest, tree, visit.node)
    for child in range(n_children):
        middle = stop
        if child < n_children - 1:
            _read_values(parted, start, stop, column)
            middle = _put_first(job, parted, (tree, visit.node, child), start, stop)
        node = forest.node_start[tree] + forest.child[visit.node] + child
        if is_on_grid:
            n_pending = _push(job, n_pending, _Visit(node, visit.first_row, visit.stop_row, start, middle))
        else:
            n_pending = _push(job, n_pending, _Visit(node, start, middle, visit.first_point, visit.stop_point))
        start = middle
    return n_pending


@inline
def _put_first(job: _Averager, parted: _Set, branch_of_node: tuple[int, int, int], start: int, stop: int) -> int:
    """Move the items that take the branch to the front, keeping their order. Gives where the others start."""
    (tree, node, child), forest, items = branch_of_node, job.forest, parted.items
    kind, threshold = forest.kind[node], forest.threshold[node]
    middle, n_others = start, 0
    for at in range(start, stop):
        if kind == NUMERIC:
            takes_it = not parted.values[at] > threshold
        elif kind == (NUMERIC | DEFAULT_RIGHT):
            takes_it = parted.values[at] <= threshold
        else:
            job.x[forest.feature[node]] = parted.values[at]
            takes_it = branch(forest, tree, np.uint64(node), job.x) == child
        items[middle] = parted.spare[n_others] = items[at]
        middle += takes_it
        n_others += not takes_it
    copy_bytes(items + middle, parted.spare, 4 * n_others)
    return middle


@inline
def _read_values(parted: _Set, start: int, stop: int, column: int) -> None:
    if parted.gather:
        call(parted.gather, parted.matrix, parted.items + start, stop - start, column, parted.values + start)
        return
    for at in range(start, stop):
        parted.values[at] = cell(parted.matrix, parted.items[at], column)
