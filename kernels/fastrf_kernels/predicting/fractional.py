"""C4.5's prediction, in which a missing value sends a fraction of the row down each branch."""

import numpy as np

from ..compile.kernel import inline, step
from ..compile.structs import Float64s, Int64s, Struct
from ..data.matrix import Matrix, as_matrix, read_along_row
from ..forest.arrays import ForestArrays, Nodes, as_nodes
from ..forest.routing import add_leaf, branch, n_branches
from ..simd.pointers import zero_bytes


class _Spreader(Struct):
    tree: Nodes
    matrix: Matrix
    x: Float64s
    nodes: Int64s
    shares: Float64s
    leaf: Float64s
    out: Float64s


def average_over_branches(tree: ForestArrays, X: np.ndarray) -> np.ndarray:
    """One tree's prediction, where a missing value sends a row down every branch in proportion to its weight."""
    job = _Spreader(tree=as_nodes(tree), matrix=as_matrix(X), x=np.empty(tree.n_features), leaf=np.empty(tree.n_values))
    job.set(
        nodes=np.empty(len(tree.kind), np.int64), shares=np.empty(len(tree.kind)), out=np.zeros((len(X), tree.n_values))
    )
    _spread_rows(job)
    return job.out


@step
def _spread_rows(job: _Spreader) -> None:
    for row in range(job.matrix.n_rows):
        read_along_row(job.matrix, row, job.x)
        n_pending, job.nodes[0], job.shares[0] = 1, 0, 1
        while n_pending:
            n_pending = _visit(job, n_pending - 1, job.out + row * job.tree.n_values)


@inline
def _visit(job: _Spreader, at: int, out: Float64s) -> int:
    """Replace the last pending node by its children, and give the number now pending."""
    tree = job.tree
    node = np.uint64(job.nodes[at])
    share = job.shares[at]
    first = tree.child[node]
    if first == 0:
        zero_bytes(job.leaf, 8 * tree.n_values)
        add_leaf(tree, 0, node, job.leaf)
        for value in range(tree.n_values):
            out[value] += share * job.leaf[value]
        return at
    if job.x[tree.feature[node]] == job.x[tree.feature[node]]:
        job.nodes[at] = first + branch(tree, 0, node, job.x)
        return at + 1
    count, total = n_branches(tree, 0, node), 0.0
    for child in range(count):
        total += tree.weight[first + child]
    for child in range(count):
        job.nodes[at + child] = first + child
        job.shares[at + child] = share * tree.weight[first + child] / total
    return at + count
