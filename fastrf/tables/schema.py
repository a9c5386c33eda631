"""The columns that a model was fitted on. Later tables are matched to them by name, and their levels by value.

Every X takes one route: it becomes a `Source`, whose columns are each encoded by their `Column`, into one matrix.
"""

import functools
import operator
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import cycle
from typing import Any, cast

import numpy as np

from fastrf_kernels import require, require_whole

from .columns import PLAIN, Column
from .diagnosis import warn_if_unsplit
from .levels import are_plain, plain_name
from .reading import EMPTY, NUMBER, ORDERED, Found, read_values
from .sources import RecordSource, Source, as_source, dense

ALL_COLUMNS = "all"


@dataclass(frozen=True)
class Schema:
    n_features: int
    names: tuple[Any, ...] | None = None
    special: dict[int, Column] = field(default_factory=dict)  # the columns that are not plain numbers

    @classmethod
    def learn(cls, X: Any, categorical_features: Any = "from_dtype", keep_sparse: bool = True) -> tuple["Schema", Any]:
        """The schema of X, and X encoded. `keep_sparse` speaks of frames with sparse columns."""
        source = as_source(X)
        schema = cls(source.shape[1], None if source.names is None else tuple(source.names))
        if categorical_features is None or isinstance(categorical_features, str):
            categorical_features = [True] * schema.n_features if categorical_features == ALL_COLUMNS else []
        chosen = set(schema.indices(categorical_features, "categorical_features"))
        if source.numbers is not None and not chosen:
            return schema, source.numbers if keep_sparse or source.names is None else dense(source.numbers)
        warn_if_unsplit(source.names or ())
        found = [source.read(index) for index in range(schema.n_features)]
        columns = [Column.learn(each, schema.name(index), index in chosen) for index, each in enumerate(found)]
        schema = cls(
            schema.n_features, schema.names, {i: column for i, column in enumerate(columns) if column != PLAIN}
        )
        return schema, schema._matrix(found, source.shape[0])

    def encode(self, X: Any, owner: str = "the model") -> Any:
        """X as a matrix of numbers. Plain numeric input is not copied."""
        source = as_source(X)
        order = self.order_in(source, owner)
        if source.numbers is not None and not self.special:
            return source.numbers if order is None else source.numbers[:, order]
        if (cells := source.cells_by_row(order)) is not None:
            values = _looked_up(map(operator.call, cycle(self._look_ups), cells))
            if values is not None:  # what the columns would give, with no step for each
                return values.reshape(source.shape)
        places = order or range(self.n_features)
        return self._matrix([_column_of(source, *each) for each in zip(self.columns, places)], source.shape[0])

    @functools.cached_property
    def _look_ups(self) -> list[Any]:
        return [column.look_up for column in self.columns]

    def _matrix(self, columns: Sequence[Found | np.ndarray], n_rows: int) -> np.ndarray:
        """From each column as it was read, or as it was looked up."""
        fits_float32 = all(
            isinstance(cells, Found) and each.fits_float32(cells) for each, cells in zip(self.columns, columns)
        )
        matrix = np.empty((self.n_features, n_rows), np.float32 if fits_float32 else np.float64)
        for index, cells in enumerate(columns):
            matrix[index] = self._encoded(index, cells) if isinstance(cells, Found) else cells
        return matrix.T

    def _encoded(self, index: int, found: Found) -> np.ndarray:
        column = self.columns[index]
        is_plain = column is PLAIN and found.kind == NUMBER and found.missing is None
        return found.data if is_plain else column.encode(found, self.name(index))

    def ignored_cells(self, X: Any, matrix: np.ndarray) -> np.ndarray:
        """Where X has a value but its encoding is NaN: a new ordered level, or any in a column that was empty."""
        ignored = np.zeros(matrix.shape, bool)
        if indices := [index for index, column in self.special.items() if column.kind in (ORDERED, EMPTY)]:
            source = as_source(X)
            places = self.order_in(source, "the model") or range(self.n_features)
            for index in indices:
                ignored[:, index] = np.isnan(matrix[:, index]) & ~source.read(places[index]).gaps
        return ignored

    def order_in(self, source: Source, owner: str) -> list[int] | None:
        """Where the source has each of the columns, or None if they are in order."""
        if self.names is None and isinstance(source, RecordSource):
            raise ValueError(f"{owner} was fitted without column names, so the keys of a dict match nothing")
        if self.names is None or source.names is None:
            if source.shape[1] != self.n_features:
                raise ValueError(
                    f"X has {source.shape[1]} features, but {owner} is expecting {self.n_features} features as input."
                )
            return None
        if tuple(source.names) == self.names:
            return None
        place = dict(zip(source.names, range(source.shape[1])))
        order = list(map(place.get, self.names))
        if len(place) == len(order) and None not in order:
            return cast(list[int], order)
        known = set(self.names)
        lacking = [name for name in self.names if name not in place]
        unseen = [name for name in place if name not in known]
        problems = [
            f"{what}: {names[:5]}" for what, names in (("missing", lacking), ("unseen at fit", unseen)) if names
        ]
        raise ValueError(
            f"The feature names should match those that were passed during fit. Columns {'; '.join(problems)}"
        )

    def __reduce__(self) -> tuple[Any, ...]:
        """Without what is cached, since a plain column is known by being `PLAIN` itself."""
        return Schema, (self.n_features, self.names, self.special)

    def checked(self, n_features: int) -> "Schema":
        """For a schema from a file."""
        require_whole(self.n_features, n_features, n_features, "the number of columns")
        names = self.names
        require(names is None or (are_plain(names) and len(set(names)) == n_features == len(names)), "a column's name")
        for index, column in self.special.items():
            require_whole(index, 0, n_features - 1, "a column's index")
            column.check()
        return self

    def select(self, indices: np.ndarray) -> "Schema":
        special = {place: self.special[index] for place, index in enumerate(indices.tolist()) if index in self.special}
        return Schema(len(indices), self.names and tuple(self.names[index] for index in indices), special)

    def column(self, index: int) -> Column:
        return self.special.get(index, PLAIN)

    @functools.cached_property
    def columns(self) -> list[Column]:
        return [self.column(index) for index in range(self.n_features)]

    def name(self, index: int) -> Any:
        return index if self.names is None else self.names[index]

    def label(self, index: int) -> str:
        return f"x{index}" if self.names is None else str(self.names[index])

    @property
    def labels(self) -> np.ndarray:
        return np.array([self.label(index) for index in range(self.n_features)], object)

    @functools.cached_property
    def n_levels(self) -> np.ndarray:
        counts = np.zeros(self.n_features, np.int32)
        counts[list(self.special)] = [column.n_levels for column in self.special.values()]
        return counts

    def indices(self, features: Any, parameter: str) -> list[int]:
        """Columns given by name, by position, or as a mask."""
        features = list(features)
        if features and all(isinstance(feature, bool | np.bool_) for feature in features):
            if len(features) != self.n_features:
                raise ValueError(f"{parameter} has {len(features)} flags for {self.n_features} columns")
            return np.flatnonzero(features).tolist()
        places = {name: index for index, name in enumerate(self.names or ())}
        if not any(type(name) is int for name in places):  # whole numbers are positions unless columns are named so
            whole = (feature for feature in features if isinstance(feature, int | np.integer))
            places |= {
                each: int(each) % self.n_features for each in whole if -self.n_features <= each < self.n_features
            }
        if strangers := [feature for feature in features if plain_name(feature) not in places]:
            raise ValueError(f"{parameter} names {strangers[0]!r}, which is no column of X")
        return [places[plain_name(feature)] for feature in features]


def _column_of(source: Source, column: Column, place: int) -> Found | np.ndarray:
    """Its cells are looked up if they all can be. Otherwise it is read in full."""
    cells = source.cells(place)
    if cells and (values := _looked_up(map(column.look_up, cells))) is not None:
        return values
    if cells and column.levels and isinstance(cells[0], str):  # which need not be fetched again
        return read_values(list(cells), source.names[place] if source.names else place)
    return source.read(place)


def _looked_up(values: Iterator[float]) -> np.ndarray | None:
    try:
        return np.fromiter(values, np.float64)
    except (KeyError, TypeError, OverflowError):
        return None
