"""Keep the inputs that matter out of bag, and fit a second forest on those alone."""

from numbers import Real
from typing import Any, Self

import numpy as np
from sklearn.base import MetaEstimatorMixin
from sklearn.feature_selection import SelectorMixin
from sklearn.utils import get_tags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from fastrf_kernels import Inputs, require, require_array

from ..estimators.base import Estimator, describe_columns
from ..estimators.forest import Forest, data_for, fit_data
from ..estimators.glossary import documented
from ..estimators.parameters import at_least, check_parameters, parameters_of
from ..estimators.saving import estimator_record
from ..files.container import Record
from ..files.records import columns_record, schema_from
from ..model.task import Need
from ..tables.diagnosis import warn, warn_if_column
from ..tables.schema import Schema
from ..tables.sources import ArraySource, FrameSource, RecordSource, as_source
from ..tables.writing import as_configured, like_frame
from ..typing import Floats, Table, Values
from .shadows import (
    Verdicts,
    always_kept,
    copy_for_columns,
    select_against_shadows,
    trees_to_reach,
    unbiased_importance,
)
from .tuning import bagged_copy


class OOBFeatureSelector(SelectorMixin, MetaEstimatorMixin, Estimator):
    """Select the features that matter more out of bag than shuffled copies do, or else the best `n_features`.

    Parameters
    ----------
    estimator : fastrf forest
        It gives the parameters of every forest that is grown, and is not changed. Its `always_features` are kept first.
    n_features : int or None
        Keep this many of the most important features of one forest, with no test.
    threshold : float
        A feature is kept once it has beaten the best copy in over half of the rounds, by this many standard errors.
    max_iter : int
        The most rounds. A feature that is still undecided is dropped.

    Attributes
    ----------
    support_ : array
        A flag for each feature that is kept.
    undecided_ : array
        A flag for each that the rounds neither confirmed nor ruled out. These are not kept.
    estimator_ : fastrf forest
        Fitted on the kept ones. Its out-of-bag error is optimistic, because the same rows chose the columns.
    importances_, std_errors_ : array
        From a forest on all of the features, less the bias.
    p_values_ : array
        For each feature, the chance of so many hits if it beat the best copy only half of the time; NaN with
        `n_features`.
    n_iter_ : int
        The rounds that were run.
    """

    support_: np.ndarray
    undecided_: np.ndarray
    estimator_: Forest | Any
    importances_: Floats
    std_errors_: Floats
    p_values_: Floats
    n_iter_: int
    schema_: Schema

    __metadata_request__fit = {"groups": False}  # as for a forest
    _parameter_constraints = {
        "estimator": [Forest],
        "n_features": [at_least(1), None],
        "threshold": [Real],
        "max_iter": [at_least(1)],
    }

    def __init__(
        self, estimator: Forest, *, n_features: int | None = None, threshold: float = 3.0, max_iter: int = 40
    ) -> None:
        self.estimator = estimator
        self.n_features = n_features
        self.threshold = threshold
        self.max_iter = max_iter

    @documented
    def fit(self, X: Table, y: Values, sample_weight: Values | None = None, groups: Values | None = None) -> Self:
        """Select the columns, and fit `estimator_` on them."""
        check_parameters(self)
        if not self.n_features and self.threshold > np.sqrt(self.max_iter):
            raise ValueError(
                f"no column can pass threshold={self.threshold} in max_iter={self.max_iter} rounds; it takes its square"
            )
        first = bagged_copy(self.estimator, oob_score=False)
        parameters_of(first).task.require(Need.MEAN, "OOBFeatureSelector")
        data = data_for(first, X, y, sample_weight, groups)
        warn_if_column(y)
        importance, n_columns = unbiased_importance(first, data), data.schema.n_features
        if (n_trees := trees_to_reach(n_columns, first)) > len(first):
            importance = unbiased_importance(first.set_params(n_estimators=n_trees), data)
        if self.n_features:
            ranked = np.lexsort((-importance.mean, ~always_kept(first, data)))
            is_kept = np.isin(np.arange(n_columns), ranked[: self.n_features])
            verdicts = Verdicts(is_kept, np.zeros(n_columns, bool), np.full(n_columns, np.nan), 1)
        else:
            verdicts = select_against_shadows(first, data, self.threshold, self.max_iter)
        kept = np.flatnonzero(verdicts.is_confirmed)
        if kept.size:
            lean = data._replace(inputs=data.inputs.select(kept), schema=data.schema.select(kept))
            second = fit_data(copy_for_columns(self.estimator, data, kept), lean)
        else:
            warn(
                "no column beats its shuffled copies, so none is selected, and all rows get one prediction",
                UserWarning,
            )
            constant = data._replace(inputs=Inputs(_constant_column(len(data.response.y))), schema=Schema(1))
            second = copy_for_columns(
                self.estimator,
                constant,
                np.zeros(1, int),
                monotonic_cst=None,
                feature_weights=None,
                always_features=None,
            )
            fit_data(second, constant)
        describe_columns(self, data.schema)
        self.schema_ = data.schema
        self.estimator_ = second
        self.support_, self.undecided_, self.p_values_, self.n_iter_ = verdicts
        self.importances_, self.std_errors_ = importance.mean, importance.std_error
        return self

    def _get_support_mask(self) -> np.ndarray:
        check_is_fitted(self)
        return self.support_

    @documented
    def transform(self, X: Table) -> Any:
        """The selected columns. A frame stays the same kind of frame."""
        return as_configured(self._selected(X), self)

    def _selected(self, X: Any) -> Any:
        kept, source = self.get_support(indices=True), as_source(X)
        order = self.schema_.order_in(source, type(self).__name__)
        columns = kept.tolist() if order is None else [order[index] for index in kept]
        if isinstance(source, FrameSource):
            return like_frame(X, source.frame[:, columns])
        if isinstance(source, RecordSource):
            labels = [source.labels[index] for index in columns]
            return [{label: record[label] for label in labels} for record in source.records]
        return source.array[:, columns] if isinstance(source, ArraySource) else X.tocsr()[:, columns]

    def _lean_input(self, X: Any) -> Any:
        selected = self._selected(X)
        return selected if self.support_.any() else _constant_column(as_source(X).shape[0])

    @documented
    def predict(self, X: Table) -> np.ndarray:
        """The lean forest's prediction, from all of the columns."""
        X = self._lean_input(X)
        return self.estimator_.predict(X)

    @available_if(lambda self: hasattr(self.estimator, "predict_proba"))
    @documented
    def predict_proba(self, X: Table) -> Floats:
        """The lean forest's class shares, from all of the columns."""
        X = self._lean_input(X)
        return self.estimator_.predict_proba(X)

    @documented
    def score(self, X: Table, y: Values, sample_weight: Values | None = None) -> float:
        """The lean forest's accuracy or R², from all of the columns."""
        X = self._lean_input(X)
        return self.estimator_.score(X, y, sample_weight)

    @property
    def classes_(self) -> np.ndarray:
        """Those of the lean forest, if it is a classifier."""
        return self.estimator_.classes_

    def _fitted_record(self) -> dict[str, Any]:
        forest = estimator_record(self.estimator_)
        return {"columns": columns_record(self.schema_), "support": self.support_, "forest": forest}

    def _restore(self, record: Record, forest: Any) -> None:
        support = record["support"]
        require(isinstance(forest, Forest), "the kind of a forest")
        require_array(support, np.bool_, (len(support),), "the selection")
        schema = schema_from(record["columns"]).checked(len(support))
        require(max(1, support.sum()) == forest.n_features_in_, "the selection")
        describe_columns(self, schema)
        self.schema_, self.support_, self.estimator_ = schema, support, forest
        self.undecided_ = np.zeros_like(support)  # for a file whose results do not say

    def __sklearn_tags__(self) -> Any:
        tags, inner = super().__sklearn_tags__(), get_tags(self.estimator)
        tags.estimator_type = inner.estimator_type  # so that cross-validation stratifies, and scorers find the classes
        tags.classifier_tags, tags.regressor_tags = inner.classifier_tags, inner.regressor_tags
        if tags.classifier_tags:
            tags.classifier_tags.multi_label = False
        tags.input_tags.sparse = tags.input_tags.allow_nan = tags.target_tags.required = True
        return tags


def _constant_column(n_rows: int) -> np.ndarray:
    return np.zeros((n_rows, 1))
