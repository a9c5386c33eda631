"""Write filled cells back into the kind of table that they came from, leaving the observed cells untouched."""

import datetime
from typing import Any

import narwhals as nw
import numpy as np

from .columns import PLAIN, Column
from .reading import DURATION, TIME, plain
from .schema import Schema
from .sources import FrameSource, as_source


def with_gaps_filled(X: Any, schema: Schema, filled: np.ndarray, gaps: np.ndarray) -> Any:
    """A copy of X whose gaps hold the encoded values of `filled`. Columns of whole numbers get whole numbers."""
    source, gaps = as_source(X), gaps & ~np.isnan(filled)
    order = schema.order_in(source, "the imputer") or range(schema.n_features)
    table: Any = source.frame if isinstance(source, FrameSource) else _writable(source)
    for index in np.flatnonzero(gaps.any(axis=0)).tolist():
        rows, column = np.flatnonzero(gaps[:, index]), schema.column(index)
        if isinstance(source, FrameSource):
            series = table.get_column(source.labels[order[index]])
            table = table.with_columns(_filled_series(series, rows, _decoded(filled[rows, index], column)))
        else:
            table[rows, index] = _decoded(filled[rows, index], column)
    return table.to_native() if isinstance(source, FrameSource) else table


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
    dtype = series.dtype if series.null_count() < len(series) or series.dtype == pl.Enum else fills.dtype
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
