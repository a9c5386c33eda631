"""Breiman and Cutler's outlier measure."""

import numpy as np

from fastrf_kernels.forest import rows_by_code
from fastrf_kernels.proximity import squares_by_pairs_of_trees

from .matrix import ProximityMatrix

_MAD_TO_DEVIATION = 1.4826
_CLASS_MIN = 3  # fewer rows cannot say what is usual
_STEP_COST = 4  # a step of forming a row, against one row in one pair of trees


def sums_of_squares(matrix: ProximityMatrix, row_labels: np.ndarray, column_labels: np.ndarray) -> np.ndarray:
    """Each row's sum of squared proximities to the training rows of its class, by the cheaper of two exact methods."""
    factors, is_training = matrix._factors, matrix._diagonal is not None
    rows, columns = factors.rows, factors.columns
    n_trees, n_rows = len(rows.leaves), matrix.shape[1] + (0 if is_training else matrix.shape[0])
    is_plain_count = factors.leaf_factor is None and not factors.divides_pairs
    trees_of_a_row = n_trees if columns.copies is None else n_trees // 3
    if not is_plain_count or _STEP_COST * matrix._steps < n_rows * n_trees * trees_of_a_row // 2:
        return matrix._affordable_rows("scoring outliers").squares(row_labels, column_labels)
    return squares_by_pairs_of_trees(factors, row_labels, None if is_training else column_labels, matrix._threads)


def standardised(
    sums: np.ndarray, labels: np.ndarray, training_sums: np.ndarray, training_labels: np.ndarray
) -> np.ndarray:
    # Under RF-GAP a row may have no neighbour in its class. It is then as far as the farthest that has one.
    least = training_sums.min(where=training_sums > 0, initial=1)
    raw, training_raw = (len(training_sums) / np.where(each > 0, each, least) for each in (sums, training_sums))
    centre, spread = np.array([_centre_and_spread(training_raw[rows]) for rows in rows_by_code(training_labels)]).T
    return (raw - centre[labels]) / spread[labels]


def _centre_and_spread(raw: np.ndarray) -> tuple[float, float]:
    if len(raw) < _CLASS_MIN:
        return np.nan, np.nan
    centre = float(np.median(raw))
    deviations = np.abs(raw - centre)
    deviations[deviations < 1e-12 * centre] = 0  # equal sums may have been rounded differently
    return centre, _MAD_TO_DEVIATION * float(np.median(deviations)) or float(deviations.mean()) or np.inf
