"""What every fitted tree or forest can do."""

import os
import warnings
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator, ClassifierMixin, MultiOutputMixin, RegressorMixin
from sklearn.exceptions import NotFittedError
from sklearn.utils._param_validation import validate_parameter_constraints

from fastrf_kernels.analysis.impurity import impurity_importance
from fastrf_kernels.forest.arrays import OTHER_LEVEL
from fastrf_kernels.growing.plan import Inputs, Response
from fastrf_kernels.predicting.packing import PackedForest
from fastrf_kernels.predicting.paths import paths_to
from fastrf_kernels.predicting.predictor import Predictor

from ..model import Data, Model
from ..parameters import plain_number
from ..tables.diagnosis import DataWarning, warn_if_reordered, warn_of_ids
from ..tables.schema import Schema
from ..tables.targets import as_outputs, check_weights, encode_labels, encode_targets, with_class_weights
from ..threads import thread_count


class Saving:
    _parameter_constraints: dict[str, Any]

    def _validate_params(self) -> None:
        given = {name: plain_number(getattr(self, name)) for name in self._get_param_names()}  # type: ignore[attr-defined]
        validate_parameter_constraints(self._parameter_constraints, given, type(self).__name__)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the fitted estimator to one file, which `fastrf.load` opens."""
        from ..files import save

        save(self, path)


def describe_columns(estimator: Any, schema: Schema) -> None:
    """Drop what an earlier fit left, and set scikit-learn's attributes for the columns."""
    for name in [name for name in vars(estimator) if name.endswith("_") and not name.startswith("_")]:
        delattr(estimator, name)
    estimator.n_features_in_ = schema.n_features
    if schema.names and all(isinstance(name, str) for name in schema.names):
        estimator.feature_names_in_ = schema.labels


class TreeModel(Saving, MultiOutputMixin, BaseEstimator):
    categorical_features: Any
    _model: Model
    _spreads_missing = False  # whether a missing value sends a row down every branch

    @property
    def _takes_sparse(self) -> bool:
        return True

    @property
    def _scores_levels(self) -> bool:
        return False

    @property
    def _fitted(self) -> Model:
        try:
            return self._model
        except AttributeError:
            raise NotFittedError(f"This {type(self).__name__} instance is not fitted yet. Call 'fit' first.") from None

    @property
    def _predictor(self) -> Predictor:
        return self._fitted.predictor(getattr(self, "voting", None))

    @property
    def _threads(self) -> int:
        return thread_count(getattr(self, "n_jobs", None))

    @property
    def _fixed_class_weight(self) -> Any:
        """`class_weight`, unless each bag is balanced by itself."""
        chosen = getattr(self, "class_weight", None)
        is_drawn_balanced = chosen == "balanced" and getattr(self, "sampling", None) == "balanced"
        return None if is_drawn_balanced or chosen == "balanced_subsample" else chosen

    def encode(self, X: Any) -> Any:
        """X as the numbers that the trees test: levels as codes, times as nanoseconds, missing values as NaN."""
        return self._fitted.schema.encode(X, type(self).__name__)

    def _average(self, X: Any) -> np.ndarray:
        model = self._fitted
        if type(X) is np.ndarray and not model.schema.special and not self._spreads_missing:
            means = model.predictor(getattr(self, "voting", None)).average_if_few(X)
            if means is not None:
                return means
        return self._average_encoded(self.encode(X))

    def _average_encoded(self, X: Any) -> np.ndarray:
        return self._predictor.average(X, self._threads)

    def _read(self, X: Any, y: Any, sample_weight: Any, like: Model | None = None) -> Data:
        """Check and encode training data, with the columns and classes of an existing model if one is given."""
        given_y = y
        if like:
            schema, matrix = like.schema, _encode_like(like.schema, X)
        else:
            schema, matrix = Schema.learn(X, self.categorical_features, self._takes_sparse)
        y, weight = as_outputs(y, matrix.shape[0]), check_weights(sample_weight, matrix.shape[0])
        warn_if_reordered(X, y=given_y, sample_weight=sample_weight)
        if sparse.issparse(matrix) and np.isnan(matrix.data).any():
            raise ValueError("sparse X contains NaN; missing values need dense X")
        if isinstance(self, Classifier):
            y, classes = encode_labels(y, like.classes if like else ())
        else:
            y, classes = encode_targets(y), ()
        if self._fixed_class_weight is not None:
            weight = with_class_weights(self._fixed_class_weight, y, classes, weight)
        if not self._scores_levels:
            warn_of_ids(schema.n_levels, schema.name, len(y))
        if weight is not None and not weight.any():
            raise ValueError("every row's weight is zero")
        response = Response(y, tuple(map(len, classes)), weight)
        return Data(Inputs(matrix, schema.n_levels, self._threads), response, schema, classes)

    def _adopt(self, model: Model, **attributes: Any) -> Self:
        """The last step of a fit, so that a failed one changes nothing."""
        describe_columns(self, model.schema)
        self._model, self.n_outputs_ = model, model.n_outputs
        if model.classes:
            self.classes_: Any = list(model.classes) if model.n_outputs > 1 else model.classes[0]
            self.n_classes_ = list(model.n_classes) if model.n_outputs > 1 else model.n_classes[0]
        for name, value in attributes.items():
            setattr(self, name, value)
        return self

    def _paths(self, X: Any) -> sparse.csr_matrix:
        model = self._fitted
        leaves = np.add(model.soft.leaves(self.encode(X), self._threads).T, model.arrays.node_start[:-1], order="C")
        nodes, row_start = paths_to(leaves, *model.ancestry, self._threads)
        paths = sparse.csr_matrix((len(leaves), len(model.arrays.kind)), dtype=np.int64)
        paths.data, paths.indices, paths.indptr = np.ones(len(nodes), np.int64), nodes, row_start  # with no copy
        return paths

    @property
    def arrays_(self) -> PackedForest:
        """The flat arrays of every tree, for `fastrf.embed.predict_row`."""
        return self._predictor.arrays

    @property
    def is_categorical_(self) -> np.ndarray | None:
        """A flag for each column that holds unordered levels, or None if none does."""
        n_levels = self._fitted.schema.n_levels
        return n_levels > 0 if n_levels.any() else None

    @property
    def feature_importances_(self) -> np.ndarray:
        """Each feature's share of the fall in impurity. `fastrf.oob_importance` is less biased."""
        return impurity_importance(self._fitted.arrays)

    def to_sklearn(self) -> Any:
        """The same model as scikit-learn's own estimator, for tools that accept no other."""
        from ..export import to_sklearn

        return to_sklearn(self)

    def __sklearn_is_fitted__(self) -> bool:
        return "_model" in vars(self)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.input_tags.allow_nan = True
        return tags


