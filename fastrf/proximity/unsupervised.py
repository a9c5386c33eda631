"""A forest with no labels."""

from dataclasses import KW_ONLY, dataclass, fields
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from fastrf_kernels.growing.plan import Inputs, Response

from ..estimators.base import Saving, describe_columns
from ..estimators.forests import RandomForestClassifier
from ..model import Data
from ..tables.schema import Schema


@dataclass(eq=False, repr=False)
class ForestOptions(Saving, BaseEstimator):
    """The parameters of an estimator that grows forests of its own. They mean what they do in a forest."""

    n_estimators: int = 100
    _: KW_ONLY
    max_features: float | str | None = "sqrt"
    max_depth: int | None = None
    min_samples_leaf: float = 1
    max_samples: float | None = None
    categorical_features: Any = "from_dtype"
    categorical_splits: str = "auto"
    n_jobs: int | None = None
    random_state: Any = None
    verbose: int = 0

    _parameter_constraints = RandomForestClassifier._parameter_constraints  # those of other parameters go unused

    def _new_forest(self, kind: Any = RandomForestClassifier, **parameters: Any) -> Any:
        forest = kind(**{field.name: getattr(self, field.name) for field in fields(ForestOptions)} | parameters)
        forest._validate_params()
        return forest

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags


def contrasted(X: Any, schema: Schema, threads: int) -> Data:
    """Encoded rows as the class "real", against as many "synthetic" ones."""
    labels = np.repeat(np.arange(2, dtype=np.int32), X.shape[0])[:, None]
    inputs = Inputs(X, schema.n_levels, threads, contrast=True)
    return Data(inputs, Response(labels, (2,)), schema, (np.array(["real", "synthetic"]),))


class UnsupervisedForest(ForestOptions):
    """Tells real rows from synthetic ones, whose columns are resampled independently for each tree.

    What it learns is how the columns depend on each other. Pass it to `Proximity` like any forest. `forest_` is the
    classifier itself.
    """

    def fit(self, X: Any, y: Any = None) -> Self:
        forest = self._new_forest()
        schema, X = Schema.learn(X, self.categorical_features, keep_sparse=False)
        forest._fit_data(contrasted(X, schema, forest._threads))
        describe_columns(self, schema)
        self.forest_ = forest
        return self

    def apply(self, X: Any) -> np.ndarray:
        """Rows by trees: the index of the row's leaf."""
        check_is_fitted(self)
        return self.forest_.apply(X)

    def score_samples(self, X: Any) -> np.ndarray:
        """The forest's probability that each row is real."""
        check_is_fitted(self)
        return self.forest_.predict_proba(X)[:, 0]
