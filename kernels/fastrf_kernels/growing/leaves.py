"""Write leaves, and other entries of a tree's table."""

import numpy as np

from ..compile.kernel import inline
from ..compile.structs import Float64s
from ..forest.arrays import LEAF, MIXED_LEAF
from ..simd.numbers import pick
from .state import Leaf, Tree

SMALLEST_FLOAT32 = 1e-37


@inline
def stored_impurity(impurity: float) -> float:
    """Files hold an impurity in four bytes, unless one huge target has made the others too small for that."""
    return pick(impurity > SMALLEST_FLOAT32, np.float64(np.float32(impurity)), impurity)


@inline
def write_leaf(leaf: Leaf, nodes: Tree, index: int, tree: Tree, has_two_classes: int) -> None:
    """The node goes to `nodes`, which need not be the tree whose table takes its entry."""
    if leaf.n_values == 1:
        nodes.kind[index] = LEAF
        nodes.feature[index] = leaf.output[0]
        nodes.threshold[index] = leaf.amount[0] / leaf.divisor
        return
    nodes.kind[index] = MIXED_LEAF
    nodes.feature[index] = 0
    nodes.threshold[index] = tree.table_size
    pairs = claim_table(tree, 2 * leaf.n_values)
    for i in range(leaf.n_values):
        pairs[2 * i] = leaf.output[i]
        pairs[2 * i + 1] = leaf.amount[i] / leaf.divisor
    if has_two_classes:
        pairs[1] = 1 - pairs[3]  # exactly, so that a packed leaf needs only one share


@inline
def claim_table(tree: Tree, n_values: int) -> Float64s:
    """Room for an entry's values. Any one entry fits; a tree that overflows is grown again with more room."""
    entry = tree.table + (tree.table_size if tree.table_size + n_values < tree.table_room else 0)
    tree.table_size += n_values + 1
    entry[0] = n_values
    return entry + 1


@inline
def turn_into_leaf(tree: Tree, as_leaves: Tree, index: int) -> None:
    """`editing.tidied` later drops the nodes and entries that this leaves unused."""
    tree.kind[index] = as_leaves.kind[index]
    tree.feature[index] = as_leaves.feature[index]
    tree.threshold[index] = as_leaves.threshold[index]
    tree.child[index] = 0
