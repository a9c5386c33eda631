"""Whatever was passed as X, checked and seen as named columns."""

import functools
import sys
from collections.abc import Mapping, Sequence
from typing import Any

import narwhals as nw
import numpy as np
from scipy import sparse
from sklearn.utils import check_array

from fastrf_kernels import without_duplicates

from .columns import EXACT_INTEGERS, has_large_integers
from .levels import plain_name
from .reading import NUMBER, Found, is_view, read_array, read_series, read_values

_FEW_ROWS = 1024  # up to which a look-up for each cell beats reading a column in full
_KERNEL_FLOATS = (np.dtype(np.float32), np.dtype(np.float64))
_PLAIN_CELLS = {str, float, int, bool, type(None)}


class Source:
    """`numbers` is X as a kernel can read it, if that takes no work column by column."""

    names: list[Any] | None = None
    numbers: Any = None
    shape: tuple[int, int]

    def read(self, index: int) -> Found:
        raise NotImplementedError

    def cells(self, index: int) -> list[Any] | None:
        """A column as Python's values, if looking those up would be quicker than `read`."""
        return None

    def cells_by_row(self, order: list[int] | None) -> list[Any] | None:
        """The same for all of the columns in this order, row after row, if the source already holds them so."""
        return None


class ArraySource(Source):
    """An array, or whatever NumPy can make one of. Any names that it carries are kept."""

    def __init__(self, X: Any) -> None:
        if type(X) is np.ndarray and X.dtype in _KERNEL_FLOATS and X.ndim == 2 and X.size:
            self.array, self.numbers, self.shape = X, X, X.shape
            return
        if (labels := _column_labels(X)) is not None:
            self.names = _distinct_names(labels)
        if isinstance(X, np.ndarray) and X.dtype.names and X.ndim == 1:
            X = np.stack([np.fromiter(X[name], object, len(X)) for name in X.dtype.names], axis=1)
        elif isinstance(X, list | tuple) and not _keeps_its_values(np.asarray(X)):
            X = np.array(X, object)
        is_plain = type(X) is np.ndarray and X.ndim == 2 and X.size > 0 and X.dtype.kind in "biuf"
        checked = X if is_plain else check_array(X, dtype=None, ensure_all_finite=False, input_name="X")
        self.array = X if np.ma.is_masked(X) else checked
        self.shape = checked.shape
        if not np.ma.is_masked(X):
            self.numbers = _readable(checked)

    def read(self, index: int) -> Found:
        return read_array(self.array[:, index], index if self.names is None else self.names[index])


def _keeps_its_values(array: np.ndarray) -> bool:
    """NumPy turns a list's numbers into text beside text, and its large integers into floats beside floats."""
    return array.dtype.kind not in "US" and not (array.dtype.kind == "f" and np.any(np.abs(array) >= EXACT_INTEGERS))


def _column_labels(X: Any) -> Any:
    """Of a record array, a list of named tuples or of series, or another library's frame; otherwise None."""
    if not isinstance(X, list | tuple):
        return getattr(getattr(X, "dtype", None), "names", None) or getattr(X, "columns", None)
    if not (X and (hasattr(X[0], "_fields") or hasattr(X[0], "keys"))):
        return None
    labels = {tuple(row.keys() if hasattr(row, "keys") else getattr(row, "_fields", ())) for row in X}
    if len(labels) > 1:
        raise ValueError("the rows of X name their columns differently, or in different orders; make a frame of them")
    return labels.pop()


def _distinct_names(labels: Any) -> list[Any]:
    names = [label if type(label) is str else plain_name(label) for label in labels]
    if len(set(names)) < len(names):
        raise ValueError(f"X has more than one column named {max(names, key=names.count)!r}")
    return names


