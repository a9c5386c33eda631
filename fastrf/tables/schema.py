"""The columns that a model was fitted on. Later tables are matched to them by name, and their levels by value."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from fastrf_kernels import require, require_whole

from .columns import PLAIN, Column
from .diagnosis import warn_if_unsplit
from .levels import are_plain, plain_name
from .reading import EMPTY, NUMBER, ORDERED, Found, read_values
from .sources import FrameSource, RecordSource, Source, as_source, dense

_FEW_ROWS = 1024  # up to which a look-up for each cell beats reading columns in full
_PLAIN_NUMBERS, _GAP = {float, int, bool}, {None: np.nan}
ALL_COLUMNS = "all"
_KERNEL_FLOATS = (np.dtype(np.float32), np.dtype(np.float64))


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
        return schema, schema._encode_columns(found)

    def encode(self, X: Any, owner: str = "the model") -> Any:
        """X as a matrix of numbers. Plain numeric input is not copied."""
        is_plain_array = type(X) is np.ndarray and X.dtype in _KERNEL_FLOATS and X.shape[1:] == (self.n_features,)
        if is_plain_array and not self.special and len(X):
            return X
        if (rows := self._encode_records([X] if type(X) is dict else X)) is not None:
            return rows
        source = as_source(X)
        order = self.order_in(source, owner)
        if source.numbers is not None and not self.special:
            return source.numbers if order is None else source.numbers[:, order]
        if isinstance(source, FrameSource) and source.shape[0] <= _FEW_ROWS:
            return self._encode_few(source, order or range(self.n_features))
        return self._encode_columns([source.read(index) for index in order or range(self.n_features)])

    def _encode_records(self, records: Any) -> np.ndarray | None:
        """None unless these are dicts with the right keys, of plain numbers, known text and gaps."""
        if type(records) is not list or not records or self.names is None:
            return None
        if not all(type(record) is dict and len(record) == self.n_features for record in records):
            return None
        try:
            cells = [
                cell if codes is None and type(cell) in _PLAIN_NUMBERS else (codes or _GAP)[cell]
                for record in records
                for cell, codes in zip(map(record.__getitem__, self.names), self._text_codes)
            ]
            return np.array(cells, np.float64).reshape(len(records), -1)
        except (KeyError, TypeError, OverflowError):
            return None

    @functools.cached_property
    def _text_codes(self) -> list[dict[Any, float] | None]:
        return [self.special[index].text_codes if index in self.special else None for index in range(self.n_features)]

    def _encode_few(self, source: FrameSource, places: Sequence[int]) -> np.ndarray:
        """Plain numbers and known text go straight in. Any other column is read in full."""
        matrix, columns = np.empty((self.n_features, source.shape[0])), source.plain_columns()
        for index, place in enumerate(places):
            cells, column = columns[place], self.column(index)
            if column is PLAIN and isinstance(cells, np.ndarray):
                matrix[index] = cells
            elif isinstance(cells, list) and (codes := column.codes_of_known_text(cells)) is not None:
                matrix[index] = codes
            elif isinstance(cells, list) and column.levels and isinstance(cells[0], str):
                matrix[index] = column.encode(read_values(cells, self.name(index)), self.name(index))
            else:
                matrix[index] = column.encode(source.read(place), self.name(index))
        return matrix.T

    def _encode_columns(self, found: list[Found]) -> np.ndarray:
        columns = [self.column(index) for index in range(self.n_features)]
        fits_float32 = all(
            column.levels or (column.kind == NUMBER and not column.origin and np.can_cast(each.data.dtype, np.float32))
            for column, each in zip(columns, found)
        )
        matrix = np.empty((len(found[0].data), self.n_features), np.float32 if fits_float32 else np.float64, order="F")
        for index, (column, cells) in enumerate(zip(columns, found)):
            is_plain = column is PLAIN and cells.kind == NUMBER and cells.missing is None
            matrix[:, index] = cells.data if is_plain else column.encode(cells, self.name(index))
        return matrix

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
        place = {name: index for index, name in enumerate(source.names)}
        known = set(self.names)
        lacking = [name for name in self.names if name not in place]
        unseen = [name for name in place if name not in known]
        if lacking or unseen:
            problems = [
                f"{what}: {names[:5]}" for what, names in (("missing", lacking), ("unseen at fit", unseen)) if names
            ]
            raise ValueError(
                f"The feature names should match those that were passed during fit. Columns {'; '.join(problems)}"
            )
        return [place[name] for name in self.names]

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
