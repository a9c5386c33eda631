"""Put values into some cells of a pandas, polars or Arrow column, keeping its type."""

from typing import Any

import narwhals as nw
import numpy as np

from .reading import is_view, without_views


def with_cells(series: nw.Series[Any], rows: np.ndarray, values: np.ndarray) -> nw.Series[Any]:
    dtype = series.dtype
    if values.dtype.kind == "f" and (dtype.is_integer() or dtype == nw.Boolean):
        values = np.rint(values).astype(bool if dtype == nw.Boolean else np.int64)
    if values.dtype.kind in "mM":
        unit = "D" if dtype == nw.Date else getattr(dtype, "time_unit", "us")
        values = values.astype(f"{values.dtype.kind}8[{unit}]")
    writers = {nw.Implementation.PANDAS: _write_pandas, nw.Implementation.POLARS: _write_polars}
    write = writers.get(series.implementation, _write_arrow)
    return nw.from_native(write(series.to_native(), rows, values), series_only=True).alias(series.name)


def _write_pandas(series: Any, rows: np.ndarray, values: Any) -> Any:
    import pandas as pd

    if hasattr(series.dtype, "pyarrow_dtype"):
        cells = _write_arrow(series.array.__arrow_array__(), rows, values)
        return pd.Series(pd.arrays.ArrowExtensionArray(cells), series.index)
    series, values = series.copy(), pd.Series(values)
    if isinstance(series.dtype, pd.CategoricalDtype):
        series = series.cat.add_categories([level for level in values.unique() if level not in series.cat.categories])
    elif getattr(series.dtype, "tz", None):
        values = values.dt.tz_localize("UTC")
    elif series.isna().all() and series.dtype.kind == "f" and values.dtype.kind not in "fiu":  # nothing told its type
        series = series.astype(object)
    series.iloc[rows] = values.astype(series.dtype).array
    return series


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

    if is_view(series):
        return _write_arrow(without_views(series), rows, values).cast(series.type)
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
