"""ID3 and C4.5."""

from dataclasses import dataclass
from numbers import Real
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.utils._param_validation import Interval

from fastrf_kernels.editing import LeafAmounts, with_leaves
from fastrf_kernels.growing.plan import Units, units_of
from fastrf_kernels.model import DEFAULT_RIGHT, LEAF, MULTIWAY, NODE_ARRAYS, NUMERIC, OTHER_LEVEL, ForestArrays
from fastrf_kernels.multiway import average_over_branches

from ..information import entropy_of
from ..model import Data, Model
from ..tables.diagnosis import warn_if_column
from ..tables.schema import ALL_COLUMNS
from ..trees.quinlan import Node, Quinlan, Rows
from .base import Classifier
from .growth import TABLE_CONSTRAINTS, at_least
from .tree import SingleTree

_EMPTY_WEIGHT = 1e-30


@dataclass(kw_only=True, eq=False, repr=False)
class MultiwayTree(Classifier, SingleTree):
    max_depth: int | None = None

    _parameter_constraints = {"max_depth": [at_least(1), None]}

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        self._validate_params()
        if sparse.issparse(X):
            raise TypeError(f"{type(self).__name__} needs dense X, not a sparse matrix")
        data = self._read(X, y, sample_weight)
        if len(data.classes) > 1:
            raise ValueError(f"{type(self).__name__} needs y with one output")
        warn_if_column(y)
        weight = np.ones(len(data.response.y)) if data.response.weight is None else data.response.weight
        rows = Rows(np.flatnonzero(weight), weight[weight > 0])
        grower = Quinlan(
            data.inputs, data.response.y[:, 0], len(data.classes[0]), rows, getattr(self, "min_samples_leaf", None)
        )
        root, units = grower.grow(self.max_depth or np.inf), units_of(data.response)
        if confidence := getattr(self, "confidence", None):
            grower.prune(root, confidence)
        return self._adopt(
            Model(
                _flattened(root, data, rows, units),
                data.schema,
                data.classes,
                units,
                "entropy",
                np.zeros(1, np.int64),
                None,
            )
        )

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.target_tags.multi_output = tags.classifier_tags.multi_label = False
        return tags


class ID3Classifier(MultiwayTree):
    """One branch for each value of the feature with the greatest information gain, until the rows are pure.

    Every column is categorical, numbers too, and missing is a value of its own.
    """

    categorical_features = ALL_COLUMNS


@dataclass(kw_only=True, eq=False, repr=False)
class C45Classifier(MultiwayTree):
    """Gain ratio, thresholds on numbers, fractional missing values and error-based pruning.

    confidence : float or None
        Lower values prune more; None does not prune.
    min_samples_leaf : float
        The weight that two branches of a split must each hold.
    """

    confidence: float | None = 0.25
    min_samples_leaf: float = 2
    categorical_features: Any = "from_dtype"

    _spreads_missing = True
    _parameter_constraints = {
        **MultiwayTree._parameter_constraints,
        **TABLE_CONSTRAINTS,
        "confidence": [Interval(Real, 0, 0.5, closed="right"), None],
        "min_samples_leaf": [Interval(Real, 0, None, closed="neither")],
    }

    def _average_encoded(self, X: Any) -> np.ndarray:
        return average_over_branches(self._model.arrays, X.toarray() if sparse.issparse(X) else X)


def _flattened(root: Node, data: Data, rows: Rows, units: Units) -> ForestArrays:
    """Where some level has no rows at a split, one empty child takes them all and predicts as its parent would."""
    table: list[float] = []
    nodes, records, X = [root], [], data.inputs.X
    n_levels = {
        index: np.sum(np.unique(X[rows.ids, index]) >= 0) for index in np.flatnonzero(data.schema.n_levels).tolist()
    }
    for node in nodes:
        kind, threshold, first, children = LEAF, 0.0, len(nodes) if node.children else 0, node.children
        if children and node.levels is None:
            kind, threshold = (
                NUMERIC | DEFAULT_RIGHT * (children[1].totals.sum() >= children[0].totals.sum()),
                node.threshold,
            )
        elif children and node.levels is not None:
            kind, threshold, levels = MULTIWAY, len(table), node.levels.tolist()
            if np.sum(node.levels >= 0) < n_levels[node.feature]:
                levels, children = [OTHER_LEVEL, *levels], [Node(0, node.totals * _EMPTY_WEIGHT), *children]
            table += [len(levels), *levels]
        weight = node.totals.sum()
        shares = node.totals[node.totals > 0] / weight
        stored_weight = max(weight / units.weight, _EMPTY_WEIGHT)
        records.append((kind, node.feature, threshold, first, node.n_rows, stored_weight, shares @ entropy_of(shares)))
        nodes += children
    arrays = {name: np.array(column, dtype) for (name, dtype), column in zip(NODE_ARRAYS.items(), zip(*records))}
    starts = {"node_start": np.array([0, len(nodes)]), "table_start": np.array([0, len(table)])}
    tree = ForestArrays(
        **arrays,
        **starts,
        table=np.array(table, np.float64),
        n_features=data.schema.n_features,
        n_values=len(root.totals),
    )
    totals = np.array([node.totals for node in nodes])
    leaves, classes = np.nonzero((tree.child == 0)[:, None] & (totals > 0))
    return with_leaves(tree, LeafAmounts(leaves, classes, totals[leaves, classes] / totals.sum(axis=1)[leaves]))
