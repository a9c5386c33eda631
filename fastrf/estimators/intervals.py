"""Make a quantile forest's intervals hold the share of targets that they claim, judged out of bag.

Intervals that hold too few are widened by a margin at both ends (Romano, Patterson and Candès, 2019). Those that hold
too many are taken between quantiles nearer the median. A negative margin would not do: it can cross the two ends, and
with whole-number targets it drops every row that lies on an end at once.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

_BISECTIONS = 8


class Calibration(NamedTuple):
    tail: float  # the quantile of the lower end
    margin: float = 0.0

    @property
    def levels(self) -> list[float]:
        return [self.tail, 1 - self.tail]


def calibrated(
    quantiles_at: Callable[[list[float]], np.ndarray], targets: np.ndarray, weight: np.ndarray, coverage: float
) -> Calibration:
    """`quantiles_at` gives the rows' out-of-bag quantiles, and NaN for a row that was never out of bag."""

    def margin_needed(tail: float) -> float:
        low, high = quantiles_at(Calibration(tail).levels).T
        misses = np.maximum(low - targets, targets - high)
        known = ~np.isnan(low)
        if not known.any():
            raise ValueError("no row was ever out of bag, so no interval can be calibrated; grow more trees")
        share = min(1, coverage * (1 + 1 / known.sum()))  # the new row counts as one more
        return float(np.quantile(misses[known], share, weights=weight[known] / weight.max(), method="inverted_cdf"))

    tail, too_narrow = (1 - coverage) / 2, 0.5
    margin = max(0.0, margin_needed(tail))
    for _ in range(_BISECTIONS):
        middle = (tail + too_narrow) / 2
        tail, too_narrow = (middle, too_narrow) if margin_needed(middle) <= margin else (tail, middle)
    return Calibration(tail, margin)
