"""Bring sparse X into the form that kernels read. X itself is never changed."""

from typing import Any

import numpy as np

from ..compile.kernel import step
from ..compile.structs import Int32s, Int64s, Struct


class _Duplicates(Struct):
    n_rows: int
    row_start: Int64s
    entry_feature: Int32s
    last_row: Int32s  # by feature: the last in which it was met, counting from 1
    count: int


def indices_of(X: Any) -> dict[str, np.ndarray]:
    """Of CSR, as the fields of a struct."""
    return {
        "row_start": np.ascontiguousarray(X.indptr, np.int64),
        "entry_feature": np.ascontiguousarray(X.indices, np.int32),
    }


def as_canonical_csr(X: Any) -> Any:
    """With sorted indices and no duplicates."""
    X = X.tocsr()
    if not X.has_canonical_format:
        X = X.copy()
        X.sum_duplicates()
    return X


def without_duplicates(X: Any) -> Any:
    """As CSR. Indices may be left in any order, since sorting them takes longer than predicting."""
    X = X.tocsr()
    if X.has_canonical_format:
        return X
    duplicates = _Duplicates(n_rows=X.shape[0], last_row=np.zeros(X.shape[1], np.int32), **indices_of(X))
    _count_duplicates(duplicates)
    return as_canonical_csr(X) if duplicates.count else X


@step
def _count_duplicates(duplicates: _Duplicates) -> None:
    count, features, last_row = 0, duplicates.entry_feature, duplicates.last_row
    for row in range(1, duplicates.n_rows + 1):
        for entry in range(duplicates.row_start[row - 1], duplicates.row_start[row]):
            count += last_row[features[entry]] == row
            last_row[features[entry]] = row
    duplicates.count = count
