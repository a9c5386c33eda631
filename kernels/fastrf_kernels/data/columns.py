"""Sparse X by columns."""

import numpy as np

from ..compile.kernel import step
from ..compile.structs import Float64s, Int32s, Int64s, Struct
from ..simd.lanes import WIDTH
from ..simd.pointers import view
from .matrix import Matrix


class Columns(Struct):
    """CSC's indptr, indices and data."""

    start: Int64s
    row: Int32s  # padded with a vector of valid ones
    value: Float64s
    by_row: Matrix


def transposed(matrix: Matrix) -> Columns:
    n_entries = len(matrix.entry_feature)
    stops = np.cumsum(np.bincount(matrix.entry_feature, minlength=matrix.n_features + 1))
    columns = Columns(start=stops, row=np.zeros(n_entries + WIDTH, np.int32), value=np.empty(n_entries), by_row=matrix)
    _fill_backwards(columns)
    return columns


@step
def _fill_backwards(columns: Columns) -> None:
    """`start` must hold the end of each column, and is left holding its start."""
    matrix = columns.by_row
    for row in range(matrix.n_rows - 1, -1, -1):
        for entry in range(matrix.row_start[row], matrix.row_start[row + 1]):
            at = columns.start + matrix.entry_feature[entry]
            at[0] -= 1
            columns.row[at[0]] = row
            columns.value[at[0]] = view(matrix.entry_value, np.float64)[entry]
