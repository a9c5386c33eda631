"""What a fitted imputer knows, and how it fills rows."""

import functools
from collections.abc import Iterable
from dataclasses import dataclass, fields
from typing import Any, NamedTuple, Protocol

import numpy as np

from fastrf_kernels import ForestArrays, Predictor, require, require_array, require_whole, validate
from fastrf_kernels.proximity import Donors, donated_levels, donated_numbers, validate_donors

from ..tables.schema import Schema

ROUNDS_MAX = 1_000
_OUT_OF_BAG_SHARE = 0.37
_FOREST_WEIGHT = 2.0**-20  # so that the sums of many forests cannot overflow


class Matching(NamedTuple):
    """Observed values of a column, in the order of their rows' out-of-bag predictions."""

    predictions: np.ndarray
    values: np.ndarray

    def draw(self, predicted: np.ndarray, n_nearest: int, rng: np.random.Generator) -> np.ndarray:
        """For each prediction, the value of one of the rows whose own are nearest. Ties are equally likely."""
        count = min(n_nearest, len(self.values))
        known = self.predictions
        # The nearest are a run, which starts where dropping its first row for the next one would no longer help.
        first = np.searchsorted(known[: len(known) - count] / 2 + known[count:] / 2, predicted)
        chosen = known[first + rng.integers(count, size=len(predicted))]
        return self.values[rng.integers(np.searchsorted(known, chosen), np.searchsorted(known, chosen, "right"))]


@dataclass(frozen=True, eq=False)
class ColumnForest:
    """Trees that fill a column. In older files they may fill several, and a numeric column may have several."""

    columns: np.ndarray
    trees: ForestArrays
    donors: Donors
    n_levels: np.ndarray  # of every column
    matching: Matching | None = None
    error: float = np.nan  # out of bag, if it was measured

    @functools.cached_property
    def predictor(self) -> Predictor:
        return Predictor(self.trees, self.n_levels)

    def check(self, table_shape: tuple[int, ...]) -> None:
        validate(self.trees)
        validate_donors(self.donors, self.trees, n_rows=table_shape[1])
        require_array(self.columns, np.int64, (len(self.columns),), "the filled columns")
        require(
            self.trees.n_features == table_shape[0] and np.isin(self.columns, np.arange(table_shape[0])).all(),
            "a column",
        )
        if self.matching:
            for array in self.matching:
                require_array(array, np.float64, (max(1, len(self.matching.values)),), "the values to match")
            require(np.all(self.matching.predictions[1:] >= self.matching.predictions[:-1]), "a value to match")

    def __reduce__(self) -> tuple[Any, ...]:
        return ColumnForest, (self.columns, self.trees, self.donors, self.n_levels, self.matching, self.error)


class Later(Protocol):
    """Forests that are grown on demand."""

    columns: list[int]

    def forest(self, column: int) -> ColumnForest: ...