class SparseSource(Source):
    def __init__(self, X: Any) -> None:
        X = sparse.csr_array(check_array(X, accept_sparse="csr", dtype=None, ensure_all_finite=False, input_name="X"))
        X.check_format()
        X = without_duplicates(X)
        if _readable(X.data) is None:
            raise ValueError(f"sparse X holds {X.dtype} values that float64 cannot tell apart")
        self.numbers, self.shape = X, X.shape

    def read(self, index: int) -> Found:
        raise ValueError("sparse X can hold plain numbers only, but this model has categories or dates")


class FrameSource(Source):
    def __init__(self, X: Any) -> None:
        self.native = X
        # narwhals takes longer to list a frame's types than a row takes to predict.
        if nw.dependencies.is_pandas_dataframe(X):
            self.names, self.shape = X.columns.tolist(), X.shape
            dtypes = X.dtypes.tolist()
            kinds: set[str] = {dtype.kind if isinstance(dtype, np.dtype) else "O" for dtype in set(dtypes)}
            if "O" in kinds and 2 * sum(map(_is_sparse_with_zeros, dtypes)) > len(dtypes):
                self.numbers = _sparse_numbers(X)
        elif nw.dependencies.is_polars_dataframe(X):
            self.names, self.shape, kinds = X.columns, X.shape, set(map(_polars_kind, set(X.dtypes)))
        else:
            self.names, self.shape, kinds = self.frame.columns, self.frame.shape, {"O"}
        if 0 in self.shape:
            raise ValueError(f"X has {self.shape[0]} rows and {self.shape[1]} columns; it needs at least one of each")
        self.labels = self.names
        self.names = _distinct_names(self.labels)
        if kinds <= set("iuf"):
            array = X.to_numpy()
            # Integers beside floats or nulls were cast to floats, which is exact unless one was large.
            is_exact = kinds == {"f"} or array.dtype.kind != "f" or not (np.abs(array) >= EXACT_INTEGERS).any()
            self.numbers = _readable(array) if is_exact else None

    @functools.cached_property
    def frame(self) -> nw.DataFrame[Any]:
        return nw.from_native(self.native, eager_only=True)

    @functools.cached_property
    def _plain_columns(self) -> list[np.ndarray | list[Any] | None]:
        """Numbers as arrays and a few other cells as lists, by the frame's own library: narwhals takes longer."""
        is_short = self.shape[0] <= _FEW_ROWS
        if nw.dependencies.is_pandas_dataframe(self.native):
            return [_of_pandas(column, is_short) for _, column in self.native.items()]
        if nw.dependencies.is_polars_dataframe(self.native):
            return [_of_polars(column, is_short) for column in self.native.get_columns()]
        columns = self.frame.iter_columns()
        return [column.to_list() if is_short and not column.dtype.is_numeric() else None for column in columns]

    def cells(self, index: int) -> list[Any] | None:
        cells = self._plain_columns[index]
        return cells if type(cells) is list else None

    def read(self, index: int) -> Found:
        cells = self._plain_columns[index]
        if isinstance(cells, np.ndarray):
            return Found(NUMBER, cells)
        return read_series(self.frame.get_column(self.labels[index]))


class RecordSource(Source):
    """Dicts of one row each, as a web service receives them."""

    def __init__(self, records: Sequence[Mapping[Any, Any]]) -> None:
        first, keys = records[0], records[0].keys()
        self.records, self.labels, self.shape = records, list(first), (len(records), len(first))
        self.names = self.labels if set(map(type, first)) <= {str} else list(map(plain_name, first))
        for label, cell in () if set(map(type, first.values())) <= _PLAIN_CELLS else first.items():
            if hasattr(cell, "__len__") and not isinstance(cell, str | bytes | tuple):
                raise TypeError(
                    f"column {label!r} holds several values, but a dict is one row; for columns, pass a frame"
                )
        for place, record in enumerate(records[1:], 1):
            if type(record) is not dict and not isinstance(record, Mapping):
                raise TypeError(f"record {place} is a {type(record).__name__}, but the first is a dict")
            if record.keys() != keys:
                differing = sorted(record.keys() ^ keys, key=str)
                raise ValueError(f"records 0 and {place} differ in the keys {differing[:5]}")

    def cells(self, index: int) -> list[Any]:
        label = self.labels[index]
        return [record[label] for record in self.records]

    def cells_by_row(self, order: list[int] | None) -> list[Any]:
        labels = self.labels if order is None else [self.labels[place] for place in order]
        return [record[label] for record in self.records for label in labels]

    def read(self, index: int) -> Found:
        return read_values(self.cells(index), self.labels[index])


