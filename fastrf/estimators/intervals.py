"""Make a quantile forest's intervals hold the share of targets that they claim, judged out of bag.

Intervals that hold too few are widened by a margin at both ends (Romano, Patterson and Candès, 2019). Those that hold
too many are taken between quantiles nearer the median. A negative margin would not do: it can cross the two ends, and
with whole-number targets it drops every row that lies on an end at once.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ..model.training import Training
from ..tables.diagnosis import warn

_BISECTIONS = 8


class Calibration(NamedTuple):
    tail: float  # the quantile of the lower end
    margin: float = 0.0

    @property
    def levels(self) -> list[float]:
        return [self.tail, 1 - self.tail]


def calibrated(
    quantiles_at: Callable[[list[float]], np.ndarray],
    targets: np.ndarray,
    weight: np.ndarray,
    share: float,
    coverage: float,
) -> Calibration:
    """What makes the intervals of this `coverage` hold this `share` of the targets.

    `quantiles_at` gives the rows' out-of-bag quantiles, and NaN for a row that was never out of bag.
    """

    def margin_needed(tail: float) -> float:
        low, high = quantiles_at(Calibration(tail).levels).T
        misses = np.maximum(low - targets, targets - high)
        known = ~np.isnan(low)
        if not known.any():
            raise ValueError("no row was ever out of bag, so no interval can be calibrated; grow more trees")
        return float(np.quantile(misses[known], share, weights=weight[known] / weight.max(), method="inverted_cdf"))

    tail, too_narrow = (1 - coverage) / 2, 0.5
    margin = max(0.0, margin_needed(tail))
    for _ in range(_BISECTIONS):
        middle = (tail + too_narrow) / 2
        tail, too_narrow = (middle, too_narrow) if margin_needed(middle) <= margin else (tail, middle)
    return Calibration(tail, margin)


def n_independent_rows(training: Training) -> float:
    """A group counts as one row, and uneven weights as fewer equal ones (Kish's effective size)."""
    groups = training.sampling.groups
    weight = np.ones(training.sampling.n_rows) if training.weight is None else training.weight / training.weight.max()
    weight = np.bincount(groups + 1, weight) if groups.size else weight
    return float(weight.sum() ** 2 / (weight @ weight))


def warn_if_too_few(n_rows: float, coverage: float, training: Training) -> None:
    """A new target falls outside the whole range of n others 2 times in n + 1."""
    most = (n_rows - 1) / (n_rows + 1)
    if coverage > most + 1e-9:
        unit = "rows" if training.weight is None else "rows' worth of weight"
        if training.sampling.groups.size:
            unit = "groups"
        needed = f"{math.ceil((1 + coverage) / (1 - coverage) - 1e-6):,}" if coverage < 1 else "endless"
        warn(
            f"intervals from {n_rows:,.0f} {unit} hold at most about {most:.1%} of new targets. "
            f"A coverage of {coverage:.1%} needs {needed} {unit}.",
            UserWarning,
        )