@dataclass(frozen=True, eq=False)
class ImputerModel:
    schema: Schema
    observed: np.ndarray  # columns by the training rows, encoded
    rough: np.ndarray  # by column: what a gap holds at first
    pairs: np.ndarray  # columns by 2: the values of a column that has only two, and otherwise NaN
    forests: tuple[ColumnForest, ...] = ()
    n_passes: int = 1  # over new rows, since one gap's fill helps to place the row for the next
    n_matched: int = 0  # if not 0, fills are drawn, from so many nearest values
    seed: int = 0
    later: Later | None = None  # for the columns that `forests` lacks

    def forests_for(self, is_wanted: np.ndarray | None = None) -> list[ColumnForest]:
        """Those that fill any of the flagged columns; by default, all."""
        is_wanted = np.ones(len(self.rough), bool) if is_wanted is None else is_wanted
        ready = [forest for forest in self.forests if is_wanted[forest.columns].any()]
        return ready + (
            [self.later.forest(column) for column in self.later.columns if is_wanted[column]] if self.later else []
        )

    @functools.cached_property
    def _rng(self) -> np.random.Generator:
        """It goes on from call to call, or rows that come one at a time would all get the same draws."""
        return np.random.default_rng(self.seed)

    def checked(self) -> "ImputerModel":
        """For a model from outside."""
        n_features, n_levels = self.schema.n_features, self.schema.n_levels
        require_array(self.observed, np.float64, (n_features, self.observed.shape[-1]), "the training table")
        require_array(self.rough, np.float64, (n_features,), "the rough fill")
        require_array(self.pairs, np.float64, (n_features, 2), "the two-valued columns")
        for values in self.observed, self.rough[:, None], self.pairs:
            require(
                not np.any((values[n_levels > 0] >= n_levels[n_levels > 0, None]) | (values[n_levels > 0] < 0)),
                "a level",
            )
        require_whole(self.n_passes, 1, ROUNDS_MAX, "the number of passes")
        require_whole(self.n_matched, 0, 2**63 - 1, "the number of rows to match")
        require_whole(self.seed, 0, 2**32, "the seed")
        for forest in self.forests:
            forest.check(self.observed.shape)
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        return _unpickle, tuple(getattr(self, field.name) for field in fields(self))

    def filled(self, X: np.ndarray, threads: int) -> np.ndarray:
        """A copy of encoded new rows, with their gaps filled."""
        rows = np.flatnonzero(np.isnan(X).any(axis=1))
        filled = X.copy()
        gaps = np.isnan(X[rows])
        table, forests = np.where(gaps, self.rough, X[rows]), self.forests_for(gaps.any(axis=0))
        for _ in range(self.n_passes):
            before, table = table, table.copy()
            self.refill(forests, before, gaps, table, self._rng, threads)
            # A draw that happens to repeat the last is no reason to stop, which would favour the rough fill.
            if not self.n_matched and np.array_equal(before, table, equal_nan=True):
                break
        filled[rows] = self.snapped(table, gaps)
        return filled

    def refill(
        self,
        forests: Iterable[ColumnForest],
        placed: np.ndarray,
        gaps: np.ndarray,
        out: np.ndarray,
        rng: np.random.Generator,
        threads: int,
    ) -> None:
        """Write the fills of the forests' columns to `out`, for rows that the trees see as `placed`."""
        donated: dict[int, np.ndarray] = {}
        matchings = {}
        for forest in forests:
            rows = np.flatnonzero(gaps[:, forest.columns].any(axis=1))
            if not rows.size:
                continue
            all_leaves = forest.predictor.leaves(placed[rows], threads)
            if forest.matching:  # as noisy as the predictions to match, or equal rows would all draw from the same few
                all_leaves[1:][rng.random(all_leaves[1:].shape) > _OUT_OF_BAG_SHARE] = -1
            for column in forest.columns.tolist():
                leaves = np.compress(gaps[rows, column], all_leaves, axis=1)
                seed = int(rng.integers(1, 2**63)) if self.n_matched else 0
                donated[column] = donated.get(column, 0) + self.donated(forest, leaves, column, threads, seed)
                matchings[column] = forest.matching
        for column, (sums, weights) in donated.items():
            fills = sums[weights > 0] / weights[weights > 0]
            matching = matchings[column]
            out[np.flatnonzero(gaps[:, column])[weights > 0], column] = (
                matching.draw(fills, self.n_matched, rng) if matching else fills
            )

    def donated(self, forest: ColumnForest, leaves: np.ndarray, column: int, threads: int, seed: int = 0) -> np.ndarray:
        """For rows with these leaves: sums, and the weights to divide them by. A weight of 0 means no donor."""
        values = self.observed[column]
        n_levels = int(self.schema.n_levels[column])
        if not n_levels:
            return np.array(donated_numbers(forest.donors, forest.trees, leaves, values, threads)) * _FOREST_WEIGHT
        levels = donated_levels(forest.donors, forest.trees, leaves, values, n_levels, seed, threads)
        return np.array([np.nan_to_num(levels), ~np.isnan(levels)])

    def snapped(self, table: np.ndarray, gaps: np.ndarray) -> np.ndarray:
        """The table with the fills of two-valued columns moved to the nearer value."""
        low, high = self.pairs.T
        return np.where(gaps & ~np.isnan(low), np.where(table > low / 2 + high / 2, high, low), table)


def _unpickle(*values: Any) -> ImputerModel:
    return ImputerModel(*values).checked()
