"""Imputation from the rows that share a gap's leaves."""

import numpy as np

from ..estimators.glossary import documented
from ..estimators.parameters import keep_parameters
from ..typing import Features, Seed
from .base import Imputer
from .job import Job
from .model import ColumnForest


@documented
class ProximityImputer(Imputer):
    """Start from a rough fill, then in each round refill every gap from the rows near it.

    Nearness is the RF-GAP proximity in trees that predict the gap's column from the others. A column with no value at
    all stays missing.

    Parameters
    ----------
    n_estimators : int
        The trees for each column.
    max_samples : int, float or None
        The draws in a bag, or their share of the rows. None is as many as there are rows, up to 50,000, and
        fewer beyond 50 columns.
    max_iter : int
        The most rounds.
    tol : float
        Rounds stop once the fills move by less than this share of their columns' variance.

    Attributes
    ----------
    n_iter_ : int
        The rounds that were run.
    """

    def __init__(
        self,
        n_estimators: int = 25,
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
        max_iter: int = 3,
        tol: float = 0.01,
    ) -> None:
        keep_parameters(locals())

    def _refine(self, job: Job) -> tuple[list[ColumnForest], int]:
        n_rounds, change = 0, np.inf
        forests: list[ColumnForest]
        while n_rounds < job.given.max_iter and change >= job.given.tol:
            inputs, forests = job.inputs(), []  # only one round's trees are held at a time
            forests += (job.grow(column, inputs)[0] for column in job.columns(with_gaps=True))
            job.model.refill(forests, inputs.X, job.gaps, job.table, job.rng, job.threads)
            n_rounds, change = n_rounds + 1, _mean_move(job, inputs.X)
        return forests, n_rounds


def _mean_move(job: Job, before: np.ndarray) -> float:
    """Of a gap: its squared move over its column's variance, or 1 for another level."""
    total, columns = 0.0, job.columns(with_gaps=True)
    for column in columns:
        old = before[job.gaps[:, column], column]
        new = job.table[job.gaps[:, column], column]
        total += job.relative_squares(old, new, column).sum()
    return total / max(1, job.gaps[:, columns].sum())
