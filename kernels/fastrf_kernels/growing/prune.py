"""Cost-complexity pruning: the smallest subtree that minimises impurity + alpha · leaves, found from the leaves up."""

import numpy as np

from ..compile.kernel import Stage, step
from ..compile.structs import Float64s
from .leaves import turn_into_leaf
from .node import Splitter
from .state import Tree
from .workspace import Workspace

_ALPHA_MARGIN = 1 + 1e-9  # an alpha from the pruning path must prune its own link


class _Pruner(Stage):
    tree: Tree
    as_leaves: Tree
    alpha: float
    losses: Float64s  # these two are by node, of what is kept of its subtree
    n_leaves: Float64s


def new_pruner(workspace: Workspace, splitter: Splitter) -> Stage:
    losses, n_leaves = np.empty((2, 2 * workspace.room))
    alpha = workspace.settings.ccp_alpha * _ALPHA_MARGIN
    return _Pruner(
        run=_prune, tree=workspace.tree, as_leaves=splitter.as_leaves, alpha=alpha, losses=losses, n_leaves=n_leaves
    )


@step
def _prune(pruner: _Pruner) -> None:
    tree = pruner.tree
    losses = pruner.losses
    n_leaves = pruner.n_leaves
    cost_of_a_leaf = pruner.alpha * tree.weight[0]
    for index in range(tree.n_nodes - 1, -1, -1):
        left = tree.child[index]
        losses[index] = np.float64(tree.weight[index]) * tree.impurity[index]
        n_leaves[index] = 1
        if left:
            subtree_loss = losses[left] + losses[left + 1]
            subtree_leaves = n_leaves[left] + n_leaves[left + 1]
            if losses[index] - subtree_loss <= cost_of_a_leaf * (subtree_leaves - 1):
                turn_into_leaf(tree, pruner.as_leaves, index)
            else:
                losses[index], n_leaves[index] = subtree_loss, subtree_leaves
