"""X as kernels see it: any real dtype and any strides, or CSR, read in blocks and never copied whole."""

from typing import Any, NamedTuple

import numpy as np

from ..compile.kernel import call, inline, step, unrolled
from ..compile.structs import Address, Bytes, Cells, Elements, Float64s, Int32s, Int64s, Struct
from ..simd import lanes
from ..simd.lanes import WIDTH
from ..simd.numbers import round_down
from ..simd.pointers import on_stack, unaligned, view
from .csr import as_canonical_csr, indices_of, without_duplicates


class Stored(NamedTuple):
    """Traits of a step that reads X in its own dtype."""

    name: str
    element: Any
    element_bytes: int
    cell: Any = np.float64  # the type that it gathers values into

    @classmethod
    def like(cls, values: np.ndarray) -> "Stored":
        dtype = np.dtype(np.uint8) if values.dtype == bool else values.dtype
        if dtype.kind not in "iuf" or (dtype.kind == "f" and dtype.itemsize not in (4, 8)) or not dtype.isnative:
            raise TypeError(f"kernels read booleans, integers, float32 and float64 in native byte order, not {dtype}")
        dtype = np.dtype(f"{dtype.kind}{dtype.itemsize}")  # where longdouble has 8 bytes, it is float64
        return cls(dtype.name, dtype.type, dtype.itemsize)

    @property
    def in_narrow_cells(self) -> "Stored":
        """With cells of float32, if they hold every value."""
        fits = np.can_cast(self.element, np.float32)
        return self._replace(name=f"{self.name}_narrow", cell=np.float32) if fits else self


class Matrix(Struct):
    n_rows: int
    n_features: int
    read: Address
    data: Address
    row_stride: int  # in bytes, like feature_stride
    feature_stride: int
    fits_float32: int
    row_start: Int64s  # this and the next two are CSR's indptr, indices and data
    entry_feature: Int32s
    entry_value: Elements
    has_sorted_rows: int


def is_sparse(X: Any) -> bool:
    """Sparse input is one of SciPy's arrays or matrices, in any format."""
    return hasattr(X, "tocsr")


def as_matrix(X: Any, for_predicting: bool = False) -> Matrix:
    """Sparse X is sorted and made float64. Prediction needs neither: it has steps for float32, and reads few cells."""
    n_rows, n_features = X.shape
    if not is_sparse(X):
        layout = {"read": _read_dense.given(Stored.like(X)), "row_stride": X.strides[0], "feature_stride": X.strides[1]}
        fits_float32 = np.can_cast(X.dtype, np.float32)
        return Matrix(n_rows=n_rows, n_features=n_features, data=X, fits_float32=fits_float32, **layout)
    X = without_duplicates(X) if for_predicting else as_canonical_csr(X)
    values = np.ascontiguousarray(X.data, np.float32 if for_predicting and X.dtype == np.float32 else np.float64)
    return Matrix(
        n_rows=n_rows,
        n_features=n_features,
        read=_read_sparse_cell.given(Stored.like(values)),
        entry_value=values,
        has_sorted_rows=X.has_canonical_format,
        **indices_of(X),
    )


@step
def _read_dense(matrix: Matrix, row: int, feature: int, count: int, down: int, out: Float64s) -> None:
    source = view(matrix.data, np.uint8) + (row * matrix.row_stride + feature * matrix.feature_stride)
    stride = matrix.row_stride if down else matrix.feature_stride
    if stride == matrix.element_bytes:
        whole = round_down(count, WIDTH)
        for first in range(0, whole, WIDTH):
            lanes.store(out + first, lanes.convert(lanes.load(view(source, matrix.element) + first), np.float64))
    else:
        whole = round_down(count, 8)
        for first in range(0, whole, 8):
            unrolled(8, _read_one, matrix, source + first * stride, stride, out + first)
    for i in range(whole, count):
        _read_one(i, matrix, source, stride, out)


@inline
def _read_one(i: int, matrix: Matrix, source: Bytes, stride: int, out: Float64s) -> None:
    out[i] = unaligned(source + i * stride, matrix.element)


@step
def gather_column(matrix: Matrix, rows: Int32s, count: int, feature: int, out: Cells) -> None:
    """Dense only."""
    source = view(matrix.data, np.uint8) + feature * matrix.feature_stride
    whole = round_down(count, 8)
    for first in range(0, whole, 8):
        unrolled(8, _gather_one, matrix, source, rows + first, out + first)
    for i in range(whole, count):
        _gather_one(i, matrix, source, rows, out)


@inline
def _gather_one(i: int, matrix: Matrix, source: Bytes, rows: Int32s, out: Cells) -> None:
    out[i] = unaligned(source + rows[i] * matrix.row_stride, matrix.element)


@step
def read_pairs(matrix: Matrix, rows: Int32s, features: Int32s, count: int, firsts: Float64s, seconds: Float64s) -> None:
    """Dense only. Each feature is read in two rows."""
    for i in range(count):
        source = view(matrix.data, np.uint8) + features[i] * matrix.feature_stride
        firsts[i] = unaligned(source + rows[2 * i] * matrix.row_stride, matrix.element)
        seconds[i] = unaligned(source + rows[2 * i + 1] * matrix.row_stride, matrix.element)


@step
def _read_sparse_cell(matrix: Matrix, row: int, feature: int, count: int, down: int, out: Float64s) -> None:
    entry, size = matrix.row_start[row], matrix.row_start[row + 1] - matrix.row_start[row]
    while size > 1 and matrix.has_sorted_rows:
        half = size >> 1
        entry, size = entry + half * (matrix.entry_feature[entry + half] <= feature), size - half
    out[0] = 0
    for at in range(entry, entry + size):
        if matrix.entry_feature[at] == feature:
            out[0] = matrix.entry_value[at]


@inline
def read_along_row(matrix: Matrix, row: int, out: Float64s) -> None:
    """Dense only."""
    call(matrix.read, matrix, row, 0, matrix.n_features, 0, out)


@inline
def read_down_column(matrix: Matrix, row: int, feature: int, count: int, out: Float64s) -> None:
    """Dense only."""
    call(matrix.read, matrix, row, feature, count, 1, out)


@inline
def cell(matrix: Matrix, row: int, feature: int) -> float:
    out = on_stack(1, np.float64)
    call(matrix.read, matrix, row, feature, 1, 0, out)
    return out[0]
