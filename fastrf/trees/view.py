"""One tree's nodes under the names of scikit-learn's `tree_`."""

import functools

import numpy as np
from scipy import sparse

from fastrf_kernels.forest.arrays import CATEGORY, LINEAR, MISSING_LEVEL, MULTIWAY, NUMERIC, SCORED, read_only
from fastrf_kernels.forest.editing import family_of, n_children, node_values
from fastrf_kernels.forest.impurity import impurity_importance
from fastrf_kernels.forest.level_lists import listed_levels

from ..glossary import documented
from ..model import Model
from ..typing import Table
from .paths import decision_paths

NO_CHILD, UNDEFINED = -1, -2


class TreeView:
    """Read-only arrays with one element for each node.

    `threshold` is NaN at a split that is not a threshold on one column; `left_levels` and the tree's `rules()` say
    what it is. A multiway node's children run from `children_left` to `children_right`.
    """

    def __init__(self, model: Model) -> None:
        self._model, tree = model, read_only(model.arrays)
        is_leaf, family = tree.child == 0, family_of(tree.kind)
        self.node_count = self.capacity = len(is_leaf)
        self.n_leaves = int(is_leaf.sum())
        self.n_features = tree.n_features
        self.n_outputs = model.n_outputs
        self.n_classes = np.array(model.n_classes or [1] * model.n_outputs)
        self.max_n_classes = int(self.n_classes.max())
        self.children_left = np.where(is_leaf, NO_CHILD, tree.child).astype(np.intp)
        self.children_right = np.where(is_leaf, NO_CHILD, tree.child + n_children(tree, np.arange(len(is_leaf))) - 1)
        self.feature = np.where(is_leaf | (family == LINEAR), UNDEFINED, tree.feature).astype(np.intp)
        self.threshold = np.where(is_leaf, UNDEFINED, np.where(family == NUMERIC, tree.threshold, np.nan))
        self.missing_go_to_left = (~is_leaf & (family < MULTIWAY) & (tree.kind == family)).astype(np.uint8)
        self.n_node_samples = tree.count.astype(np.intp)
        self.weighted_n_node_samples = tree.weight.astype(np.float64) * model.units.weight
        self.impurity = np.where(tree.impurity > 0, model.impurity_unit, 0) * tree.impurity
        for array in vars(self).values():
            if isinstance(array, np.ndarray):
                array.flags.writeable = False

    @property
    def max_depth(self) -> int:
        """The most splits on a path from the root to a leaf."""
        return int(self.compute_node_depths().max()) - 1

    def compute_node_depths(self) -> np.ndarray:
        """The depth of each node, where the root's is 1."""
        return self._model.ancestry[1] + 1

    @functools.cached_property
    def value(self) -> np.ndarray:
        """Nodes by outputs by classes: class shares, or the predicted number."""
        values = np.zeros((self.node_count, self.n_outputs, self.max_n_classes))
        values[:, np.arange(self.max_n_classes) < self.n_classes[:, None]] = node_values(self._model.arrays)
        values.flags.writeable = False
        return values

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
