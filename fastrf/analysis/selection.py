"""Keep the inputs that matter out of bag, and fit a second forest on those alone."""

from numbers import Real
from typing import Any, Self

import narwhals as nw
import numpy as np
from sklearn.base import BaseEstimator, MetaEstimatorMixin
from sklearn.feature_selection import SelectorMixin
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from fastrf_kernels.growing.plan import Inputs

from ..estimators.bagged import Forest
from ..estimators.base import Saving, describe_columns
from ..estimators.growth import at_least
from ..model import Data
from ..tables.diagnosis import warn
from ..tables.schema import Schema
from ..tables.sources import ArraySource, FrameSource, as_source
from .shadows import copy_for_columns, fitted_importance, select_against_shadows
from .tuning import bagged_copy


class OOBFeatureSelector(Saving, SelectorMixin, MetaEstimatorMixin, BaseEstimator):
    """Select the features that matter more out of bag than shuffled copies do, or else the best `n_features`.

    A feature is kept once it has beaten the best copy in over half of the rounds, by `threshold` standard errors.
    After `fit`, `estimator_` is a copy of the forest fitted on the selected columns. Its out-of-bag error is
    optimistic, because the same rows chose the columns.
    """

    _parameter_constraints = {
        "estimator": [Forest],
        "n_features": [at_least(1), None],
        "threshold": [Real],
        "max_iter": [at_least(1)],
    }

    def __init__(
        self, estimator: Any, *, n_features: int | None = None, threshold: float = 3.0, max_iter: int = 40
    ) -> None:
        self.estimator, self.n_features, self.threshold, self.max_iter = estimator, n_features, threshold, max_iter

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        self._validate_params()
        if not self.n_features and self.threshold > np.sqrt(self.max_iter):
            raise ValueError(
                f"no column can pass threshold={self.threshold} in max_iter={self.max_iter} rounds; it takes its square"
            )
        first = bagged_copy(self.estimator, oob_score=False)
        data = first._read(X, y, sample_weight)
        importance, n_rounds = fitted_importance(first, data), 1
        if self.n_features:
            kept = np.sort(np.argsort(-importance.mean, kind="stable")[: self.n_features])
        else:
            kept, n_rounds = select_against_shadows(first, data, self.threshold, self.max_iter)
        if kept.size:
            lean = Data(data.inputs.select(kept), data.response, data.schema.select(kept), data.classes)
            second = copy_for_columns(self.estimator, data, kept)._fit_data(lean)
        else:
            warn(
                "no column beats its shuffled copies, so none is selected, and all rows get one prediction",
                UserWarning,
            )
            constant = data._replace(inputs=Inputs(_constant_column(len(data.response.y))), schema=Schema(1))
            second = copy_for_columns(self.estimator, constant, np.zeros(1, int), monotonic_cst=None)._fit_data(
                constant
            )
        describe_columns(self, data.schema)
        self._schema, self.estimator_, self.n_iter_ = data.schema, second, n_rounds
        self.support_ = np.isin(np.arange(data.schema.n_features), kept)
        self.importances_, self.std_errors_ = importance.mean, importance.std_error
        return self

    def _get_support_mask(self) -> np.ndarray:
        check_is_fitted(self)
        return self.support_

    def transform(self, X: Any) -> Any:
        """The selected columns. A frame stays the same kind of frame."""
        return self._selected(X)

    def _selected(self, X: Any) -> Any:
        kept, source = self.get_support(indices=True), as_source(X)
        order = self._schema.order_in(source, type(self).__name__)
        columns = kept.tolist() if order is None else [order[index] for index in kept]
        if isinstance(source, FrameSource):
            return nw.to_native(source.frame[:, columns])
        return source.array[:, columns] if isinstance(source, ArraySource) else X.tocsr()[:, columns]

    def _lean_input(self, X: Any) -> Any:
        selected = self._selected(X)
        return selected if self.support_.any() else _constant_column(as_source(X).shape[0])

    def predict(self, X: Any) -> np.ndarray:
        """The lean forest's prediction, from all of the columns."""
        X = self._lean_input(X)
        return self.estimator_.predict(X)

    @available_if(lambda self: hasattr(self.estimator, "predict_proba"))
    def predict_proba(self, X: Any) -> np.ndarray:
        X = self._lean_input(X)
        return self.estimator_.predict_proba(X)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.input_tags.allow_nan = tags.target_tags.required = True
        return tags


def _constant_column(n_rows: int) -> np.ndarray:
    return np.zeros((n_rows, 1))
