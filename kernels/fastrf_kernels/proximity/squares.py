"""Each row's sum of squared proximities to its own class, in time that is linear in the rows.

The square of a sum over trees is a sum over pairs of trees, and each pair adds the weight of the rows that share both
of the row's leaves. With the rows in runs of one leaf of the first tree, that is a tally of the run by the second's.
"""

import numpy as np

from ..compile.kernel import inline, step
from ..compile.structs import Int32s, Int64s
from ..forest.members import sort_by_leaf
from ..parallel.tasks import Worker, run
from ..simd.pointers import view, zero_bytes
from .factors import Factors, Side


class _Counter(Worker):
    leaves: Int32s
    node_start: Int64s
    n_trees: int
    n_rows: int
    labels: Int32s
    weight: Int64s
    order: Int32s  # by class
    first_leaves: Int32s  # by row: 1 more than its leaf in the first tree
    rows: Int32s  # by that leaf, then by class
    runs: Int32s  # beside them, like the next three
    weights: Int64s
    other_leaves: Int32s
    found: Int64s
    table: Int64s  # by 1 more than the second tree's leaf: the last run met, and its weight so far
    totals: Int64s  # by row


def squares_by_pairs_of_trees(
    factors: Factors, row_labels: np.ndarray, column_labels: np.ndarray | None, threads: int
) -> np.ndarray:
    """For factors that only count shared leaves. Without `column_labels`, the rows are the columns."""
    rows, columns = factors.rows, factors.columns
    leaves, labels, weight = _counted_leaves(columns), row_labels, columns.factor**2
    if column_labels is not None:
        leaves, labels = np.hstack([leaves, _counted_leaves(rows)]), np.concatenate([column_labels, row_labels])
        weight = np.pad(weight, (0, len(row_labels)))
    return _squared_counts(leaves, factors.node_start, labels, weight, threads)[-len(row_labels) :] * rows.factor**2


def _counted_leaves(side: Side) -> np.ndarray:
    return side.leaves if side.copies is None else np.where(side.copies == 0, side.leaves, -1)


def _squared_counts(
    leaves: np.ndarray, node_start: np.ndarray, labels: np.ndarray, weight: np.ndarray, threads: int
) -> np.ndarray:
    """For each row, the sum over the rows of its class of their weight times (the trees where they share a leaf)².

    Weights are from 0 to 1. A leaf of -1 leaves the row out of that tree.
    """
    n_trees, n_rows = leaves.shape
    # Whole numbers add up to the same in any order.
    scale = 2.0 ** (62 - (n_rows * n_trees**2).bit_length())
    shared = {"leaves": leaves, "node_start": node_start, "n_trees": n_trees, "n_rows": n_rows, "labels": labels}
    shared.update(weight=np.rint(weight * scale).astype(np.int64))
    shared.update(order=np.argsort(labels, kind="stable").astype(np.int32))
    counters = [
        _Counter(
            **{name: np.empty(n_rows, np.int32) for name in ("first_leaves", "rows", "runs", "other_leaves")},
            **{name: np.zeros(n_rows, np.int64) for name in ("weights", "found", "totals")},
            table=np.empty(2 * np.diff(node_start).max() + 2, np.int64),
            **shared,
        )
        for _ in range(threads)
    ]
    run(_pair_with_later_trees, counters, n_trees)
    return np.sum([counter.totals for counter in counters], axis=0) / scale


@step
def _pair_with_later_trees(job: _Counter, tree: int) -> None:
    rows, leaves, n_left_out = job.rows, job.first_leaves, 0
    for row in range(job.n_rows):
        leaves[row] = job.leaves[tree * job.n_rows + row] + 1
        n_left_out += leaves[row] == 0
    n_nodes = job.node_start[tree + 1] - job.node_start[tree]
    sort_by_leaf(leaves, job.n_rows, (view(job.table, np.int32), n_nodes + 1), job.order, rows)
    n_runs = 0
    for i in range(n_left_out, job.n_rows):
        n_runs += i == 0 or leaves[rows[i]] != leaves[rows[i - 1]] or job.labels[rows[i]] != job.labels[rows[i - 1]]
        job.runs[i], job.weights[i], job.found[i] = n_runs, job.weight[rows[i]], 0
    for other in range(tree, job.n_trees):
        if not job.cancelled:
            _tally_runs(job, other, n_left_out, 1 + (other != tree))
    for i in range(n_left_out, job.n_rows):
        job.totals[rows[i]] += job.found[i]


@inline
def _tally_runs(job: _Counter, tree: int, first: int, times: int) -> None:
    """A row finds those before it on the way up its run, and those after it on the way back."""
    rows = job.rows
    runs = job.runs
    others = job.other_leaves
    leaves = job.leaves + tree * job.n_rows
    zero_bytes(job.table, 16 * (job.node_start[tree + 1] - job.node_start[tree] + 1))
    for i in range(first, job.n_rows):
        others[i] = leaves[rows[i]] + 1
    for i in range(first, job.n_rows):
        earlier = _add(job.table + 2 * others[i], runs[i], job.weights[i])
        job.found[i] += times * (others[i] > 0) * (earlier + job.weights[i])
    for i in range(job.n_rows - 1, first - 1, -1):
        job.found[i] += times * (others[i] > 0) * _add(job.table + 2 * others[i], -runs[i], job.weights[i])


@inline
def _add(entry: Int64s, which_run: int, weight: int) -> int:
    """Gives what the run had there before."""
    before = entry[1] * (entry[0] == which_run)
    entry[0], entry[1] = which_run, before + weight
    return before
