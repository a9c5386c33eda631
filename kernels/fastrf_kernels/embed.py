"""The one kernel that other people's `@njit` code calls."""

import numba
import numpy as np

from .predicting.packing import PackedForest
from .predicting.rows import average_row


@numba.njit(nogil=True, _nrt=False, forceinline=True)
def predict_row(arrays: PackedForest, x: np.ndarray, out: np.ndarray) -> None:
    """Write one row's class shares, or its predicted numbers, into `out`. Nothing is allocated.

    Parameters
    ----------
    arrays : PackedForest
        A fitted model's `arrays_`.
    x : array
        One row of numbers, as the model's `encode` gives them.
    out : array
        A float64 vector of `arrays.n_values` elements.
    """
    if len(x) != arrays.n_features or len(out) != arrays.n_values:
        raise ValueError("x needs arrays.n_features elements, and out needs arrays.n_values")
    average_row(arrays, len(arrays.node_start) - 1, x, out)
