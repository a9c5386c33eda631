"""What the imputers share: reading a table, the rough fill, growing panels, and writing the fills back."""

import dataclasses
import functools
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.base import OneToOneFeatureMixin, TransformerMixin
from sklearn.utils._param_validation import Interval, StrOptions
from sklearn.utils.validation import check_is_fitted

from fastrf_kernels.growing.bag_record import new_bag_record
from fastrf_kernels.growing.plan import Inputs, Response
from fastrf_kernels.growing.rounds import grow_forest
from fastrf_kernels.parallel.tasks import Progress
from fastrf_kernels.proximity.donors import Donors

from ..estimators.base import describe_columns
from ..estimators.forests import RandomForestClassifier, RandomForestRegressor
from ..fitting.steps import Plan, plan_forest
from ..glossary import documented
from ..model import Data
from ..parameters import at_least, check_parameters, plain_parameters, whole_seed
from ..progress import progress_bar
from ..proximity.prototypes import typical_value
from ..proximity.unsupervised import ForestOptions, new_forest
from ..tables.diagnosis import warn
from ..tables.schema import Schema
from ..tables.sources import dense
from ..tables.writing import as_configured, with_gaps_filled
from ..threads import thread_count
from ..typing import Table, Values
from .filler import ROUNDS_MAX, Filler, Panel

_BAG_ROWS_MAX = 50_000  # unless max_samples is given; an imputer keeps many forests
_DONORS_MAX = 128  # of one leaf
_CLASSES_MAX = 64
_PASSES_MIN = 3


