"""What the imputers share: reading a table, the rough fill, and writing the fills back."""

import dataclasses
from numbers import Integral, Real
from typing import Any, Self, cast

import numpy as np
from scipy import sparse
from sklearn.base import OneToOneFeatureMixin, TransformerMixin, clone
from sklearn.utils.validation import check_is_fitted

from fastrf_kernels import plain_number

from ..estimators.base import describe_columns
from ..estimators.glossary import documented
from ..estimators.parameters import at_least, check_parameters, one_of, within
from ..files.container import Record
from ..fitting.parameters import whole_seed
from ..fitting.progress import progress_bar
from ..fitting.threads import thread_count
from ..proximity.prototypes import typical_value
from ..proximity.unsupervised import ForestOptions
from ..tables.diagnosis import warn
from ..tables.schema import Schema
from ..tables.sources import dense
from ..tables.writing import as_configured, with_gaps_filled
from ..typing import Table, Values
from .job import Job
from .model import ROUNDS_MAX, ColumnForest, ImputerModel
from .records import imputer_model_from, imputer_record
from .screening import Screen

_PASSES_MIN = 3


class Imputer(OneToOneFeatureMixin, TransformerMixin, ForestOptions):
    """Fills gaps from the training rows that share their leaves."""

    initial_strategy: str
    max_iter: int
    tol: float
    n_iter_: int

    _model: ImputerModel
    _measures_errors = False
    _parameter_constraints = {
        **ForestOptions._parameter_constraints,
        "initial_strategy": [one_of("median", "mean")],
        "max_iter": [within(1, ROUNDS_MAX, Integral)],
        "tol": [at_least(0.0, Real)],
    }

    @documented
    def fit(self, X: Table, y: Values | None = None) -> Self:
        """Learn to fill gaps in any column, from these rows.

        Parameters
        ----------
        y : None
            Ignored, so that no label can leak into a fill.
        """
        self._fit(X)
        return self

    @documented
    def fit_transform(self, X: Table, y: Values | None = None) -> Any:
        """X with its gaps filled. This is quicker than `fit` and then `transform`.

        Parameters
        ----------
        y : None
            Ignored, so that no label can leak into a fill.
        """
        filled, gaps = self._fit(X)
        return self._written(X, self._model.snapped(filled, gaps), gaps)

    @documented
    def transform(self, X: Table) -> Any:
        """New rows with their gaps filled from the training rows. A frame stays the same kind of frame."""
        check_is_fitted(self)
        schema = self._model.schema
        encoded = _dense_copy(X, schema.encode(X, type(self).__name__))
        gaps = np.isnan(encoded) & ~schema.ignored_cells(X, encoded)
        return self._written(X, self._model.filled(encoded, thread_count(self.n_jobs)), gaps)

    def _written(self, X: Table, filled: np.ndarray, gaps: np.ndarray) -> Any:
        return as_configured(with_gaps_filled(X, self._model.schema, filled, gaps, self._model.observed), self)

    def _fit(self, X: Any) -> tuple[np.ndarray, np.ndarray]:
        check_parameters(self)
        schema, encoded = Schema.learn(X, self.categorical_features, keep_sparse=False)
        table = _dense_copy(X, encoded)
        gaps = np.isnan(table)
        observed = table.T.copy()
        statistic = getattr(np, self.initial_strategy)
        rough = np.array(
            [typical_value(values, schema.column(index), statistic) for index, values in enumerate(observed)]
        )
        for index in np.flatnonzero(np.isnan(rough)).tolist():
            warn(f"column {schema.name(index)!r} has no value at all, so it stays missing")
        np.copyto(table, rough, where=gaps)
        model = ImputerModel(
            schema, observed, rough, np.array(list(map(_pair_of, observed))), seed=whole_seed(self.random_state)
        )
        model = dataclasses.replace(model, n_matched=plain_number(self.get_params().get("matching")) or 0)
        with progress_bar(self.verbose, None, "tree") as progress:
            rng = np.random.default_rng(model.seed)
            screen = Screen(table, schema.n_levels, self._measures_errors)
            job = Job(clone(self), model, table, gaps, screen, rng, progress)
            forests, n_rounds = self._refine(job)
        later = LaterForests(job) if job.columns(with_gaps=False) else None
        model = dataclasses.replace(model, forests=tuple(forests), later=later, n_passes=max(_PASSES_MIN, n_rounds))
        describe_columns(self, schema)
        self._model, self.n_iter_ = model, n_rounds
        return table, gaps

    def _fitted_record(self) -> dict[str, Any]:
        return {"filler": imputer_record(self._model)}

    def _restore(self, record: Record, forest: Any) -> None:
        model = imputer_model_from(record["filler"])
        describe_columns(self, model.schema)
        self._model = model

    def _refine(self, job: Job) -> tuple[list[ColumnForest], int]:
        """Refill the job's table. Gives the forests of the columns with gaps, and the rounds that were run."""
        raise NotImplementedError

    def _forest(self, job: Job, column: int) -> ColumnForest:
        return job.grow(column)[0]


class LaterForests:
    """Those of the columns that had no gap at the fit. Each is grown when first needed, from a seed of its own."""

    def __init__(self, job: Job) -> None:
        self.job, self.columns = dataclasses.replace(job, progress=None), job.columns(with_gaps=False)
        self.grown: dict[int, ColumnForest] = {}

    def forest(self, column: int) -> ColumnForest:
        if column not in self.grown:
            job = dataclasses.replace(self.job, rng=np.random.default_rng([self.job.model.seed, column + 1]))
            self.grown[column] = cast(Imputer, job.options)._forest(job, column)
        return self.grown[column]


def _dense_copy(X: Any, encoded: Any) -> np.ndarray:
    if sparse.issparse(X):
        raise TypeError("sparse X has no missing values to fill; an imputer needs dense X")
    return np.array(dense(encoded), np.float64, order="C")


def _pair_of(values: np.ndarray) -> tuple[float, float]:
    values = values[np.isfinite(values)]
    low = values.min(initial=np.inf)
    high = values.max(initial=-np.inf)
    return (low, high) if values.size and np.all((values == low) | (values == high)) else (np.nan, np.nan)
