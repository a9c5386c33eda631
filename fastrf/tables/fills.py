"""Turn encoded fills into values of the form that their column's other cells have."""

import datetime
from typing import Any

import numpy as np

from .columns import PLAIN, Column
from .dates import telling_example, written_like
from .originals import value_from
from .reading import DURATION, TIME, is_missing

_CELLS_EXAMINED = 100


def own_levels(codes: np.ndarray, column: Column, at_hand: list[Any], name: object) -> np.ndarray:
    """Each level as one of the values `at_hand`, or else as the fit saw it."""
    by_code = {column.code_of(value): value for value in at_hand}
    for code in set(codes.tolist()) - by_code.keys():
        level = by_code[code] = column.levels[code]
        if fields := column.originals.get(level, [])[1:]:
            by_code[code] = value_from(*fields)
        elif level in column.originals or (
            isinstance(level, str) and not all(isinstance(each, str) for each in at_hand)
        ):
            raise ValueError(f"column {name!r} has a type that cannot be rebuilt; convert it to text or numbers")
    return np.fromiter(map(by_code.__getitem__, codes.tolist()), object, len(codes))


def as_text(values: np.ndarray, column: Column, texts: list[str]) -> np.ndarray:
    """Dates in the form of the texts, or else in that which the fit saw."""
    example = (
        telling_example(texts[:_CELLS_EXAMINED])
        if texts
        else column.example or "2000-01-01T00:00:00" + "Z" * column.zoned
    )
    return np.array(written_like(example, _python_times(values, column)), object)


def as_objects(values: np.ndarray, column: Column, cells: list[Any], is_whole: bool) -> np.ndarray:
    """For cells that are Python's own. `is_whole` says whether the column's training values all were."""
    present = [cell for cell in cells if not is_missing(cell)]
    kinds = set(map(type, present))
    if column.kind == TIME and (any(issubclass(kind, str) for kind in kinds) or (column.example and not kinds)):
        return as_text(values, column, [cell for cell in present if isinstance(cell, str)])
    if column.kind in (TIME, DURATION):
        return np.array(
            [_like(time, present[0] if present else None, column) for time in _python_times(values, column)]
        )
    if kinds and all(issubclass(kind, bool | np.bool_) for kind in kinds):
        return (values >= 0.5).astype(object)
    is_integer = is_whole and kinds and all(issubclass(kind, int | np.integer) for kind in kinds)
    if column == PLAIN and not is_integer:
        return values.astype(object)
    return np.array([column.origin + round(value) for value in values.tolist()], object)


def _python_times(values: np.ndarray, column: Column) -> list[Any]:
    decoded = column.decode_all(np.rint(values))
    return decoded.astype(f"{decoded.dtype.kind}8[us]").tolist()


def _like(time: Any, example: Any, column: Column) -> Any:
    if type(example) is datetime.date:
        return time.date()
    if column.kind == TIME and getattr(example, "tzinfo", column.zoned):
        return time.replace(tzinfo=datetime.UTC).astimezone(getattr(example, "tzinfo", datetime.UTC))
    return time