class Imputer(OneToOneFeatureMixin, TransformerMixin, ForestOptions):
    """Fills gaps from the training rows that share their leaves."""

    initial_strategy: str
    max_iter: int
    tol: float
    n_iter_: int

    _filler: Filler
    _parameter_constraints = {
        **ForestOptions._parameter_constraints,
        "initial_strategy": [StrOptions({"median", "mean"})],
        "max_iter": [Interval(Integral, 1, ROUNDS_MAX, closed="both")],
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
        return self._written(X, self._filler.snapped(filled, gaps), gaps)

    @documented
    def transform(self, X: Table) -> Any:
        """New rows with their gaps filled from the training rows. A frame stays the same kind of frame."""
        check_is_fitted(self)
        schema = self._filler.schema
        encoded = _dense_copy(X, schema.encode(X, type(self).__name__))
        gaps = np.isnan(encoded) & ~schema.ignored_cells(X, encoded)
        return self._written(X, self._filler.filled(encoded, thread_count(self.n_jobs)), gaps)

    def _written(self, X: Table, filled: np.ndarray, gaps: np.ndarray) -> Any:
        return as_configured(with_gaps_filled(X, self._filler.schema, filled, gaps, self._filler.observed), self)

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
        filler = Filler(
            schema, observed, rough, np.array(list(map(_pair_of, observed))), seed=whole_seed(self.random_state)
        )
        filler = dataclasses.replace(filler, n_matched=getattr(plain_parameters(self), "matching", None) or 0)
        with progress_bar(self.verbose, None, "tree") as progress:
            panels, learned = self._refine(Job(self, filler, table, gaps, np.random.default_rng(filler.seed), progress))
        adopt_filler(
            self,
            dataclasses.replace(filler, panels=tuple(panels), n_passes=max(_PASSES_MIN, learned["n_iter_"])),
            **learned,
        )
        return table, gaps

    def _refine(self, job: "Job") -> tuple[list[Panel], dict[str, Any]]:
        """Refill the job's table. Gives the panels for every column, and the fitted attributes."""
        raise NotImplementedError


def filler_of(imputer: Imputer) -> Filler:
    return imputer._filler


def adopt_filler(imputer: Imputer, filler: Filler, **attributes: Any) -> None:
    describe_columns(imputer, filler.schema)
    imputer.__dict__.update(_filler=filler, **attributes)


@dataclass(frozen=True, eq=False)
class Job:
    """A fit in progress."""

    imputer: Imputer
    filler: Filler
    table: np.ndarray  # with the fills so far
    gaps: np.ndarray
    rng: np.random.Generator
    progress: Progress

    @functools.cached_property
    def given(self) -> Any:
        return plain_parameters(self.imputer)

    @property
    def threads(self) -> int:
        return thread_count(self.imputer.n_jobs)

    def columns(self, with_gaps: bool) -> np.ndarray:
        """Those that have values, from the fewest gaps to the most."""
        n_gaps = self.gaps.sum(axis=0)
        order = np.argsort(n_gaps, kind="stable")
        return order[~np.isnan(self.filler.rough[order]) & ((n_gaps[order] > 0) == with_gaps)]

    def relative_squares(self, first: np.ndarray, second: np.ndarray, column: int) -> np.ndarray:
        """Squared differences over the column's variance; for levels, 1 where they differ."""
        if self.filler.schema.n_levels[column]:
            return (first != second).astype(np.float64)
        values = self.filler.observed[column][np.isfinite(self.filler.observed[column])]
        unit = np.abs(values).max() or 1  # so that squares cannot overflow
        return (first / unit - second / unit) ** 2 / (np.var(values / unit) or np.inf)

    def inputs(self) -> Inputs:
        """The table as it stands."""
        return Inputs(self.table.copy(), self.filler.schema.n_levels, self.threads)

    def grow(self, inputs: Inputs, columns: np.ndarray, n_trees: int, **parameters: Any) -> tuple[Panel, Plan]:
        """Trees that predict the columns from all others, on the rows that have them all.

        A gap is thus neither an input nor a target of the trees that fill it.
        """
        response = self._response(columns)
        kind = RandomForestClassifier if response.n_classes else RandomForestRegressor
        n_rows = int(np.isfinite(self.filler.observed[columns]).all(axis=0).sum())
        parameters = {} if response.n_classes else parameters
        if inputs.levels[columns[0]] > _CLASSES_MAX:
            parameters = {"max_features": None}  # each split on a useless column would part a rare level's few rows
        if self.imputer.max_samples is None:
            parameters["max_samples"] = min(n_rows, _BAG_ROWS_MAX)
        forest = new_forest(
            self.imputer, kind, n_estimators=n_trees, random_state=int(self.rng.integers(2**31)), **parameters
        )
        plan = plan_forest(forest, Data(inputs, response, self.filler.schema, ()))
        plan = plan._replace(settings=plan.settings._replace(features=np.delete(np.arange(inputs.X.shape[1]), columns)))
        record = new_bag_record(n_trees, plan.sampling.most_distinct_rows)
        trees = grow_forest(inputs, plan.response, plan.settings, plan.sampling, plan.seeds, self.progress, record)
        return Panel(columns, trees, Donors.recorded(trees, record, _DONORS_MAX), inputs.levels), plan

    def _response(self, columns: np.ndarray) -> Response:
        """One target for the columns: levels as classes, or a sum of standardised numbers with random signs."""
        values = self.filler.observed[columns]
        n_levels = self.filler.schema.n_levels[columns[0]]
        is_known = np.isfinite(values).all(axis=0)
        values = np.where(is_known, values, 0)
        weight = is_known.astype(np.float64)
        if n_levels > _CLASSES_MAX:  # each class has its cost, while any number for each level parts them as well
            return Response(self.rng.normal(size=n_levels)[values.T.astype(np.int64)], (), weight)
        if n_levels:
            return Response(values.T.astype(np.int32), (int(n_levels),), weight)
        values /= np.maximum(np.abs(values).max(axis=1, keepdims=True), 1e-300)  # so that squares cannot overflow
        deviations = values.std(axis=1, where=is_known)
        factors = self.rng.choice([-1, 1], len(columns)) / np.where(deviations > 0, deviations, 1)
        return Response((values * factors[:, None]).sum(axis=0)[:, None], (), weight)


def _dense_copy(X: Any, encoded: Any) -> np.ndarray:
    if sparse.issparse(X):
        raise TypeError("sparse X has no missing values to fill; an imputer needs dense X")
    return np.array(dense(encoded), np.float64, order="C")


def _pair_of(values: np.ndarray) -> tuple[float, float]:
    values = values[np.isfinite(values)]
    low = values.min(initial=np.inf)
    high = values.max(initial=-np.inf)
    return (low, high) if values.size and np.all((values == low) | (values == high)) else (np.nan, np.nan)
