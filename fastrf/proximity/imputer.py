"""Fill missing values from the rows that a forest finds alike."""

from dataclasses import dataclass
from numbers import Real
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.base import OneToOneFeatureMixin, TransformerMixin
from sklearn.utils._param_validation import StrOptions
from sklearn.utils.validation import check_is_fitted

from fastrf_kernels.growing.plan import Inputs, Response

from ..estimators.base import describe_columns
from ..estimators.forests import RandomForestRegressor
from ..estimators.growth import at_least
from ..model import Data
from ..tables.diagnosis import warn
from ..tables.schema import Encoded, Schema
from ..tables.targets import Classes, as_outputs, encode_labels, encode_targets
from ..tables.writing import with_gaps_filled
from .donors import Table, fill_from_donors
from .prototypes import typical_value
from .proximity import Proximity
from .unsupervised import ForestOptions, contrasted

_CLASSES_MAX = 50  # whole numbers with more distinct values are a quantity
_REGRESSION_LEAF = 5


@dataclass(kw_only=True, eq=False, repr=False)
class ProximityImputer(OneToOneFeatureMixin, TransformerMixin, ForestOptions):
    """Start from a rough fill, then in each round grow a forest and refill each gap from the rows near it.

    With y the forests predict it; without, they are unsupervised. A row is placed only by the trees that did not see
    it (RF-GAP proximities), so its own label does not leak into its fill. Rounds stop once the fills move by less than
    `tol`, as a share of their columns' variance, or after `max_iter`. A column with no value at all stays missing.
    """

    initial_strategy: str = "median"
    max_iter: int = 6
    tol: float = 0.01

    _parameter_constraints = {
        "initial_strategy": [StrOptions({"median", "mean"})],
        "max_iter": [at_least(1)],
        "tol": [at_least(0.0, Real)],
    }

    def fit(self, X: Any, y: Any = None) -> Self:
        self._validate_params()
        schema, encoded = Schema.learn(X, self.categorical_features)
        filled = _dense_copy(encoded)
        missing, statistic = np.isnan(filled), getattr(np, self.initial_strategy)
        rough = np.array([typical_value(own, schema.column(index), statistic) for index, own in enumerate(filled.T)])
        for index in np.flatnonzero(missing.all(axis=0)).tolist():
            warn(f"column {schema.name(index)!r} has no value at all, so it stays missing")
        np.copyto(filled, rough, where=missing)
        labelled, n_rounds, change = None if y is None else _labelled(as_outputs(y, len(filled))), 0, np.inf
        while n_rounds < self.max_iter and change >= self.tol:
            forest = proximity = None  # only one forest is held at a time
            placed, forest = filled.copy(), self._grow(filled, schema, labelled)
            proximity = Proximity(forest, Encoded(placed), "gap")
            change = fill_from_donors(proximity, Table(placed, missing), Table(filled, missing), schema)
            n_rounds += 1
        describe_columns(self, schema)
        self.forest_: Any = forest
        self.n_iter_, self.rough_fill_ = n_rounds, rough
        self.donors_, self.donor_gaps_, self.gap_fills_ = placed, missing, filled[missing]
        return self

    def _grow(self, filled: np.ndarray, schema: Schema, labelled: tuple[Response, Classes] | None) -> Any:
        if labelled and not labelled[1]:
            forest = self._new_forest(RandomForestRegressor, min_samples_split=2 * _REGRESSION_LEAF)
        else:
            forest = self._new_forest()
        if labelled is None:
            return forest._fit_data(contrasted(filled, schema, forest._threads))
        response, classes = labelled
        return forest._fit_data(Data(Inputs(filled, schema.n_levels, forest._threads), response, schema, classes))

    def fit_transform(self, X: Any, y: Any = None) -> Any:
        """X with its gaps filled out of bag. This, not `transform`, is the way to fill the training rows."""
        self.fit(X, y)
        filled = self.donors_.copy()
        filled[self.donor_gaps_] = self.gap_fills_
        return with_gaps_filled(X, self.forest_._fitted.schema, filled, self.donor_gaps_)

    def transform(self, X: Any) -> Any:
        """New rows with their gaps filled from the training rows. No y is needed."""
        check_is_fitted(self)
        schema = self.forest_._fitted.schema
        filled = _dense_copy(schema.encode(X, type(self).__name__))
        missing, ignored = np.isnan(filled), schema.ignored_cells(X, filled)
        rows = np.flatnonzero(missing.any(axis=1))
        gaps, own = missing[rows], np.where(missing[rows], self.rough_fill_, filled[rows])
        for _ in range(self.n_iter_ if rows.size else 0):
            fill_from_donors(
                self._proximity().query(Encoded(own)), Table(self.donors_, self.donor_gaps_), Table(own, gaps), schema
            )
        filled[rows] = own
        return with_gaps_filled(X, schema, filled, missing & ~ignored)

    def _proximity(self) -> Proximity:
        return self.forest_._fitted.cached("donors", lambda: Proximity(self.forest_, Encoded(self.donors_), "gap"))


def _dense_copy(X: Any) -> np.ndarray:
    if sparse.issparse(X):
        raise TypeError("sparse X has no missing values to fill; ProximityImputer needs dense X")
    return np.array(X, np.float64, order="C")


def _labelled(y: np.ndarray) -> tuple[Response, Classes]:
    y = np.array(y.tolist()) if y.dtype == object and all(isinstance(value, Real) for value in y.flat) else y
    if y.dtype.kind in "iuf" and (not np.isfinite(y).all() or np.any(y % 1) or len(np.unique(y)) > _CLASSES_MAX):
        return Response(encode_targets(y)), ()
    codes, classes = encode_labels(y)
    return Response(codes, tuple(map(len, classes))), classes
