"""Write filled cells back into the kind of table that they came from, leaving the observed cells untouched."""

import datetime
from typing import Any

import narwhals as nw
import numpy as np

from .columns import PLAIN, Column
from .reading import DURATION, TIME, plain
from .schema import Schema
from .sources import FrameSource, as_source

_USUAL_OBJECTS = (str, int, float, datetime.date, datetime.timedelta, np.generic)


def with_gaps_filled(X: Any, schema: Schema, filled: np.ndarray, gaps: np.ndarray) -> Any:
    """A copy of X, with its columns in the schema's order, whose gaps hold the encoded values of `filled`."""
    source, gaps = as_source(X), gaps & ~np.isnan(filled)
    with_gaps = [(index, np.flatnonzero(gaps[:, index])) for index in np.flatnonzero(gaps.any(axis=0)).tolist()]
    if not isinstance(source, FrameSource):
        array = _writable(source)
        for index, rows in with_gaps:
            array[rows, index] = _decoded(filled[rows, index], schema.column(index))
        return array
    frame = source.frame[:, schema.order_in(source, "the imputer") or slice(None)]
    for index, rows in with_gaps:
        series, column = frame.get_column(frame.columns[index]), schema.column(index)
        if _can_build_values(series):
            frame = frame.with_columns(_filled_series(series, rows, _decoded(filled[rows, index], column)))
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


def _writable(source: Any) -> np.ndarray:
    is_masked_whole = np.ma.is_masked(source.array) and source.array.dtype.kind in "biu"
    return np.array(source.array, np.float64 if is_masked_whole else None)


def _decoded(values: np.ndarray, column: Column) -> np.ndarray:
    if column == PLAIN:
        return values
    decoded = [column.decode(value) for value in np.rint(values)]
    return np.array(decoded, {TIME: "M8", DURATION: "m8"}.get(column.kind, object))


def _filled_series(series: nw.Series[Any], rows: np.ndarray, values: np.ndarray) -> nw.Series[Any]:
    dtype = series.dtype
    if values.dtype.kind == "f" and (dtype.is_integer() or dtype == nw.Boolean):
        values = np.rint(values).astype(bool if dtype == nw.Boolean else np.int64)
    if values.dtype.kind in "mM":
        unit = "D" if dtype == nw.Date else getattr(dtype, "time_unit", "us")
        values = values.astype(f"{values.dtype.kind}8[{unit}]")
    write = (
        _write_pandas
        if series.implementation.is_pandas()
        else _write_polars
        if series.implementation.is_polars()
        else _write_arrow
    )
    return nw.from_native(write(series.to_native(), rows, values), series_only=True).alias(series.name)


def _write_pandas(series: Any, rows: np.ndarray, values: Any) -> Any:
    import pandas as pd

    series, values = series.copy(), pd.Series(values)
    if isinstance(series.dtype, pd.CategoricalDtype):
        own = {plain(level): level for level in series.cat.categories}
        series = series.cat.add_categories([level for level in values.unique() if level not in own])
        values = values.map(lambda level: own.get(level, level))
    elif getattr(series.dtype, "tz", None):
        values = values.dt.tz_localize("UTC")
    elif series.isna().all() and series.dtype.kind == "f" and values.dtype.kind not in "fiu":  # nothing told its type
        series = series.astype(object)
    elif series.dtype == object and series.notna().any():
        values = _like_object(series.dropna().iloc[0], values)
    series.iloc[rows] = values.astype(series.dtype).array
    return series


def _like_object(example: Any, values: Any) -> Any:
    if type(example) is datetime.date:
        return values.dt.date
    if getattr(example, "tzinfo", None):
        return values.dt.tz_localize("UTC").dt.tz_convert(example.tzinfo)
    is_whole = isinstance(example, int) and values.dtype.kind == "f"
    return values.round().astype(type(example)) if is_whole else values


def _places(size: int, rows: np.ndarray) -> np.ndarray:
    """Each cell's place in the column followed by its fills."""
    places = np.arange(size)
    places[rows] = size + np.arange(len(rows))
    return places


def _write_polars(series: Any, rows: np.ndarray, values: np.ndarray) -> Any:
    import polars as pl

    fills = pl.Series(values.tolist() if values.dtype == object else values)
    # An empty column's type may be a guess of the reader's.
    is_guess = series.dtype == pl.Null or (series.dtype.is_float() and fills.dtype == pl.String)
    dtype = fills.dtype if is_guess else series.dtype
    return pl.concat([series.cast(dtype), fills.cast(dtype)]).gather(_places(len(series), rows))


def _write_arrow(series: Any, rows: np.ndarray, values: np.ndarray) -> Any:
    import pyarrow as pa

    fills, series = pa.array(values), series.combine_chunks()
    series = series.cast(fills.type) if pa.types.is_null(series.type) else series
    if pa.types.is_dictionary(series.type):
        fills = fills.cast(series.type.value_type).dictionary_encode()
        fills = pa.DictionaryArray.from_arrays(
            fills.indices.cast(series.type.index_type), fills.dictionary, ordered=series.type.ordered
        )
    return pa.chunked_array(
        [pa.concat_arrays([series, fills.cast(series.type, safe=False)]).take(_places(len(series), rows))]
    )
