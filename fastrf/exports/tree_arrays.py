"""One tree's nodes as the arrays of scikit-learn's `tree_`."""

import functools

import numpy as np

from fastrf_kernels.forest import LINEAR, MULTIWAY, NUMERIC, family_of, n_children, node_values, read_only

from ..model.model import Model

NO_CHILD, UNDEFINED = -1, -2


class TreeArrays:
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
