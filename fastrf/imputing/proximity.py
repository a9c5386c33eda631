"""Imputation from the rows that share a gap's leaves."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from fastrf_kernels.growing.plan import Inputs

from ..glossary import documented
from ..parameters import keep_parameters
from ..typing import Features, Seed
from .base import Imputer, Job
from .filler import Panel

_GROUPS = 16  # a wider table's numeric columns share trees
_GROUP_TREES = 5  # then the columns are grouped anew, so that each meets the others as inputs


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
        The draws in a bag, or their share of the rows. None is as many as there are rows, up to 50,000.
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

    def _refine(self, job: Job) -> tuple[list[Panel], dict[str, Any]]:
        n_rounds, change = 0, np.inf
        panels: list[Panel]
        while n_rounds < job.given.max_iter and change >= job.given.tol:
            inputs, panels = job.inputs(), []  # only one round's trees are held at a time
            panels += self._panels(job, inputs, job.columns(with_gaps=True))
            job.filler.refill(panels, inputs.X, job.gaps, job.table, job.rng, job.threads)
            n_rounds, change = n_rounds + 1, _mean_move(job, inputs.X)
        return [*panels, *self._panels(job, inputs, job.columns(with_gaps=False))], {"n_iter_": n_rounds}

    def _panels(self, job: Job, inputs: Inputs, columns: np.ndarray) -> Iterator[Panel]:
        size = math.ceil(np.sum(inputs.levels == 0) / _GROUPS)
        is_grouped = (inputs.levels[columns] == 0) & (size > 1)
        for column in columns[~is_grouped]:
            yield job.grow(inputs, np.array([column]), job.given.n_estimators)[0]
        for first in range(0, job.given.n_estimators, _GROUP_TREES):
            for group in _groups(job.rng.permutation(columns[is_grouped]), job.filler.observed, size):
                yield job.grow(inputs, group, min(_GROUP_TREES, job.given.n_estimators - first))[0]


def _groups(columns: np.ndarray, observed: np.ndarray, size: int) -> Iterator[np.ndarray]:
    """Runs of at most `size` columns, which at least half of the rows have whole."""
    first = 0
    while first < len(columns):
        is_whole = np.logical_and.accumulate(np.isfinite(observed[columns[first : first + size]]))
        stop = first + max(1, int(np.sum(is_whole.mean(axis=1) >= 0.5)))
        yield columns[first:stop]
        first = stop


def _mean_move(job: Job, before: np.ndarray) -> float:
    """Of a gap: its squared move over its column's variance, or 1 for another level."""
    total, columns = 0.0, job.columns(with_gaps=True)
    for column in columns:
        old = before[job.gaps[:, column], column]
        new = job.table[job.gaps[:, column], column]
        total += job.relative_squares(old, new, column).sum()
    return total / max(1, job.gaps[:, columns].sum())
