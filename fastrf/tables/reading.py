"""Read one column, from any source, as numbers or as levels. No value is changed."""

import datetime
import decimal
import numbers
import sys
from collections.abc import Iterable
from contextlib import suppress
from typing import Any, NamedTuple

import narwhals as nw
import numpy as np

from .dates import parsed_dates
from .levels import plain

NUMBER, TIME, DURATION, CATEGORY, ORDERED, EMPTY = "number", "time", "duration", "category", "ordered", "empty"
_COMPLEX = "complex"
_FEW_VALUES = 64  # a dict is faster than a library call


class Found(NamedTuple):
    """A column as it was given."""

    kind: str
    data: np.ndarray  # numbers; ticks of time; or places in `levels`, with -1 for missing
    missing: np.ndarray | None = None  # for integers, which have no NaN
    levels: list[Any] = []
    tick: int = 1  # nanoseconds
    zoned: bool = False
    is_declared: bool = False  # whether its type says that it holds categories
    objects: "Found | None" = None  # for numbers that came as Python's: the same as levels, which no float has rounded

    @property
    def gaps(self) -> np.ndarray:
        if self.kind in (CATEGORY, ORDERED, EMPTY):
            return self.data < 0
        return self.data != self.data if self.missing is None else (self.data != self.data) | self.missing


def read_series(series: nw.Series[Any]) -> Found:
    dtype = series.dtype
    if dtype in (nw.Int128, nw.UInt128):  # NumPy has no such type
        return read_values(series.to_list(), series.name)
    if is_view(series.to_native()):
        return read_series(nw.from_native(without_views(series.to_native()), series_only=True).alias(series.name))
    if dtype.is_float():
        return read_array(series.to_numpy())
    if dtype.is_integer() or dtype == nw.Boolean:
        if not series.null_count():
            return Found(NUMBER, series.to_numpy())
        whole = series.fill_null(0 if dtype.is_integer() else False).to_numpy()
        return Found(NUMBER, whole if dtype.is_integer() else whole.astype(bool), series.is_null().to_numpy())
    if dtype in (nw.Datetime, nw.Date, nw.Duration):
        zoned = bool(getattr(dtype, "time_zone", None))
        naive = series.dt.convert_time_zone("UTC").dt.replace_time_zone(None) if zoned else series
        return read_array(naive.to_numpy(), series.name)._replace(zoned=zoned)
    if dtype == nw.Time:
        return _read_times_of_day(series)
    if dtype in (nw.List, nw.Array, nw.Struct):
        raise TypeError(f"column {series.name!r} holds {dtype} values; a forest needs one value in each cell")
    if dtype == nw.Categorical and (
        series.implementation.is_pyarrow() or hasattr(series.to_native().dtype, "pyarrow_dtype")
    ):
        return _read_dictionary(series.to_arrow(), series.name)
    codes, values = _factorize_series(series)
    if isinstance(dtype, nw.Enum):
        declared = list(dtype.categories)
        return Found(ORDERED, places_in(declared, values)[codes], levels=declared, is_declared=True)
    if dtype == nw.Categorical:
        return Found(CATEGORY, codes, levels=values, is_declared=True)
    return _read_objects(codes, values, series.name)


def is_view(column: Any) -> bool:
    """Whether a column of Arrow's, in pandas or not, holds text or bytes in the layout that few functions take."""
    dtype = getattr(column, "dtype", None)
    arrow_type = getattr(column, "type", None) if dtype is None else getattr(dtype, "pyarrow_dtype", None)
    return arrow_type is not None and str(arrow_type) in ("string_view", "binary_view")


def without_views(column: Any) -> Any:
    import pyarrow as pa

    column = column if isinstance(column, pa.ChunkedArray) else column.array.__arrow_array__()
    return column.cast(pa.large_string() if column.type == pa.string_view() else pa.large_binary())


def _read_times_of_day(series: nw.Series[Any]) -> Found:
    """As durations. Python's own times would drop the nanoseconds."""
    if not series.implementation.is_polars():
        series = nw.from_native(series.to_frame().to_arrow().column(0).cast("time64[ns]"), series_only=True)
    return read_series(series.cast(nw.Int64))._replace(kind=DURATION)


def _read_dictionary(array: Any, name: object) -> Found:
    array = array.combine_chunks() if hasattr(array, "chunks") else array
    places, levels = factorize(array.dictionary.to_pylist(), name)
    codes = np.append(places, -1)[array.indices.cast("int64").fill_null(-1).to_numpy()]
    if array.type.ordered:
        return Found(ORDERED, codes, levels=levels, is_declared=True)
    used = [levels[code] for code in np.unique(codes[codes >= 0])]
    return Found(CATEGORY, places_in(used, levels)[codes], levels=used, is_declared=True)


def _factorize_series(series: nw.Series[Any]) -> tuple[np.ndarray, list[Any]]:
    if len(series) > _FEW_VALUES and series.implementation.is_pandas_like():
        with suppress(TypeError):  # a cell that cannot be hashed, whose column `factorize` names
            codes, values = series.to_native().factorize()
            return codes, values.tolist()
    if len(series) <= _FEW_VALUES or series.dtype not in (nw.String, nw.Categorical, nw.Enum):
        return factorize(series.to_list(), series.name)
    series = series.cast(nw.String)
    values = series.unique().drop_nulls().to_list()
    if not values:
        return np.full(len(series), -1), []
    return series.replace_strict(values, range(len(values)), default=-1, return_dtype=nw.Int32).to_numpy(), values


