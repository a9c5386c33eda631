"""The rows that lie in each leaf: the transpose of `Predictor.leaves`."""

import numpy as np

from ..compile.kernel import inline, step
from ..compile.structs import Int32s, Int64s, Struct
from ..parallel.tasks import run
from ..simd.lanes import WIDTH
from ..simd.pointers import is_set, view, zero_bytes


class Members(Struct):
    n_trees: int
    n_rows: int
    node_start: Int64s
    leaves: Int32s  # trees by rows
    rows: Int32s  # trees by rows, grouped by leaf and increasing within each
    start: Int32s  # for each tree: where each node's rows start, then one more


def members_of_leaves(leaves: np.ndarray, node_start: np.ndarray, threads: int) -> Members:
    members = Members(n_trees=len(leaves), n_rows=leaves.shape[1], node_start=node_start, leaves=leaves)
    members.set(rows=np.empty(leaves.size + WIDTH, np.int32), start=np.empty(node_start[-1] + len(leaves), np.int32))
    run(_sort_tree, [members] * threads, len(leaves), long=leaves.size > (1 << 25))
    return members


@step
def _sort_tree(members: Members, tree: int) -> None:
    first = tree * members.n_rows
    n_nodes = members.node_start[tree + 1] - members.node_start[tree]
    start = members.start + (members.node_start[tree] + tree)
    sort_by_leaf(members.leaves + first, members.n_rows, (start, n_nodes), view(0, np.int32), members.rows + first)


@inline
def sort_by_leaf(leaves: Int32s, n_rows: int, table: tuple[Int32s, int], order: Int32s, rows: Int32s) -> None:
    """A counting sort that keeps the rows' `order`, if one is given, within each leaf."""
    start, n_nodes = table
    zero_bytes(start, 4 * n_nodes + 4)
    for row in range(n_rows):
        start[leaves[row]] += 1
    for node in range(n_nodes):
        start[node + 1] += start[node]
    for i in range(n_rows - 1, -1, -1):
        row = order[i] if is_set(order) else i
        start[leaves[row]] -= 1
        rows[start[leaves[row]]] = row


@inline
def span_of(members: Members, tree: int, leaf: int) -> tuple[int, int]:
    """Where a leaf's rows start and stop in `members.rows`."""
    start = members.start + (members.node_start[tree] + tree + leaf)
    return tree * members.n_rows + start[0], tree * members.n_rows + start[1]


def rows_by_code(codes: np.ndarray, n_codes: int = 0) -> list[np.ndarray]:
    return np.split(np.argsort(codes, kind="stable"), np.cumsum(np.bincount(codes, minlength=n_codes))[:-1])
