"""Keep the inputs that matter out of bag, and fit a second forest on those alone."""

from numbers import Real
from typing import Any, Self

import narwhals as nw
import numpy as np
from sklearn.base import BaseEstimator, MetaEstimatorMixin
from sklearn.feature_selection import SelectorMixin
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from ..estimators.base import Saving, describe_columns
from ..estimators.forest import Forest
from ..estimators.growth import at_least
from ..model import Data
from ..tables.sources import ArraySource, FrameSource, as_source
from .importance import importance_of
from .training import scoring_of
from .tuning import bagged_copy


class OOBFeatureSelector(Saving, SelectorMixin, MetaEstimatorMixin, BaseEstimator):
    """Select the features whose out-of-bag importance is over `threshold` standard errors, or the best `n_features`.

    After `fit`, `estimator_` is a copy of the forest fitted on the selected columns. Its out-of-bag error is
    optimistic, because the same rows chose the columns.
    """

    _parameter_constraints = {"estimator": [Forest], "n_features": [at_least(1), None], "threshold": [Real]}

    def __init__(self, estimator: Any, *, n_features: int | None = None, threshold: float = 3.0) -> None:
        self.estimator, self.n_features, self.threshold = estimator, n_features, threshold

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        self._validate_params()
        first = bagged_copy(self.estimator, oob_score=False)
        data = first._read(X, y, sample_weight)
        model = first._fit_data(data)._fitted
        importance = importance_of(
            model, scoring_of(model, first._training, data.inputs.X, data.response.y), first._threads
        )
        order = np.argsort(-importance.mean, kind="stable")
        kept = np.flatnonzero(importance.mean > self.threshold * importance.std_error)
        if self.n_features or len(kept) < first.combined_features:
            kept = np.sort(order[: self.n_features or first.combined_features])
        lean = Data(data.inputs.select(kept), data.response, data.schema.select(kept), data.classes)
        second = bagged_copy(self.estimator, **_for_columns(first, data, kept))._fit_data(lean)
        describe_columns(self, data.schema)
        self._schema, self.estimator_, self.support_ = data.schema, second, np.isin(np.arange(len(order)), kept)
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

    def predict(self, X: Any) -> np.ndarray:
        """The lean forest's prediction, from all of the columns."""
        X = self._selected(X)
        return self.estimator_.predict(X)

    @available_if(lambda self: hasattr(self.estimator, "predict_proba"))
    def predict_proba(self, X: Any) -> np.ndarray:
        X = self._selected(X)
        return self.estimator_.predict_proba(X)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.input_tags.allow_nan = tags.target_tags.required = True
        return tags


def _for_columns(forest: Any, data: Data, kept: np.ndarray) -> dict[str, Any]:
    """The parameters that speak of columns, for the kept ones."""
    trends, categorical = forest._trends(data), forest.categorical_features
    return {
        "monotonic_cst": None if trends is None else trends[kept],
        "categorical_features": categorical if isinstance(categorical, str) else data.schema.n_levels[kept] > 0,
        "subspace": min(forest.subspace, len(kept)) if isinstance(forest.subspace, int) else forest.subspace,
    }
