"""Importance from the fall in impurity at each split."""

import numpy as np

from ..compile.kernel import step
from ..compile.structs import Float64s, Struct
from ..simd.numbers import greater, int64
from .arrays import LINEAR, LINEAR_TERM, MULTIWAY, ForestArrays, Nodes, as_nodes, point_at_tree
from .routing import n_branches


class _Tally(Struct):
    forest: Nodes
    tree: Nodes
    falls: Float64s  # by node
    shares: Float64s  # by feature


def impurity_importance(forest: ForestArrays) -> np.ndarray:
    """Each tree's falls are scaled to sum to 1, then averaged. A linear split's inputs share its fall equally."""
    falls = np.empty(np.diff(forest.node_start).max())
    shares = np.zeros(forest.n_features)
    _add_trees(_Tally(forest=as_nodes(forest), tree=Nodes(), falls=falls, shares=shares))
    return shares / (shares.sum() or 1)


@step
def _add_trees(tally: _Tally) -> None:
    forest, tree, falls = tally.forest, tally.tree, tally.falls
    for index in range(forest.n_trees):
        point_at_tree(tree, forest, index)
        n_nodes = forest.node_start[index + 1] - forest.node_start[index]
        total = 0.0
        for node in range(n_nodes):
            first = tree.child[node]
            fall = np.float64(tree.weight[node]) * tree.impurity[node]
            n_children = n_branches(forest, index, forest.node_start[index] + node)
            for child in range(first, first + n_children if first else 0):
                fall -= np.float64(tree.weight[child]) * tree.impurity[child]
            falls[node] = greater(0.0, fall) if first else 0.0
            total += falls[node]
        for node in range(n_nodes):
            if falls[node] and LINEAR <= tree.kind[node] < MULTIWAY:
                entry = tree.table + int64(tree.threshold[node])
                n_terms = int64(entry[0]) // LINEAR_TERM
                for term in range(n_terms):
                    tally.shares[int64(entry[2 + term * LINEAR_TERM])] += falls[node] / total / n_terms
            elif falls[node]:
                tally.shares[tree.feature[node]] += falls[node] / total
