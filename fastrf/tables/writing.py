"""Write filled cells back into the kind of table that they came from, leaving the observed cells untouched."""

import datetime
from typing import Any

import narwhals as nw
import numpy as np

from .cells import with_cells
from .columns import PLAIN, Column
from .reading import TIME
from .schema import Schema
from .sources import ArraySource, FrameSource, as_source

_CELLS_EXAMINED = 1_000
_USUAL_OBJECTS = (str, int, float, datetime.date, datetime.timedelta, np.generic)


def with_gaps_filled(X: Any, schema: Schema, filled: np.ndarray, gaps: np.ndarray) -> Any:
    """A copy of X, with its columns in the schema's order, whose gaps hold the encoded values of `filled`."""
    source, gaps = as_source(X), gaps & ~np.isnan(filled)
    with_gaps = [(index, np.flatnonzero(gaps[:, index])) for index in np.flatnonzero(gaps.any(axis=0)).tolist()]
    if isinstance(source, ArraySource):
        array = _writable(source.array)
        for index, rows in with_gaps:
            array[rows, index] = _decoded(filled[rows, index], schema.column(index), array[:, index])
        return array
    assert isinstance(source, FrameSource)
    frame = source.frame[:, schema.order_in(source, "the imputer") or slice(None)]
    for index, rows in with_gaps:
        series = frame.get_column(frame.columns[index])
        column = schema.column(index)
        if _can_build_values(series):
            frame = frame.with_columns(with_cells(series, rows, _decoded(filled[rows, index], column, series)))
        else:
            frame = frame.with_columns(_with_nearest_cells(series, rows, filled[:, index], column))
    return frame.to_native()


def _can_build_values(series: nw.Series[Any]) -> bool:
    if series.implementation.is_pandas() and series.dtype in (nw.Object, nw.String, nw.Unknown):
        native = series.to_native()
        is_usual = all(isinstance(value, _USUAL_OBJECTS) for value in native.dropna()[:1])
        return is_usual and not str(native.dtype).startswith(("Sparse", "interval", "period"))
    return series.dtype not in (nw.Time, nw.Binary)


def _with_nearest_cells(series: nw.Series[Any], rows: np.ndarray, values: np.ndarray, column: Column) -> Any:
    """For a type that a model does not keep, such as a time of day, copy the observed cell nearest to each fill."""
    places = np.arange(len(values))
    observed = np.delete(places, rows)
    observed = observed[np.argsort(values[observed])]
    if not observed.size or (column.n_levels and not np.isin(values[rows], values[observed]).all()):
        raise ValueError(f"column {series.name!r} has a type that cannot be rebuilt; convert it to text or numbers")
    places[rows] = observed[np.searchsorted(values[observed][:-1] / 2 + values[observed][1:] / 2, values[rows], "left")]
    taken = series[places.tolist()].to_native()
    if series.implementation.is_pandas():
        taken = taken.set_axis(series.to_native().index)
    return nw.from_native(taken, series_only=True).alias(series.name)


def _writable(array: np.ndarray) -> np.ndarray:
    if not np.ma.is_masked(array):
        return np.array(array)
    kind = array.dtype.kind
    copy = np.array(array, np.float64 if kind in "biu" else object if kind in "US" else None)
    copy[np.ma.getmaskarray(array)] = None  # NaN or NaT, where the type has one
    return copy


def _decoded(values: np.ndarray, column: Column, cells: Any) -> np.ndarray:
    """Dates that came as text go back as text: whole days, unless the other cells have times."""
    decoded = column.decode_all(values if column == PLAIN else np.rint(values))
    if column.kind != TIME:
        return decoded
    texts = [cell for cell in cells[:_CELLS_EXAMINED] if isinstance(cell, str)]
    if not texts and cells.dtype != nw.String:
        return decoded
    has_times = column.zoned or any(len(text) > len("2000-01-01") for text in texts)
    return np.datetime_as_string(decoded, "s" if has_times else "D", "UTC" if column.zoned else "naive").astype(object)