def _encode_like(schema: Schema, X: Any) -> Any:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", DataWarning)
        matrix = schema.encode(X)
    if schema.special:
        unseen = schema.ignored_cells(X, matrix) | (matrix == OTHER_LEVEL) & (schema.n_levels > 0)
        for index in np.flatnonzero(unseen.any(axis=0)).tolist():
            raise ValueError(f"column {schema.name(index)!r} has levels that the existing trees were not fitted on")
    return matrix


class Classifier(ClassifierMixin, TreeModel):
    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The accuracy."""
        warn_if_reordered(X, y=y, sample_weight=sample_weight)
        return super().score(X, y, sample_weight)

    def predict_proba(self, X: Any) -> Any:
        """Rows by classes, in the order of `classes_`; a list of such arrays if y had several outputs."""
        shares = self._average(X)
        return shares if len(self._model.classes) == 1 else self._model.by_output(shares)

    def predict_log_proba(self, X: Any) -> Any:
        shares = self.predict_proba(X)
        with np.errstate(divide="ignore"):
            return [np.log(own) for own in shares] if isinstance(shares, list) else np.log(shares)

    def predict(self, X: Any) -> np.ndarray:
        """The most probable class. Ties go to the first in `classes_`."""
        shares, classes = self._average(X), self._model.classes
        if len(classes) == 1:
            return classes[0][shares.argmax(axis=1)]
        return np.column_stack(
            [labels[own.argmax(axis=1)] for labels, own in zip(classes, self._model.by_output(shares))]
        )

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = tags.target_tags.multi_output
        return tags


class Regressor(RegressorMixin, TreeModel):
    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """R²."""
        warn_if_reordered(X, y=y, sample_weight=sample_weight)
        return super().score(X, y, sample_weight)

    def predict(self, X: Any) -> np.ndarray:
        means = self._average(X)
        return means[:, 0] if means.shape[1] == 1 else means
