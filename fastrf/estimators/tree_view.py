"""One tree's nodes under the names of scikit-learn's `tree_`."""

import numpy as np
from scipy import sparse

from fastrf_kernels.forest import CATEGORY, MISSING_LEVEL, SCORED, family_of, impurity_importance, listed_levels

from ..exports.tree_arrays import NO_CHILD, TreeArrays
from ..typing import Table
from .glossary import documented
from .paths import decision_paths


class TreeView(TreeArrays):
    """Read-only arrays with one element for each node.

    `threshold` is NaN at a split that is not a threshold on one column; `left_levels` and the tree's `rules()` say
    what it is. A multiway node's children run from `children_left` to `children_right`.
    """

    @documented
    def apply(self, X: Table) -> np.ndarray:
        """The index of each row's leaf."""
        return self._model.soft.leaves(self._model.schema.encode(X))[0].astype(np.intp)

    @documented
    def predict(self, X: Table) -> np.ndarray:
        """The `value` of each row's leaf, without the axis of outputs if there is one."""
        values = self.value[self.apply(X)]
        return values[:, 0] if self.n_outputs == 1 else values

    @documented
    def decision_path(self, X: Table) -> sparse.csr_matrix:
        """A sparse matrix of rows by nodes that marks each row's path."""
        return decision_paths(self._model, self._model.schema.encode(X), threads=1)

    def compute_feature_importances(self, normalize: bool = True) -> np.ndarray:
        """The fall in impurity at each feature's splits.

        Parameters
        ----------
        normalize : bool
            Whether to give shares of the whole fall, or falls for each unit of the root's weight.
        """
        shares, losses = impurity_importance(self._model.arrays), self.impurity * self.weighted_n_node_samples
        fall = (losses[0] - losses[self.children_left == NO_CHILD].sum()) / self.weighted_n_node_samples[0]
        return shares if normalize else shares * fall

    def left_levels(self, node: int) -> list[object]:
        """The levels that a categorical split sends left. None stands for missing.

        Parameters
        ----------
        node : int
            The split's index.
        """
        tree = self._model.arrays
        if family_of(tree.kind[node]) not in (CATEGORY, SCORED):
            raise ValueError(f"node {node} is not a split into two sets of levels")
        codes, default_right = listed_levels(tree, node)
        listed = set(codes.tolist())
        levels = [*enumerate(self._model.schema.column(tree.feature[node]).levels), (MISSING_LEVEL, None)]
        return [level for code, level in levels if (code in listed) == default_right]
