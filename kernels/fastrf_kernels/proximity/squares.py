"""Each row's sum of squared proximities to its own group, in time that is linear in the rows.

The square of a sum over trees is a sum over pairs of trees, and each pair adds the number of rows that share both of
the row's leaves. With the rows in runs of one leaf of the first tree, that number is a count on the way up the run
plus one on the way back.
"""

import numpy as np

from ..compile.kernel import inline, step
from ..compile.structs import Int32s, Int64s
from ..forest.members import sort_by_leaf
from ..parallel.tasks import Worker, run
from ..simd.numbers import greater, int64
from ..simd.pointers import view, zero_bytes

_COUNT = 2**32 - 1


class _Counter(Worker):
    leaves: Int32s
    node_start: Int64s
    n_trees: int
    n_rows: int
    n_counted: int
    groups: Int32s
    order: Int32s  # by group
    rows: Int32s  # by the first tree's leaf, then by group
    runs: Int32s  # beside them, like the next two
    other_leaves: Int32s
    found: Int64s
    table: Int64s  # by the second tree's leaf: the last run met, and its count so far
    totals: Int64s  # by row


def squared_counts(
    leaves: np.ndarray, node_start: np.ndarray, groups: np.ndarray, n_counted: int, threads: int
) -> np.ndarray:
    """For each row, the sum over the first `n_counted` rows of its group of (the trees where they share a leaf)²."""
    n_trees, n_rows = leaves.shape
    shared = {"leaves": leaves, "node_start": node_start, "n_trees": n_trees, "n_rows": n_rows, "n_counted": n_counted}
    shared.update(groups=groups, order=np.argsort(groups, kind="stable").astype(np.int32))
    counters = [
        _Counter(
            **{name: np.empty(n_rows, np.int32) for name in ("rows", "runs", "other_leaves")},
            **{name: np.zeros(n_rows, np.int64) for name in ("found", "totals")},
            table=np.empty(np.diff(node_start).max() + 1, np.int64),
            **shared,
        )
        for _ in range(threads)
    ]
    run(_pair_with_later_trees, counters, n_trees)
    return np.sum([counter.totals for counter in counters], axis=0)


@step
def _pair_with_later_trees(job: _Counter, tree: int) -> None:
    rows = job.rows
    n_rows = job.n_rows
    leaves = job.leaves + tree * job.n_rows
    n_runs = 0
    sort_by_leaf(
        leaves, n_rows, (view(job.table, np.int32), job.node_start[tree + 1] - job.node_start[tree]), job.order, rows
    )
    for i in range(n_rows):
        n_runs += i == 0 or leaves[rows[i]] != leaves[rows[i - 1]] or job.groups[rows[i]] != job.groups[rows[i - 1]]
        job.runs[i], job.found[i] = n_runs, 0
    for other in range(tree, job.n_trees):
        if not job.cancelled:
            _count_both_ways(job, other, n_runs, 1 + (other != tree))
    for i in range(n_rows):
        job.totals[rows[i]] += job.found[i]


@inline
def _count_both_ways(job: _Counter, tree: int, n_runs: int, times: int) -> None:
    rows = job.rows
    runs = job.runs
    table = job.table
    found = job.found
    others = job.other_leaves
    leaves = job.leaves + tree * job.n_rows
    n_counted = job.n_counted
    zero_bytes(table, 8 * (job.node_start[tree + 1] - job.node_start[tree]))
    for i in range(job.n_rows):
        others[i] = leaves[rows[i]]
    for i in range(job.n_rows):
        entry = greater(table[others[i]], int64(runs[i]) << 32) + (rows[i] < n_counted)
        table[others[i]] = entry
        found[i] = found[i] + times * (entry & _COUNT)
    for i in range(job.n_rows - 1, -1, -1):
        entry = greater(table[others[i]], (2 * n_runs + 1 - runs[i]) << 32)
        table[others[i]] = entry + (rows[i] < n_counted)
        found[i] = found[i] + times * (entry & _COUNT)
