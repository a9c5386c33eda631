"""What to grow, in plain arrays and numbers: the input of `grow_forest`."""

import functools
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from ..data.matrix import Matrix, as_matrix, is_sparse
from ..data.ranks import BY_FEATURE, Ranks, presort
from .optional_state import Columns
from .splitting.sparse import Transposer, transpose

ROWS_MAX = 2**30 - 32
FEATURES_MAX = 2**30
LEVELS_MAX = 2**24
VALUES_MAX = 2**20
COMBINATIONS_MAX = 2**20
CLASS_CRITERIA = ("gini", "entropy", "gain_ratio")
TARGET_CRITERIA = ("squared_error", "absolute_error", "poisson")


@dataclass(frozen=True, eq=False)
class Inputs:
    """X, presorted on first use, so that several forests can share the work.

    A categorical column holds level codes from 0 below its entry in `n_levels`, which is 0 for a numeric one.
    """

    X: Any
    n_levels: np.ndarray | None = None
    threads: int = 1
    contrast: bool = False  # whether y also covers as many synthetic rows, which each tree draws afresh

    def __post_init__(self) -> None:
        if self.X.ndim != 2 or not (0 < self.X.shape[0] <= ROWS_MAX and 0 < self.X.shape[1] <= FEATURES_MAX):
            raise ValueError(f"X needs 1 to {ROWS_MAX:,} rows and 1 to {FEATURES_MAX:,} columns, not {self.X.shape}")
        if self.has_levels and self.levels.max() > LEVELS_MAX:
            raise ValueError(f"a categorical column may have {LEVELS_MAX:,} levels, not {self.levels.max():,}")

    def __reduce__(self) -> tuple[Any, ...]:
        return Inputs, (self.X, self.n_levels, self.threads, self.contrast)

    def select(self, features: np.ndarray) -> "Inputs":
        """Some of the columns, with no second presort."""
        chosen = Inputs(self.X[:, features], self.levels[features], self.threads)
        if "ranks" in vars(self):
            fields = {name: getattr(self.ranks, name)[features] for name in BY_FEATURE}
            vars(chosen)["ranks"] = self.ranks.replace(n_features=len(features), **fields)
        return chosen

    @property
    def sparse(self) -> bool:
        return is_sparse(self.X)

    @functools.cached_property
    def levels(self) -> np.ndarray:
        return np.zeros(self.X.shape[1], np.int32) if self.n_levels is None else np.array(self.n_levels, np.int32)

    @property
    def has_levels(self) -> bool:
        return bool(self.levels.any())

    @functools.cached_property
    def matrix(self) -> Matrix:
        return as_matrix(self.X)

    @functools.cached_property
    def ranks(self) -> Ranks:
        return presort(self.matrix, self.threads)

    @functools.cached_property
    def by_column(self) -> Columns:
        """Sparse X, transposed."""
        features = self.matrix.entry_feature
        stops = np.cumsum(np.bincount(features, minlength=self.X.shape[1] + 1))
        columns = Columns(start=stops, row=np.empty(len(features), np.int32), value=np.empty(len(features)))
        transpose(Transposer(matrix=self.matrix, columns=columns))
        return columns

    @functools.cached_property
    def standardisation(self) -> tuple[np.ndarray, np.ndarray]:
        """Each column's mean and standard deviation over its finite values. A level's indicator has 1/2 for both."""
        centre, spread = np.full((2, self.X.shape[1]), 0.5)
        for feature in np.flatnonzero(self.levels == 0):
            column = self.X[:, feature].astype(np.float64)
            column = column[np.isfinite(column)]
            if column.size:
                unit = _power_of_two_above(np.abs(column).max())  # so that squares neither overflow nor vanish
                centre[feature], spread[feature] = np.mean(column / unit) * unit, np.std(column / unit) * unit or 1
        return centre, spread


class Response(NamedTuple):
    """y, rows by outputs: class codes from 0 if `n_classes` is given, and otherwise finite numbers."""

    y: np.ndarray
    n_classes: tuple[int, ...] = ()
    weight: np.ndarray | None = None  # rows of weight 0 must be left out of the Sampling

    @property
    def n_values(self) -> int:
        return sum(self.n_classes) or self.y.shape[1]


