"""What every single tree can do, however it was grown."""

from typing import Self

import numpy as np
from scipy import sparse

from fastrf_kernels.single_trees import prune_on_validation

from ..tables.diagnosis import warn_if_reordered
from ..tables.targets import check_weights
from ..typing import Table, Values
from .base import TreeModel, adopt, model_of, threads_of
from .glossary import documented
from .paths import decision_paths
from .tree_view import TreeView


class SingleTree(TreeModel):
    """A CART, ID3 or C4.5 tree."""

    @property
    def tree_(self) -> TreeView:
        """The nodes, under scikit-learn's names."""
        return model_of(self).cached("view", lambda: TreeView(self._model))

    @documented
    def apply(self, X: Table, check_input: bool = True) -> np.ndarray:
        """The index of each row's leaf."""
        return model_of(self).soft.leaves(self.encode(X), threads_of(self))[0].astype(np.intp)

    @documented
    def decision_path(self, X: Table, check_input: bool = True) -> sparse.csr_matrix:
        """A sparse matrix of rows by nodes that marks each row's path."""
        return decision_paths(model_of(self), self.encode(X), threads_of(self))

    def get_depth(self) -> int:
        """The most splits on a path from the root to a leaf."""
        return self.tree_.max_depth

    def get_n_leaves(self) -> int:
        """The number of leaves."""
        return self.tree_.n_leaves

    @documented
    def prune(self, X: Table, y: Values, method: str = "reduced_error", sample_weight: Values | None = None) -> Self:
        """Prune the tree, in place, on rows that it was not fitted on.

        Parameters
        ----------
        method : "reduced_error", "early_stop" or "cost_complexity"
            The first collapses, from the leaves up, each subtree that does no better than a leaf. The second stops,
            from the root down, at each split that by itself does worse than a leaf. The third keeps the best tree of
            the cost-complexity path, and the smallest of equals.
        """
        warn_if_reordered(X, y=y, sample_weight=sample_weight)
        model, leaves = model_of(self), self.apply(X)
        response = self._task().read(y, len(leaves), model.classes)[0]
        response = response._replace(weight=check_weights(sample_weight, len(leaves)))
        pruned = prune_on_validation(model.arrays, leaves, response, model.criterion, model.units.value, method)
        return adopt(self, self._model.replace(arrays=pruned))

    def rules(self, max_depth: int | None = None) -> str:
        """The tree as indented text, with the names of features, levels and classes.

        Parameters
        ----------
        max_depth : int or None
            Deeper subtrees are summed up in one line.
        """
        from ..exports.rules import rules

        return rules(model_of(self), max_depth)
