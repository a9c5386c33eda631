"""What a model knows about one column, and how the column's values become floats."""

import dataclasses
import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from fastrf_kernels import require, require_whole
from fastrf_kernels.forest import OTHER_LEVEL

from .dates import NotDatesError, parsed_dates, telling_example
from .diagnosis import warn, warn_if_misread, warn_of_unseen
from .levels import are_plain, originals_of, other_spellings, plain, sorted_levels
from .reading import CATEGORY, DURATION, EMPTY, NUMBER, ORDERED, TIME, Found, as_dates, as_levels

EXACT_INTEGERS = 2**53
_MICROSECOND, _SECOND, DAY = 1000, 10**9, 86_400 * 10**9
_TEXTS_EXAMINED = 100
_PLAIN_NUMBERS = {float, int, bool}
_GAPS: dict[Any, float] = {None: np.nan, np.nan: np.nan}  # NaN is found only as this very object, which is pandas'
_WORDS = {
    NUMBER: "numbers",
    TIME: "dates",
    DURATION: "durations",
    CATEGORY: "text or categories",
    ORDERED: "categories",
}


@dataclass(frozen=True)
class Column:
    kind: str = NUMBER
    levels: tuple[Any, ...] = ()  # sorted, unless the column has an order of its own
    origin: int = 0  # subtracted from large integers and from nanoseconds, so that float64 holds them
    zoned: bool = False
    has_rare_levels: bool = field(default=False, compare=False)  # some level was seen once, so new ones are expected
    originals: dict[str, list[Any]] = field(default_factory=dict, compare=False)  # from `originals_of`
    # These three are for dates and durations.
    span: tuple[float, float] | None = field(default=None, compare=False)  # the least and the greatest, encoded
    has_nanoseconds: bool = field(default=False, compare=False)
    example: str | None = field(default=None, compare=False)  # if they came as text

    @classmethod
    def learn(cls, found: Found, name: object, categorical: bool = False) -> "Column":
        if categorical and found.kind in (TIME, DURATION):
            raise ValueError(f"column {name!r} holds {_WORDS[found.kind]}; convert it to text to use it as categories")
        if found.kind == CATEGORY and not (categorical or found.is_declared):
            try:
                dates = as_dates(found)
            except NotDatesError as error:
                warn_if_misread(found.levels, name, why_not_dates=str(error))
            else:
                example = telling_example(found.levels[:_TEXTS_EXAMINED])
                return dataclasses.replace(cls._of_numbers(dates, name), example=example)
        found = as_levels(found) if categorical else found
        if found.kind not in (CATEGORY, ORDERED):
            return cls._of_numbers(found, name)
        levels = tuple(map(plain, found.levels)) if found.kind == ORDERED else sorted_levels(found.levels)
        is_rare = found.kind == CATEGORY and bool(np.any(np.bincount(found.data + 1)[1:] == 1))
        return cls(
            found.kind if levels else EMPTY, levels, has_rare_levels=is_rare, originals=originals_of(found.levels)
        )

    @classmethod
    def _of_numbers(cls, found: Found, name: object) -> "Column":
        """Dates and durations too."""
        present = found.data if found.missing is None else found.data[~found.missing]
        if found.kind == EMPTY or not present.size:
            return cls(EMPTY)
        is_time = found.kind != NUMBER
        is_large = np.any(present % max(1, _SECOND // found.tick)) if is_time else has_large_integers(present)
        column = cls(
            found.kind, origin=int(present.min()) * found.tick // DAY * DAY if is_large else 0, zoned=found.zoned
        )
        if is_large or present.dtype.itemsize > 8:
            column._refuse_merged_values(found._replace(data=present, missing=None), name)
        if not is_time:
            return column
        low, high = column.encode(found._replace(data=np.array([present.min(), present.max()]), missing=None), name)
        has_nanoseconds = bool(is_large and np.any(present % max(1, _MICROSECOND // found.tick)))
        return dataclasses.replace(column, span=(float(low), float(high)), has_nanoseconds=has_nanoseconds)

    @classmethod
    def joined(cls, columns: Sequence["Column"]) -> "Column":
        """Of one kind, from different rows."""
        first = columns[0]
        levels = (
            first.levels if first.kind == ORDERED else sorted_levels(level for each in columns for level in each.levels)
        )
        origin = max((each.origin for each in columns), key=abs)
        ends = [end + (each.origin - origin) for each in columns for end in each.span or ()]
        return dataclasses.replace(
            first,
            levels=levels,
            origin=origin,
            has_rare_levels=any(each.has_rare_levels for each in columns),
            originals={level: original for each in columns for level, original in each.originals.items()},
            span=(min(ends), max(ends)) if all(each.span for each in columns) else None,
            has_nanoseconds=any(each.has_nanoseconds for each in columns),
        )

    def _refuse_merged_values(self, found: Found, name: object) -> None:
        values = self.encode(found, name)
        is_exact = found.data.dtype.kind != "f" and np.abs(values).max() < EXACT_INTEGERS
        if not is_exact and len(np.unique(values)) < len(np.unique(found.data)):
            raise ValueError(
                f"column {name!r} has distinct values that float64 would merge, because their range is over 2^53 times "
                "their spacing; round them, or list the column in categorical_features"
            )

    def check(self) -> None:
        """For a column from a file."""
        has_levels = self.kind in (CATEGORY, ORDERED)
        require(self.kind in (*_WORDS, EMPTY) and type(self.zoned) is bool, "a column's kind")
        require(are_plain(self.levels) and bool(self.levels) == has_levels, "a column's level")
        require_whole(self.origin, -(2**94), 2**94, "a column's origin")
        require(type(self.originals) is dict and type(self.has_nanoseconds) is bool, "a column's kind")
        require(all(type(each) is list and type(each[0]) is str for each in self.originals.values()), "a level's value")
        require(self.span is None or list(map(type, self.span)) == [float, float], "a column's span")
        parsed_dates([] if self.example is None else [self.example])

    @property
    def n_levels(self) -> int:
        return len(self.levels) if self.kind == CATEGORY else 0

    def encode(self, found: Found, name: object) -> np.ndarray:
        if self.kind == EMPTY or _is_all_missing(found):
            return np.full(len(found.data), np.nan)
        if self.levels and found.kind not in (TIME, DURATION):
            return self._encode_levels(as_levels(found), name)
        if self.kind == NUMBER and found.levels and not any(isinstance(plain(level), str) for level in found.levels):
            return np.array([*(plain(level) - self.origin for level in found.levels), np.nan], np.float64)[found.data]
        if self.kind == TIME and found.levels:
            try:
                found = as_dates(found._replace(levels=list(map(plain, found.levels))))
            except NotDatesError as error:
                raise ValueError(f"column {name!r} held dates at fit, but {error}") from None
        if found.kind != self.kind:
            example = f", such as {_least_numeric(found.levels)!r}" if found.levels else ""
            raise ValueError(
                f"column {name!r} held {_WORDS[self.kind]} at fit, but now holds {_WORDS[found.kind]}{example}"
            )
        if found.zoned != self.zoned:
            warn(f"column {name!r} has a time zone only {'now' if found.zoned else 'at fit'}; naive times count as UTC")
        values = (
            _minus(found.data, self.origin // found.tick) * found.tick
            if self != PLAIN
            else found.data.astype(np.float64)
        )
        if found.missing is not None:
            values[found.missing] = np.nan
        return values

    def _encode_levels(self, found: Found, name: object) -> np.ndarray:
        codes = np.array([*map(self.code_of, found.levels), np.nan])
        if (codes == OTHER_LEVEL).any():
            used = np.unique(found.data)
            self._report_unseen([plain(found.levels[place]) for place in used[codes[used] == OTHER_LEVEL]], name)
            codes[codes == OTHER_LEVEL] = OTHER_LEVEL if self.kind == CATEGORY else np.nan
        return codes[found.data]

    def code_of(self, value: Any) -> int:
        """A value that is neither text nor a number matches its own spellings too, as written to a CSV file."""
        level = plain(value)
        code = self.codes.get(level, OTHER_LEVEL)
        if code != OTHER_LEVEL or not isinstance(level, str):
            return code
        return self.codes.get(str(value), self.spellings.get(level, OTHER_LEVEL))

    def _report_unseen(self, unseen: list[Any], name: object) -> None:
        if unseen and {isinstance(level, str) for level in unseen}.isdisjoint(isinstance(v, str) for v in self.levels):
            raise ValueError(
                f"column {name!r} held levels such as {self.levels[0]!r} at fit, but now holds {unseen[0]!r}"
            )
        if (
            unseen
            and "has_warned" not in vars(self)
            and warn_of_unseen(unseen, self.levels, name, self.has_rare_levels)
        ):
            vars(self)["has_warned"] = True

    @functools.cached_property
    def codes(self) -> dict[Any, int]:
        return {level: code for code, level in enumerate(self.levels)}

    @functools.cached_property
    def spellings(self) -> dict[str, int]:
        """The code of each further text that stands for a level."""
        return {
            text: code
            for level, code in self.codes.items()
            if level in self.originals or (type(level) is str and level.endswith(("]", ")", ":00")))
            for text in other_spellings(level, self.originals.get(level))
        }

    @functools.cached_property
    def look_up(self) -> Callable[[Any], float]:
        """What `encode` would give for one of Python's cells; KeyError unless it is a number, a known text or a gap."""
        if self is PLAIN:
            return _plain_number
        return (_GAPS | {level: float(code) for level, code in self.codes.items() if type(level) is str}).__getitem__

    def fits_float32(self, found: Found) -> bool:
        return bool(self.levels) or (
            self.kind == NUMBER and not self.origin and np.can_cast(found.data.dtype, np.float32)
        )

    def decode(self, value: float) -> Any:
        """An encoded value, or a threshold, in the column's own terms."""
        if self.levels:
            return self.levels[int(np.clip(value, 0, len(self.levels) - 1))]
        if self == PLAIN or not np.isfinite(value):
            return value
        whole = self.origin + int(np.floor(value))
        if self.kind not in (TIME, DURATION):
            return whole
        unit, tick = next(
            (u, t)
            for u, t in (("D", DAY), ("s", _SECOND), ("us", 1000), ("ns", 1))
            if whole % t == 0 or (u == "us" and abs(whole) >= 2**63)
        )
        return (np.datetime64 if self.kind == TIME else np.timedelta64)(whole // tick, unit)  # type: ignore[call-overload]

    def decode_all(self, values: np.ndarray) -> np.ndarray:
        """Missing values and unseen levels become NaN, NaT or None."""
        if self == PLAIN:
            return values
        known = values >= 0 if self.levels else values == values
        decoded = [self.decode(value) if is_known else None for value, is_known in zip(values, known)]
        return np.array(decoded, {TIME: "M8", DURATION: "m8"}.get(self.kind, object))


PLAIN = Column()


def _plain_number(cell: Any) -> float:
    return cell if type(cell) in _PLAIN_NUMBERS else _GAPS[cell]


def has_large_integers(values: np.ndarray) -> bool:
    is_wide = values.dtype.kind in "iu" and values.itemsize == 8 and values.size > 0
    return is_wide and max(-int(values.min()), int(values.max())) > EXACT_INTEGERS


def _is_all_missing(found: Found) -> bool:
    first = found._replace(data=found.data[:1], missing=None if found.missing is None else found.missing[:1])
    return bool(first.gaps[0] and found.gaps.all())


def _minus(values: np.ndarray, origin: int) -> np.ndarray:
    """values - origin, rounded once. Halves of 32 bits cannot overflow."""
    if values.dtype.kind not in "iu" or values.itemsize < 8:
        return values.astype(np.float64) - origin
    return ((values >> 32).astype(np.int64) - (origin >> 32)) * 2.0**32 + (
        (values & 0xFFFFFFFF).astype(np.int64) - (origin & 0xFFFFFFFF)
    )


def _least_numeric(levels: list[Any]) -> Any:
    return min(levels, key=lambda level: any(character.isdigit() for character in str(level)))