class Units(NamedTuple):
    """Powers of two that bring a forest's stored weights and targets near 1, so that float32 can hold them."""

    weight: float = 1.0
    value: float = 1.0


class Settings(NamedTuple):
    criterion: str
    max_features: int
    max_depth: int | None = None
    min_split_rows: int = 2
    min_leaf_rows: int = 1
    min_leaf_fraction: float = 0.0
    min_decrease: float = 0.0
    max_leaves: int | None = None
    ccp_alpha: float = 0.0
    monotonic: np.ndarray | None = None  # -1, 0 or 1 for each feature; for classes, on the second one's share
    random_cuts: bool = False
    balance_bags: bool = False
    combined: int = 1
    subspace: int | None = None
    top_features: int = 1
    score_levels: bool = False  # whether columns with many levels are split by scores, or into the best subsets
    features: np.ndarray | None = None  # the only ones to split on
    plain_midpoints: np.ndarray | None = None  # features whose thresholds need not read the same in float32


def usable_features(inputs: Inputs, settings: Settings) -> np.ndarray:
    return np.array(np.arange(inputs.X.shape[1]) if settings.features is None else settings.features, np.int32)


def check_plan(inputs: Inputs, response: Response, settings: Settings) -> None:
    """Refuse, by name, what the grower cannot do."""
    y, is_combined, is_monotonic = response.y, settings.combined > 1, settings.monotonic is not None
    criteria = CLASS_CRITERIA if response.n_classes else TARGET_CRITERIA
    is_ranked = settings.top_features > 1 or settings.criterion == "gain_ratio"
    refusals = {
        f"criterion must be one of {criteria}": settings.criterion not in criteria,
        "y must have a row for each row of X, and a column for each output": y.ndim != 2
        or len(y) != inputs.X.shape[0] << inputs.contrast,
        "an unsupervised forest cannot take sparse X, linear combinations or random cuts": inputs.contrast
        and (inputs.sparse or is_combined or settings.random_cuts),
        f"y may have {VALUES_MAX:,} classes or outputs in all": response.n_values > VALUES_MAX,
        "class codes must run from 0 to below n_classes": response.n_classes
        and np.any((y < 0) | (y >= response.n_classes)),
        "Poisson regression needs y that is not negative, with a positive sum": settings.criterion == "poisson"
        and (y.min() < 0 or not y.any(axis=0).all()),
        "max_features must be at least 1": settings.max_features < 1,
        f"with combined_features, max_features may be {COMBINATIONS_MAX:,}": is_combined
        and settings.max_features > COMBINATIONS_MAX,
        "subspace and combined_features must be from 1 to the number of features": not 1
        <= settings.combined
        <= (settings.subspace or inputs.X.shape[1])
        <= inputs.X.shape[1],
        "sparse X cannot be used with combined_features, top_features or gain_ratio": inputs.sparse
        and (is_combined or is_ranked),
        "combined_features cannot be used with random cuts or monotonic_cst": is_combined
        and (settings.random_cuts or is_monotonic),
        "monotonic_cst needs one output, and at most two classes": is_monotonic
        and response.n_values > 1 + len(response.n_classes[:1]),
        "monotonic_cst cannot constrain an unordered categorical column": is_monotonic
        and np.any(inputs.levels * settings.monotonic),
    }
    for reason, applies in refusals.items():
        if applies:
            raise ValueError(reason)


def units_of(response: Response) -> Units:
    weight = 1.0 if response.weight is None else _power_of_two_above(response.weight.max())
    return Units(weight, 1.0 if response.n_classes else _power_of_two_above(np.abs(response.y).max()))


def _power_of_two_above(number: float) -> float:
    return float(np.ldexp(1.0, np.clip(np.frexp(number)[1], -1022, 1023)))


def impurity_power(criterion: str) -> int:
    """Impurity is stored in units of `Units.value` to this power."""
    return {"squared_error": 2, "absolute_error": 1, "poisson": 1}.get(criterion, 0)
