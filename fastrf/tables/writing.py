"""Write filled cells back into the kind of table that they came from, leaving the observed cells untouched."""

import datetime
from collections.abc import Mapping
from typing import Any, NamedTuple

import narwhals as nw
import numpy as np
import sklearn

from .cells import with_cells
from .columns import PLAIN, Column
from .fills import as_objects, as_text, own_levels
from .reading import TIME, factorize, is_missing, read_series
from .schema import Schema
from .sources import ArraySource, FrameSource, RecordSource, as_source

_USUAL_OBJECTS = (str, int, float, datetime.date, datetime.timedelta, np.generic)


class _Gaps(NamedTuple):
    """Those of one column."""

    place: int
    name: Any
    column: Column
    rows: np.ndarray
    filled: np.ndarray  # the whole column, encoded
    trained_on: np.ndarray

    @property
    def fills(self) -> np.ndarray:
        return self.filled[self.rows]

    def as_levels(self, at_hand: list[Any]) -> np.ndarray:
        return own_levels(np.rint(self.fills).astype(np.int64), self.column, at_hand, self.name)

    def as_objects(self, cells: list[Any]) -> np.ndarray:
        if self.column.levels:
            return self.as_levels(factorize(cells, self.name)[1])
        if not all(isinstance(cell, _USUAL_OBJECTS) or is_missing(cell) for cell in cells):
            return np.fromiter(cells, object, len(cells))[self.nearest_cells()]
        return as_objects(self.fills, self.column, cells, not np.any(self.trained_on > np.floor(self.trained_on)))

    def nearest_cells(self) -> np.ndarray:
        """For a type that a model does not keep, such as a time of day: the observed row nearest to each fill."""
        observed = np.delete(np.arange(len(self.filled)), self.rows)
        if not observed.size:
            raise ValueError(f"column {self.name!r} has a type that cannot be rebuilt; convert it to text or numbers")
        observed = observed[np.argsort(self.filled[observed])]
        return observed[np.searchsorted(self.filled[observed][:-1] / 2 + self.filled[observed][1:] / 2, self.fills)]


def with_gaps_filled(X: Any, schema: Schema, filled: np.ndarray, gaps: np.ndarray, trained_on: np.ndarray) -> Any:
    """A copy of X, with its columns in the schema's order, whose gaps hold the encoded values of `filled`.

    `trained_on` is columns by the training rows.
    """
    source, gaps = as_source(X), gaps & ~np.isnan(filled)
    order = schema.order_in(source, "the imputer") or list(range(schema.n_features))
    columns = [
        _Gaps(at, schema.name(at), schema.column(at), np.flatnonzero(gaps[:, at]), filled[:, at], trained_on[at])
        for at in np.flatnonzero(gaps.any(axis=0)).tolist()
    ]
    if isinstance(source, ArraySource):
        return _filled_array(source.array[:, order], columns)
    if isinstance(source, RecordSource):
        records = _filled_records(source, [source.labels[place] for place in order], columns)
        return records[0] if isinstance(X, Mapping) else records
    assert isinstance(source, FrameSource)
    frame = source.frame[:, order]
    filled_columns = [_filled_series(frame.get_column(frame.columns[each.place]), each) for each in columns]
    return like_frame(X, frame.with_columns(filled_columns) if columns else frame)


def like_frame(X: Any, frame: nw.DataFrame[Any]) -> Any:
    native = frame.to_native()
    return native.combine_chunks().to_batches()[0] if type(X).__name__ == "RecordBatch" and frame.columns else native


def as_configured(table: Any, transformer: Any) -> Any:
    """In the library that `set_output` names. scikit-learn would convert it by way of one array, and lose its types."""
    chosen = getattr(transformer, "_sklearn_output_config", {}).get(
        "transform", sklearn.get_config()["transform_output"]
    )
    if chosen == "default" or isinstance(table, np.ndarray) or hasattr(table, "tocsr"):
        return table
    if isinstance(table, Mapping | list):
        return nw.from_dicts([table] if isinstance(table, Mapping) else table, backend=chosen).to_native()
    source = as_source(table) if table.shape[1] else None
    return getattr(source.frame, f"to_{chosen}")() if isinstance(source, FrameSource) else table


def _filled_array(given: np.ndarray, columns: list[_Gaps]) -> np.ndarray:
    kind, is_masked = given.dtype.kind, np.ma.is_masked(given)
    array = np.array(given, (np.float64 if kind in "biu" else object if kind in "US" else None) if is_masked else None)
    if is_masked:
        array[np.ma.getmaskarray(given)] = None  # NaN or NaT, where the type has one
    for gaps in columns:
        array[gaps.rows, gaps.place] = (
            gaps.as_objects(array[:, gaps.place].tolist()) if array.dtype == object else _decoded(gaps)
        )
    return array


def _filled_records(source: RecordSource, labels: list[Any], columns: list[_Gaps]) -> list[dict[Any, Any]]:
    records = [{label: record[label] for label in labels} for record in source.records]
    for gaps in columns:
        label = labels[gaps.place]
        for row, value in zip(gaps.rows, gaps.as_objects([record[label] for record in records])):
            records[row][label] = value
    return records


def _filled_series(series: nw.Series[Any], gaps: _Gaps) -> nw.Series[Any]:
    native = series.to_native()
    if series.implementation.is_pandas() and native.dtype == object:
        return with_cells(series, gaps.rows, gaps.as_objects(native.tolist()))
    if gaps.column.levels:
        is_declared = hasattr(native.dtype, "ordered") if series.implementation.is_pandas() else False
        at_hand = native.cat.categories.tolist() if is_declared else read_series(series).levels
        return with_cells(series, gaps.rows, gaps.as_levels(at_hand))
    if gaps.column.kind == TIME and (
        series.dtype in (nw.String, nw.Categorical) or (gaps.column.example and _is_untyped(series))
    ):
        return with_cells(series, gaps.rows, as_text(gaps.fills, gaps.column, read_series(series).levels))
    if series.dtype == nw.Time or str(getattr(native, "dtype", "")).startswith(("Sparse", "period")):
        places = np.arange(len(series))
        places[gaps.rows] = gaps.nearest_cells()
        taken = series[places.tolist()].to_native()
        taken = taken.set_axis(native.index) if series.implementation.is_pandas() else taken
        return nw.from_native(taken, series_only=True).alias(series.name)
    return with_cells(series, gaps.rows, _decoded(gaps))


def _is_untyped(series: nw.Series[Any]) -> bool:
    """A reader gives a column of nothing but gaps any type that it likes."""
    return not series.dtype.is_temporal() and series.null_count() == len(series)


def _decoded(gaps: _Gaps) -> np.ndarray:
    return gaps.column.decode_all(gaps.fills if gaps.column == PLAIN else np.rint(gaps.fills))
