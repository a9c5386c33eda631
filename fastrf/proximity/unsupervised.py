"""A forest with no labels."""

from typing import Any, Self

import numpy as np
from sklearn.utils.validation import check_is_fitted

from fastrf_kernels import Inputs, Response, require

from ..estimators.base import Estimator, describe_columns, model_of, threads_of
from ..estimators.forest import AnyForest, fit_data
from ..estimators.glossary import documented
from ..estimators.parameters import check_parameters, keep_parameters
from ..estimators.random_forests import RandomForestClassifier
from ..estimators.saving import estimator_record
from ..files.container import Record
from ..fitting.data import Data
from ..model.classes import CLASSIFICATION
from ..tables.schema import Schema
from ..typing import Features, Seed, Table, Values


class ForestOptions(Estimator):
    """An estimator that grows forests of its own. These parameters mean what they do in a forest."""

    n_estimators: int
    max_depth: int | None
    min_samples_leaf: float
    max_features: float | str | None
    n_jobs: int | None
    random_state: Seed
    verbose: int
    max_samples: float | None
    categorical_features: str | Features | None
    categorical_splits: str

    _parameter_constraints = RandomForestClassifier._parameter_constraints  # those of other parameters go unused

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags


def new_forest(options: ForestOptions, kind: type[AnyForest], **parameters: Any) -> AnyForest:
    shared = {name: getattr(options, name) for name in ForestOptions.__annotations__}
    forest = kind(**(shared | parameters))
    check_parameters(forest)
    return forest


def contrasted(X: Any, schema: Schema, threads: int) -> Data:
    """Encoded rows as the class "real", against as many "synthetic" ones."""
    labels = np.repeat(np.arange(2, dtype=np.int32), X.shape[0])[:, None]
    inputs = Inputs(X, schema.n_levels, threads, contrast=True)
    return Data(inputs, Response(labels, (2,)), schema, (np.array(["real", "synthetic"]),), CLASSIFICATION)


@documented
class UnsupervisedForest(ForestOptions):
    """Tells real rows from synthetic ones, whose columns are resampled independently for each tree.

    What it learns is how the columns depend on each other. Pass it to `Proximity` like any forest.

    Attributes
    ----------
    forest_ : RandomForestClassifier
        The classifier itself.
    """

    forest_: RandomForestClassifier

    def __init__(
        self,
        n_estimators: int = 100,
        *,
        max_depth: int | None = None,
        min_samples_leaf: float = 1,
        max_features: float | str | None = "sqrt",
        n_jobs: int | None = None,
        random_state: Seed = None,
        verbose: int = 0,
        max_samples: float | None = None,
        categorical_features: str | Features | None = "from_dtype",
        categorical_splits: str = "auto",
    ) -> None:
        keep_parameters(locals())

    @documented
    def fit(self, X: Table, y: Values | None = None) -> Self:
        """Grow the forest.

        Parameters
        ----------
        y : None
            Ignored.
        """
        forest = new_forest(self, RandomForestClassifier)
        schema, X = Schema.learn(X, self.categorical_features, keep_sparse=False)
        fit_data(forest, contrasted(X, schema, threads_of(forest)))
        describe_columns(self, schema)
        self.forest_ = forest
        return self

    @documented
    def apply(self, X: Table) -> np.ndarray:
        """Rows by trees: the index of the row's leaf."""
        check_is_fitted(self)
        return self.forest_.apply(X)

    @documented
    def score_samples(self, X: Table) -> np.ndarray:
        """The forest's probability that each row is real."""
        check_is_fitted(self)
        return self.forest_.predict_proba(X)[:, 0]

    def _fitted_record(self) -> dict[str, Any]:
        return {"forest": estimator_record(self.forest_)}

    def _restore(self, record: Record, forest: Any) -> None:
        require(isinstance(forest, RandomForestClassifier) and forest.n_classes_ == 2, "the kind of a forest")
        describe_columns(self, model_of(forest).schema)
        self.forest_ = forest