def read_array(column: np.ndarray, name: object = None) -> Found:
    kind = column.dtype.kind
    masked = np.ma.getmaskarray(column) if np.ma.is_masked(column) else None
    data = np.ma.getdata(column)
    if kind in "biuf":
        return Found(NUMBER, data, masked)
    if kind in "mM":
        unit, count = np.datetime_data(data.dtype)
        if unit in ("Y", "M", "generic"):
            data = data.astype(f"{kind}8[D]")
            unit = "D"
            count = 1
        missing = np.isnat(data) if masked is None else np.isnat(data) | masked
        tick = int(np.timedelta64(count, unit) // np.timedelta64(1, "ns"))  # type: ignore[call-overload]
        return Found(TIME if kind == "M" else DURATION, data.astype(np.int64), missing, tick=tick)
    return read_values(column.tolist(), name)


def read_values(values: list[Any], name: object) -> Found:
    return _read_objects(*factorize(values, name), name)


def factorize(values: Iterable[Any], name: object) -> tuple[np.ndarray, list[Any]]:
    """Each value's place among the distinct ones, or -1 where it is missing."""
    seen: dict[Any, int] = {}
    try:
        codes = np.array([seen.setdefault(value, len(seen)) for value in values], np.int64)
    except TypeError as error:
        raise TypeError(f"column {name!r}: each argument must be a string or a number, not an {error}") from None
    present = np.array([not is_missing(value) for value in seen], bool)
    return np.where(present, np.cumsum(present) - 1, -1)[codes], [value for value, kept in zip(seen, present) if kept]


def is_missing(value: Any) -> bool:
    return value is None or value is getattr(sys.modules.get("pandas"), "NA", None) or bool(value != value)


def _read_objects(codes: np.ndarray, values: list[Any], name: object) -> Found:
    """Python values, of which only the distinct ones are looked at."""
    kinds = {_kind_of(kind): kind for kind in set(map(type, values))}
    if _COMPLEX in kinds:
        raise ValueError(f"Complex data not supported: column {name!r} holds complex numbers, which have no order")
    if len(kinds) > 1:
        examples = " and ".join(repr(next(v for v in values if type(v) is kind)) for kind in kinds.values())
        raise ValueError(f"column {name!r} mixes kinds of values, such as {examples}; convert it to one kind")
    kind = next(iter(kinds), EMPTY)
    if kind in (CATEGORY, EMPTY):
        return Found(kind, codes, levels=values)
    distinct = _as_numbers(values, name) if kind == NUMBER else np.array([_as_numpy_time(value) for value in values])
    found = read_array(distinct)
    found = found._replace(data=found.data[codes], missing=codes < 0, zoned=bool(getattr(values[0], "tzinfo", None)))
    return found._replace(objects=Found(CATEGORY, codes, levels=values)) if kind == NUMBER else found


def _as_numbers(values: list[Any], name: object) -> np.ndarray:
    distinct = np.array(values)
    if distinct.dtype.kind not in "biu" and all(isinstance(value, numbers.Integral) for value in values):
        with suppress(OverflowError):  # NumPy makes floats of whole numbers on both sides of 2^63
            distinct = np.array(list(map(int, values)), np.uint64)
    distinct = distinct if distinct.dtype.kind in "biuf" else distinct.astype(np.float64)
    if len(np.unique(distinct)) < len(values):
        raise ValueError(
            f"column {name!r} has numbers that float64 cannot tell apart; subtract a constant, or make them text"
        )
    return distinct


def as_dates(found: Found) -> Found:
    """Levels of text, or a NotDatesError."""
    return _read_objects(found.data, parsed_dates(found.levels), None)


def _kind_of(kind: type) -> str:
    if issubclass(kind, datetime.date | np.datetime64) or hasattr(kind, "to_timestamp"):
        return TIME
    if issubclass(kind, datetime.timedelta | np.timedelta64 | datetime.time):
        return DURATION
    if issubclass(kind, numbers.Real | decimal.Decimal | np.bool_):
        return NUMBER
    return _COMPLEX if issubclass(kind, numbers.Complex) else CATEGORY


def _as_numpy_time(value: Any) -> Any:
    value = value.to_timestamp() if hasattr(value, "to_timestamp") else value  # a period is its start
    if hasattr(value, "to_numpy"):  # pandas' own types, which keep nanoseconds
        return value.to_numpy()
    if isinstance(value, datetime.time):
        value = datetime.datetime.combine(datetime.date.min, value.replace(tzinfo=None)) - datetime.datetime.min
    if getattr(value, "tzinfo", None):
        value = value.astimezone(datetime.UTC).replace(tzinfo=None)
    return np.timedelta64(value) if isinstance(value, datetime.timedelta | np.timedelta64) else np.datetime64(value)


def places_in(levels: list[Any], values: list[Any]) -> np.ndarray:
    """Each value's place among the levels, then a last -1, so that the code -1 stays missing."""
    place = {plain(level): i for i, level in enumerate(levels)}
    return np.array([*(place.get(plain(value), -1) for value in values), -1])


def as_levels(found: Found) -> Found:
    """Treat any column as categories."""
    if found.kind != NUMBER:
        return found._replace(kind=CATEGORY)
    if found.objects:
        places, values = found.objects.data, list(map(plain, found.objects.levels))
    else:
        present, places = ~found.gaps, np.full(len(found.data), -1)
        distinct, places[present] = np.unique(found.data[present], return_inverse=True)
        values = distinct.tolist()
    return Found(CATEGORY, places, levels=[int(v) if v % 1 == 0 and v is not bool(v) else v for v in values])
