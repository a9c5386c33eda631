"""What every single tree can do, however it was grown."""

from typing import Any, Self

import numpy as np

from ..tables.diagnosis import warn_if_reordered
from ..trees.pruning import prune_on_validation
from ..trees.view import TreeView
from .base import TreeModel


class SingleTree(TreeModel):
    @property
    def tree_(self) -> TreeView:
        """The nodes, under scikit-learn's names."""
        return self._fitted.cached("view", lambda: TreeView(self._fitted))

    def apply(self, X: Any, check_input: bool = True) -> np.ndarray:
        """The index of each row's leaf. Input is always checked, since the kernels trust it."""
        return self._fitted.soft.leaves(self.encode(X), self._threads)[0].astype(np.intp)

    def decision_path(self, X: Any, check_input: bool = True) -> Any:
        """A sparse matrix of rows by nodes that marks each row's path."""
        return self._paths(X)

    def get_depth(self) -> int:
        return self.tree_.max_depth

    def get_n_leaves(self) -> int:
        return self.tree_.n_leaves

    def prune(self, X: Any, y: Any, method: str = "reduced_error", sample_weight: Any = None) -> Self:
        """Prune the tree, in place, on rows that it was not fitted on.

        "reduced_error" collapses, from the leaves up, each subtree that does no better than a leaf.
        "early_stop" stops, from the root down, at each split that by itself does worse than a leaf.
        "cost_complexity" keeps the best tree of the cost-complexity path, and the smallest of equals.
        """
        warn_if_reordered(X, y=y, sample_weight=sample_weight)
        pruned = prune_on_validation(self._fitted, self.encode(X), y, sample_weight, method)
        return self._adopt(self._fitted.replace(arrays=pruned))

    def rules(self, max_depth: int | None = None) -> str:
        """The tree as indented text, with the names of features, levels and classes."""
        from ..trees.rules import rules

        return rules(self._fitted, max_depth)
