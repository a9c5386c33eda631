"""Imputation by one forest for each column in turn (missForest; Stekhoven and Bühlmann, 2012)."""

import dataclasses
from typing import Any

import numpy as np

from fastrf_kernels.sampling.bags import out_of_bag_flags

from ..glossary import documented
from ..parameters import at_least, keep_parameters
from ..typing import Features, Floats, Seed
from .base import Imputer, Job
from .filler import Matching, Panel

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
        The draws in a bag, or their share of the rows. None is as many as there are rows, up to 50,000.
    max_iter : int
        The most rounds over the columns.
    tol : float
        Rounds stop once the out-of-bag error falls by less than this share.
    matching : int or None
        Draw each number from the observed values of this many rows with the nearest predictions, and each level by its
        probability. The fills then vary as real values do, so fits with different seeds give multiple imputations.

    Attributes
    ----------
    oob_errors_ : array
        Each column's out-of-bag mean squared error, or error rate for levels.
    n_iter_ : int
        The rounds that were run.
    """

    matching: int | None
    oob_errors_: Floats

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

    def _refine(self, job: Job) -> tuple[list[Panel], dict[str, Any]]:
        errors, relative_errors = np.full((2, job.table.shape[1]), np.nan)
        panels: dict[int, Panel] = {}

        def visit(column: int) -> None:
            panels.pop(column, None)  # frees its trees before the next are grown
            panels[column], observed, predicted = self._fit_column(job, column)
            job.filler.refill([panels[column]], job.table, job.gaps, job.table, job.rng, job.threads)
            if observed.size:
                relative_errors[column] = job.relative_squares(observed, predicted, column).mean()
                with np.errstate(over="ignore"):
                    is_numeric = not job.filler.schema.n_levels[column]
                    errors[column] = np.mean((observed - predicted) ** 2) if is_numeric else relative_errors[column]

        with_gaps = job.columns(with_gaps=True).tolist()
        n_rounds = 0
        before = np.inf
        while n_rounds < job.given.max_iter:
            for column in with_gaps:
                visit(column)
            n_rounds, error = n_rounds + 1, np.nansum(relative_errors)
            if len(with_gaps) < 2 or (job.given.tol and error >= (1 - job.given.tol) * before):
                break
            before = error
        for column in job.columns(with_gaps=False).tolist():  # new rows may have gaps there
            visit(column)
        return list(panels.values()), {"n_iter_": n_rounds, "oob_errors_": errors}

    def _fit_column(self, job: Job, column: int) -> tuple[Panel, np.ndarray, np.ndarray]:
        """Also gives some of the column's values, and their out-of-bag predictions."""
        inputs, values = job.inputs(), job.filler.observed[column]
        panel, plan = job.grow(inputs, np.array([column]), job.given.n_estimators, min_samples_split=_REGRESSION_SPLIT)
        rows = np.flatnonzero(np.isfinite(values))
        rows = rows[:: -(-len(rows) // _SCORED_ROWS)]
        leaves = panel.predictor.leaves(inputs.X[rows], job.threads)
        leaves[out_of_bag_flags(plan.sampling, plan.seeds, rows, job.threads) == 0] = -1
        sums, weights = job.filler.donated(panel, leaves, column, job.threads)
        observed = values[rows[weights > 0]]
        predicted = sums[weights > 0] / weights[weights > 0]
        if job.given.matching and observed.size and not inputs.levels[column]:
            order = np.argsort(predicted, kind="stable")
            panel = dataclasses.replace(panel, matching=Matching(predicted[order], observed[order]))
        return panel, observed, predicted
