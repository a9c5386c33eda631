"""What to grow, in plain arrays and numbers: the input of `grow_forest`."""

import functools
import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from ..data.columns import Columns, transposed
from ..data.matrix import Matrix, as_matrix, is_sparse
from ..data.ranks import BY_FEATURE, Ranks, presort
from ..forest.arrays import MISSING_LEVEL
from ..requirements import FEATURES_MAX, ROWS_MAX, VALUES_MAX
from .criteria import CRITERIA, criterion_names

LEVELS_MAX = 2**24
COMBINATIONS_MAX = 2**20
FEW_LEVELS = 8  # columns with no more are split into the best subsets
_LEAST_LIMIT = 1e-290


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
        return transposed(self.matrix)

    @property
    def needs_adapting(self) -> bool:
        """Whether some column's ranks are not yet keys, because it has levels or missing values."""
        return self.has_levels or bool(self.ranks.has_missing.any())

    def levels_by_rank(self, feature: int) -> np.ndarray:
        """Those that occur in a categorical column."""
        levels = np.arange(MISSING_LEVEL * int(self.ranks.has_missing[feature]), self.levels[feature])
        if len(levels) == self.ranks.n_distinct[feature]:
            return levels
        return np.unique(np.nan_to_num(self.X[:, feature], nan=MISSING_LEVEL))

    def standardisation(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each column's mean and standard deviation over these rows' finite values. An indicator has 1/2 for both."""
        centre, spread = np.full((2, self.X.shape[1]), 0.5)
        for feature in np.flatnonzero(self.levels == 0):
            column = self.X[:, feature][rows].astype(np.float64)
            column = column[np.isfinite(column)]
            if column.size:
                unit = _power_of_two_above(np.abs(column).max())  # so that squares neither overflow nor vanish
                centre[feature] = np.mean(column / unit) * unit
                spread[feature] = np.std(column / unit) * unit or 1
        return centre, spread


class Response(NamedTuple):
    """y, rows by outputs: class codes from 0 if `n_classes` is given, and otherwise finite numbers."""

    y: np.ndarray
    n_classes: tuple[int, ...] = ()
    weight: np.ndarray | None = None  # rows of weight 0 must be left out of the Sampling
    events: np.ndarray | None = None  # if y holds times: whether each is that of an event, or of censoring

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
    feature_weights: np.ndarray | None = None  # chances of being drawn; infinity for those that always are, and first
    redraw_constant: bool = True  # whether a feature that is constant in the node leaves its draw to another
    standardise: bool = True  # the inputs of linear combinations
    plain_midpoints: np.ndarray | None = None  # features whose thresholds need not read the same in float32
    # For tests. "together" splits all the nodes that it can 16 at a time, and "one_by_one" none. Nor do those that
    # force one search: "all_pairs", "small_sort", "few_keys", "histogram" and "sweep".
    search: str = "auto"


def usable_features(inputs: Inputs, settings: Settings) -> np.ndarray:
    """Those that are always candidates come first."""
    features = np.array(np.arange(inputs.X.shape[1]) if settings.features is None else settings.features, np.int32)
    if settings.feature_weights is None:
        return features
    return features[np.argsort(np.isfinite(settings.feature_weights[features]), kind="stable")]


def usable_levels(inputs: Inputs, settings: Settings) -> np.ndarray:
    """By feature: its levels, or 0 if it has none or no tree may use it."""
    if settings.features is None:
        return inputs.levels
    return inputs.levels * np.isin(np.arange(len(inputs.levels)), settings.features)


def scores_levels(settings: Settings) -> bool:
    return settings.score_levels and settings.combined == 1


def unscored_levels(inputs: Inputs, settings: Settings) -> np.ndarray:
    """The same, for only the features that are split into subsets."""
    n_levels = usable_levels(inputs, settings)
    return n_levels * (n_levels <= FEW_LEVELS) if scores_levels(settings) else n_levels


def n_always_features(settings: Settings) -> int:
    return 0 if settings.feature_weights is None else int(np.isinf(settings.feature_weights).sum())


def check_plan(inputs: Inputs, response: Response, settings: Settings) -> None:
    """Refuse, by name, what the grower cannot do."""
    for reason in _refusals(inputs, response, settings):
        raise ValueError(reason)
    if check_targets := CRITERIA[settings.criterion].check_targets:
        check_targets(response.y)


def _refusals(inputs: Inputs, response: Response, settings: Settings) -> Iterator[str]:
    y, (n_rows, n_features) = response.y, inputs.X.shape
    is_combined = settings.combined > 1
    is_monotonic = settings.monotonic is not None
    if response.events is not None:
        if settings.criterion != "log_rank" or inputs.sparse or response.events.shape != y.shape[:1]:
            yield 'survival needs the criterion "log_rank", an event flag for each row, and dense X'
    elif settings.criterion not in (criteria := criterion_names(for_classes=bool(response.n_classes))):
        yield f"criterion must be one of {criteria}"
    if y.ndim != 2 or len(y) != n_rows * (2 if inputs.contrast else 1):
        yield "y must have a row for each row of X, and a column for each output"
    if inputs.contrast and (inputs.sparse or is_combined or settings.random_cuts):
        yield "an unsupervised forest cannot take sparse X, linear combinations or random cuts"
    if response.n_values > VALUES_MAX:
        yield f"y may have {VALUES_MAX:,} classes or outputs in all"
    if response.n_classes and np.any((y < 0) | (y >= response.n_classes)):
        yield "class codes must run from 0 to below n_classes"
    if settings.max_features < 1:
        yield "max_features must be at least 1"
    if is_combined and settings.max_features > COMBINATIONS_MAX:
        yield f"with combined_features, max_features may be {COMBINATIONS_MAX:,}"
    if not 1 <= settings.combined <= (settings.subspace or n_features) <= n_features:
        yield "subspace and combined_features must be from 1 to the number of features"
    if inputs.sparse and (is_combined or settings.top_features > 1 or settings.criterion == "gain_ratio"):
        yield "sparse X cannot be used with combined_features, top_features or gain_ratio"
    if is_combined and (settings.random_cuts or is_monotonic):
        yield "combined_features cannot be used with random cuts or monotonic_cst"
    if is_combined and settings.feature_weights is not None:
        yield "combined_features cannot be used with feature_weights or always_features"
    if is_monotonic and (y.shape[1] > 1 or response.n_values > 2):
        yield "monotonic_cst needs one output, and at most two classes"
    if is_monotonic and np.any(inputs.levels * settings.monotonic):
        yield "monotonic_cst cannot constrain an unordered categorical column"


def units_of(response: Response) -> Units:
    weight = 1.0 if response.weight is None else _power_of_two_above(response.weight.max())
    return Units(weight, 1.0 if response.n_classes else _power_of_two_above(np.abs(response.y).max()))


def _power_of_two_above(number: float) -> float:
    return math.ldexp(1.0, min(max(math.frexp(number)[1], -1022), 1023))


def with_limits_in_units(settings: Settings, units: Units) -> Settings:
    """Impurity is stored in units of `Units.value` to the criterion's power, and so are the limits on it."""
    with np.errstate(over="ignore", under="ignore"):
        factor = min(
            np.float64(1 / units.value) ** CRITERIA[settings.criterion].impurity_power, np.finfo(np.float64).max
        )
        limits: dict[str, Any] = {name: getattr(settings, name) * factor for name in ("min_decrease", "ccp_alpha")}
    if any(getattr(settings, name) > 0 and limit < _LEAST_LIMIT for name, limit in limits.items()):
        raise ValueError(
            f"y has values up to about {units.value:.0e}, beside which float64 cannot hold impurities as small as "
            "ccp_alpha or min_impurity_decrease; is one of them a code for a missing value?"
        )
    return settings._replace(**limits)
