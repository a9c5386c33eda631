"""Levels and column names as a model keeps them: numbers or text. Equal values become one, whatever their types."""

import datetime
import decimal
import numbers
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any

import numpy as np

from .originals import fields_of_value

_PLAIN_TYPES = {str, int, float, bool}
_NUMBER_TYPES: Any = numbers.Real, decimal.Decimal
_INTERVAL = re.compile(r"([(\[])(\S+), (\S+)([)\]])")
_MIDNIGHT = re.compile(r" 00:00:00\b(?![.+-])")


def plain(value: Any) -> Any:
    if type(value) in _PLAIN_TYPES:
        return value
    if isinstance(value, np.datetime64 | np.timedelta64):
        value = value.astype(f"{value.dtype.kind}8[us]").item()
    elif isinstance(value, np.generic):
        return plain(value.item()) if value.itemsize <= 8 or value.dtype.kind in "US" else str(value)
    if isinstance(value, _NUMBER_TYPES):
        return int(value) if abs(float(value)) < np.inf and int(value) == value else float(value)
    if isinstance(value, datetime.date):
        return _time_text(value)
    if hasattr(value, "to_pytimedelta") and not value.nanoseconds:
        return str(value.to_pytimedelta())
    if isinstance(value, tuple):
        return str(tuple(map(_part, value)))
    if hasattr(value, "closed_left"):  # an interval of pandas, whose ends turn into floats beside a gap
        return f"{'(['[value.closed_left]}{_part(value.left)}, {_part(value.right)}{')]'[value.closed_right]}"
    return str(value)


def plain_name(name: Any) -> Any:
    name = name.item() if isinstance(name, np.number | np.bool_ | np.str_) else name
    return name if type(name) in _PLAIN_TYPES else str(name)


def _part(value: Any) -> Any:
    value = plain(value)
    return int(value) if isinstance(value, float) and value.is_integer() else value


def _time_text(value: Any) -> str:
    if not isinstance(value, datetime.datetime):
        return str(datetime.datetime.combine(value, datetime.time()))
    return str(value.astimezone(datetime.UTC) if value.tzinfo else value)


def are_plain(values: Any) -> bool:
    return type(values) is tuple and set(map(type, values)) <= _PLAIN_TYPES


def sorted_levels(levels: Any) -> tuple[Any, ...]:
    return tuple(sorted(set(map(plain, levels)), key=lambda level: (isinstance(level, str), level)))


def originals_of(values: Iterable[Any]) -> dict[str, list[Any]]:
    """For each level that only stands for its value: the value's own text, then any fields that can rebuild it."""
    respelled = ((plain(value), value) for value in values if not isinstance(value, str))
    return {
        level: [str(value), *(fields_of_value(value) or ())] for level, value in respelled if isinstance(level, str)
    }


def other_spellings(level: str, original: list[Any] | None) -> Iterator[str]:
    """How pandas may write a level's value. That depends on the rest of the column, as in dropping a time of 0:00."""
    for text in [level, *(original or ())[:1]]:
        yield from (text, _MIDNIGHT.sub("", text), re.sub(r"(?<=:\d\d\.\d{3})000\b", "", text))
    if ends := _INTERVAL.fullmatch(level):
        with suppress(ValueError):
            yield f"{ends[1]}{float(ends[2])}, {float(ends[3])}{ends[4]}"
    if original and original[1:2] == ["bytes"]:
        yield bytes.fromhex(original[2]).decode(errors="replace")


def unused_name(name: str, taken: Any) -> str:
    while name in taken:
        name += "_"
    return name
