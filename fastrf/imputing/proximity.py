"""Imputation from the rows that share a gap's leaves."""

import math
from collections.abc import Iterator
from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np

from fastrf_kernels.growing.plan import Inputs

from .base import Imputer, Job
from .filler import Panel

_GROUPS = 16  # a wider table's numeric columns share trees
_GROUP_TREES = 5  # then the columns are grouped anew, so that each meets the others as inputs


@dataclass(eq=False, repr=False)
class ProximityImputer(Imputer):
    """Start from a rough fill, then in each round refill every gap from the rows near it.

    Nearness is the RF-GAP proximity in `n_estimators` trees that predict the gap's column from the others. Rounds stop
    once the fills move by less than `tol`, as a share of their columns' variance, or after `max_iter`. A column with
    no value at all stays missing.
    """

    n_estimators: int = 25
    _: KW_ONLY
    max_iter: int = 3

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
        old, new = before[job.gaps[:, column], column], job.table[job.gaps[:, column], column]
        total += job.relative_squares(old, new, column).sum()
    return total / max(1, job.gaps[:, columns].sum())
