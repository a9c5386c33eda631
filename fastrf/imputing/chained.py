"""Imputation by one forest for each column in turn (missForest; Stekhoven and Bühlmann, 2012)."""

import dataclasses
import functools

import numpy as np

from fastrf_kernels import Bags

from ..estimators.glossary import documented
from ..estimators.parameters import at_least, keep_parameters
from ..typing import Features, Floats, Seed
from .base import Imputer
from .job import Job
from .model import ColumnForest, Matching

_SCORED_ROWS = 5_000  # of a column, for its out-of-bag error and as candidates for matching
_REGRESSION_SPLIT = 5


@documented
class ForestImputer(Imputer):
    """Start from a rough fill, then visit each column in turn: grow a forest for it, and overwrite its gaps.

    Parameters
    ----------
    n_estimators : int
        The trees for each column.
    max_samples : int, float or None
        The draws in a bag, or their share of the rows. None is as many as there are rows, up to 50,000, and
        fewer beyond 50 columns.
    max_iter : int
        The most rounds over the columns.
    tol : float
        Rounds stop once the out-of-bag error falls by less than this share.
    matching : int or None
        Draw each number from the observed values of this many rows with the nearest predictions, and each level by its
        probability. The fills then vary as real values do, so fits with different seeds give multiple imputations.

    Attributes
    ----------
    n_iter_ : int
        The rounds that were run.
    """

    matching: int | None

    _measures_errors = True
    _parameter_constraints = {**Imputer._parameter_constraints, "matching": [at_least(1), None]}

    def __init__(
        self,
        n_estimators: int = 100,
        *,
        max_depth: int | None = None,
        min_samples_leaf: float = 1,
        max_features: float | str | None = 1 / 3,
        n_jobs: int | None = None,
        random_state: Seed = None,
        verbose: int = 0,
        max_samples: float | None = None,
        categorical_features: str | Features | None = "from_dtype",
        categorical_splits: str = "auto",
        initial_strategy: str = "median",
        max_iter: int = 6,
        tol: float = 0.01,
        matching: int | None = None,
    ) -> None:
        keep_parameters(locals())

    @functools.cached_property
    def oob_errors_(self) -> Floats:
        """Each column's out-of-bag mean squared error, or error rate for levels."""
        errors = np.full(self._model.schema.n_features, np.nan)
        for forest in self._model.forests_for():
            errors[forest.columns] = forest.error
        return errors

    def _refine(self, job: Job) -> tuple[list[ColumnForest], int]:
        with_gaps, n_rounds, before = job.columns(with_gaps=True), 0, np.inf
        forests: dict[int, ColumnForest] = {}
        while n_rounds < job.given.max_iter:
            error = 0.0
            for column in with_gaps:
                forests.pop(column, None)  # frees its trees before the next are grown
                forests[column], relative_error = _measured_forest(job, column)
                job.model.refill([forests[column]], job.table, job.gaps, job.table, job.rng, job.threads)
                error += relative_error
            n_rounds += 1
            if len(with_gaps) < 2 or (job.given.tol and error >= (1 - job.given.tol) * before):
                break
            before = error
        return list(forests.values()), n_rounds

    def _forest(self, job: Job, column: int) -> ColumnForest:
        return _measured_forest(job, column)[0]


def _measured_forest(job: Job, column: int) -> tuple[ColumnForest, float]:
    """Also gives its out-of-bag error as a share of the column's variance."""
    (forest, plan), values = job.grow(column, min_samples_split=_REGRESSION_SPLIT), job.model.observed[column]
    rows = np.flatnonzero(np.isfinite(values) & job.screen.is_spared)
    rows = rows if rows.size else np.flatnonzero(np.isfinite(values))
    rows = rows[:: -(-len(rows) // _SCORED_ROWS)]
    leaves = forest.predictor.leaves(job.table[rows], job.threads)
    leaves[Bags(plan.sampling, plan.seeds).out_of_bag_flags(rows, job.threads) == 0] = -1
    sums, weights = job.model.donated(forest, leaves, column, job.threads)
    observed, predicted = values[rows[weights > 0]], sums[weights > 0] / weights[weights > 0]
    if not observed.size:
        return forest, 0.0
    relative_error = float(job.relative_squares(observed, predicted, column).mean())
    if job.model.schema.n_levels[column]:
        return dataclasses.replace(forest, error=relative_error), relative_error
    order = np.argsort(predicted, kind="stable")
    matching = Matching(predicted[order], observed[order]) if job.given.matching else None
    with np.errstate(over="ignore"):
        error = float(np.mean((observed - predicted) ** 2))
    return dataclasses.replace(forest, matching=matching, error=error), relative_error
