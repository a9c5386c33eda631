"""The one kernel that other people's `@njit` code calls."""

import numba
import numpy as np

from .predicting.packing import PackedForest
from .predicting.rows import average_row


@numba.njit(nogil=True, _nrt=False, forceinline=True)
def predict_row(arrays: PackedForest, x: np.ndarray, out: np.ndarray) -> None:
    """Write one row's class shares, or its predicted numbers, into `out`. Nothing is allocated.

    `x` is a vector of numbers, with each category as its level's code, and `out` is a float64 vector.
    """
    if len(x) != arrays.n_features or len(out) != arrays.n_values:
        raise ValueError("x needs arrays.n_features elements, and out needs arrays.n_values")
    average_row(arrays, len(arrays.node_start) - 1, x, out)
