"""ID3 and C4.5."""

from typing import Self

import numpy as np
from scipy import sparse
from sklearn.utils import Tags

from fastrf_kernels import plain_number, units_of
from fastrf_kernels.single_trees import grow_multiway_tree

from ..fitting.reading import read_data
from ..model.classes import FRACTIONAL
from ..model.model import Model
from ..model.task import Task
from ..tables.diagnosis import warn_if_column
from ..tables.schema import ALL_COLUMNS
from ..typing import Features, Table, Values
from .base import Classifier, adopt
from .glossary import documented
from .growth import TABLE_CONSTRAINTS
from .parameters import at_least, check_parameters, keep_parameters, parameters_of, within
from .tree import SingleTree


class MultiwayTree(Classifier, SingleTree):
    """One of Quinlan's trees."""

    max_depth: int | None

    takes_sparse = False
    _parameter_constraints = {"max_depth": [at_least(1), None]}

    @documented
    def fit(self, X: Table, y: Values, sample_weight: Values | None = None) -> Self:
        """Grow the tree, on dense X and one output."""
        check_parameters(self)
        if sparse.issparse(X):
            raise TypeError(f"{type(self).__name__} needs dense X, not a sparse matrix")
        data = read_data(parameters_of(self), X, y, sample_weight)
        if len(data.classes) > 1:
            raise ValueError(f"{type(self).__name__} needs y with one output")
        warn_if_column(y)
        given = {name: plain_number(value) for name, value in self.get_params().items()}
        arrays = grow_multiway_tree(
            data.inputs, data.response, given["max_depth"], given.get("min_samples_leaf"), given.get("confidence")
        )
        units = units_of(data.response)
        model = Model(data.task, arrays, data.schema, data.classes, units, "entropy", np.zeros(1, np.int64), None)
        return adopt(self, model)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.target_tags.multi_output = tags.classifier_tags.multi_label = False
        return tags


@documented
class ID3Classifier(MultiwayTree):
    """One branch for each value of the feature with the greatest information gain, until the rows are pure.

    Every column is categorical, numbers too, and missing is a value of its own.
    """

    categorical_features = ALL_COLUMNS

    def __init__(self, *, max_depth: int | None = None) -> None:
        keep_parameters(locals())


@documented
class C45Classifier(MultiwayTree):
    """Gain ratio, thresholds on numbers, fractional missing values and error-based pruning.

    Parameters
    ----------
    confidence : float or None
        Lower values prune more; None does not prune.
    min_samples_leaf : float
        The weight that two branches of a split must each hold.
    """

    confidence: float | None
    min_samples_leaf: float

    _parameter_constraints = {
        **MultiwayTree._parameter_constraints,
        **TABLE_CONSTRAINTS,
        "confidence": [within(0, 0.5, closed="right"), None],
        "min_samples_leaf": [within(0, None, closed="neither")],
    }

    def __init__(
        self,
        *,
        max_depth: int | None = None,
        confidence: float | None = 0.25,
        min_samples_leaf: float = 2,
        categorical_features: str | Features | None = "from_dtype",
    ) -> None:
        keep_parameters(locals())

    def _task(self) -> Task:
        return FRACTIONAL