@functools.cache
def _polars_kind(dtype: Any) -> str:
    """NumPy's, or "O" for any type that is not one of its numbers."""
    return "f" if dtype.is_float() else "i" if dtype.is_integer() and not str(dtype).endswith("128") else "O"


def _of_pandas(column: Any, is_short: bool) -> np.ndarray | list[Any] | None:
    dtype = column.dtype
    if isinstance(dtype, np.dtype) and dtype.kind in "biuf":
        return column.values
    return np.asarray(column.array).tolist() if is_short and dtype.kind in "OU" and not is_view(column) else None


def _of_polars(column: Any, is_short: bool) -> np.ndarray | list[Any] | None:
    """Beside a null, integers would become floats."""
    kind = _polars_kind(column.dtype)
    if kind == "f" or (kind == "i" and not column.null_count()):
        return column.to_numpy()
    return column.to_list() if is_short else None


def _is_sparse_with_zeros(dtype: Any) -> bool:
    return isinstance(getattr(dtype, "fill_value", None), int | float | np.number | np.bool_) and dtype.fill_value == 0


def _sparse_numbers(frame: Any) -> sparse.csr_array | None:
    """A pandas frame as a sparse matrix, unless it has anything but plain numbers, or has gaps."""
    rows, values = [], []
    for _, column in frame.items():
        is_sparse = _is_sparse_with_zeros(column.dtype)
        stored = _readable(column.array.sp_values if is_sparse else np.asarray(column))
        if stored is None or np.isnan(stored).any() or hasattr(column.dtype, "categories"):
            return None
        rows.append(column.array.sp_index.to_int_index().indices if is_sparse else np.flatnonzero(stored))
        values.append(stored if is_sparse else stored[rows[-1]])
    starts = np.cumsum([0, *map(len, rows)])
    return sparse.csc_array(
        (np.concatenate(values, dtype=np.float64), np.concatenate(rows), starts), frame.shape
    ).tocsr()


def as_source(X: Any) -> Source:
    if type(X) is np.ndarray:
        return ArraySource(X)
    if type(X) is dict:
        return RecordSource([X])
    if sparse.issparse(X):
        return SparseSource(X)
    if hasattr(X, "collect_schema") and not hasattr(X, "shape"):
        raise TypeError("X is a lazy frame; collect() it first")
    if "dask" in sys.modules and hasattr(X, "__dask_graph__"):
        raise TypeError("X is a Dask collection; use fastrf.dask.fit and fastrf.dask.predict, or compute() it first")
    if isinstance(X, Mapping) or (isinstance(X, list | tuple) and X and isinstance(X[0], Mapping)):
        return RecordSource([X] if isinstance(X, Mapping) else X)
    if nw.dependencies.is_into_dataframe(X):
        return FrameSource(X)
    if hasattr(X, "read_all"):
        raise TypeError("X is a stream, which can be read only once; read_all() it first")
    if hasattr(X, "__arrow_c_stream__") and (hasattr(X, "columns") or hasattr(X, "column_names")):
        import pyarrow as pa

        return FrameSource(pa.table(X))
    return ArraySource(X)


def dense(X: Any) -> np.ndarray:
    return X.toarray() if sparse.issparse(X) else X


def _readable(array: np.ndarray) -> np.ndarray | None:
    if array.dtype.kind not in "biuf" or array.itemsize > 8 or has_large_integers(array):
        return None
    return array.astype(np.float32 if array.dtype.char == "e" else array.dtype.newbyteorder("="), copy=False)
