"""From the user's parameters, which may be shares and names, to the grower's Settings."""

import math
from collections.abc import Callable
from numbers import Integral

import numpy as np

from fastrf_kernels import Settings

from ..tables.diagnosis import warn
from ..tables.schema import Schema
from .data import Data
from .parameters import Parameters

_SYNONYMS = {"log_loss": "entropy", "friedman_mse": "squared_error"}


def settings_of(parameters: Parameters, data: Data, n_rows: int | None = None) -> Settings:
    """`n_rows` is what shares refer to, if the data is only a part."""
    schema = data.schema
    n_rows = n_rows or len(data.response.y)
    weights = feature_weights_of(parameters, schema)
    n_usable, n_always = (
        (schema.n_features, 0) if weights is None else (np.count_nonzero(weights), np.isinf(weights).sum())
    )
    subspace = subspace_size(parameters, int(n_usable))
    _require_features("subspace", subspace, int(n_usable))
    _require_features("combined_features", parameters.combined_features, int(n_usable))
    for parameter, count in ("always_features", n_always), ("combined_features", parameters.combined_features):
        if count > subspace:
            raise ValueError(
                f"{parameter} needs {count} features, but subspace={parameters.subspace} leaves each tree "
                f"{subspace} of {n_usable}"
            )
    if parameters.criterion == "friedman_mse":
        warn('criterion="friedman_mse" is deprecated; "squared_error" is the same', FutureWarning)
    return Settings(
        criterion=_SYNONYMS.get(parameters.criterion, parameters.criterion),
        max_features=n_candidates(parameters, subspace) + int(n_always),
        max_depth=parameters.max_depth,
        min_split_rows=_count(parameters.min_samples_split, n_rows, math.ceil),
        min_leaf_rows=_count(parameters.min_samples_leaf, n_rows, math.ceil),
        min_leaf_fraction=parameters.min_weight_fraction_leaf,
        min_decrease=parameters.min_impurity_decrease,
        max_leaves=parameters.max_leaf_nodes,
        ccp_alpha=parameters.ccp_alpha,
        monotonic=trends_of(parameters, schema),
        random_cuts=parameters.splitter == "random",
        balance_bags=parameters.class_weight == "balanced_subsample",
        combined=parameters.combined_features,
        subspace=subspace if subspace < n_usable else None,
        top_features=parameters.top_features,
        features=None if weights is None else np.flatnonzero(weights),
        feature_weights=weights,
        redraw_constant=bool(parameters.redraw_constant),
        standardise=bool(parameters.standardize),
        score_levels=parameters.scores_levels,
        plain_midpoints=np.array([index for index, column in schema.special.items() if not column.levels], int),
    )


def subspace_size(parameters: Parameters, n_features: int) -> int:
    return _count(parameters.subspace or n_features, n_features, math.floor)


def n_candidates(parameters: Parameters, n_features: int) -> int:
    if isinstance(parameters.max_features, str):
        return max(1, int(math.sqrt(n_features) if parameters.max_features == "sqrt" else math.log2(n_features)))
    count = _count(parameters.max_features or n_features, n_features, math.floor)
    return count if parameters.combined_features > 1 else min(count, n_features)


def trends_of(parameters: Parameters, schema: Schema) -> np.ndarray | None:
    given = parameters.monotonic_cst
    if given is None:
        return None
    trends = np.zeros(schema.n_features) if isinstance(given, dict) else np.asarray(given)
    if isinstance(given, dict):
        trends[schema.indices(given, "monotonic_cst")] = list(given.values())
    if trends.shape != (schema.n_features,) or not np.isin(trends, (-1, 0, 1)).all():
        raise ValueError(f"monotonic_cst must hold -1, 0 or 1 for each of the {schema.n_features} features")
    return trends.astype(np.int32) if trends.any() else None


def feature_weights_of(parameters: Parameters, schema: Schema) -> np.ndarray | None:
    """Those of `always_features` are infinite."""
    given, always = parameters.feature_weights, parameters.always_features
    if given is None and always is None:
        return None
    weights = np.ones(schema.n_features)
    if given is not None and hasattr(given, "items"):  # a dict, or a series by column name
        by_name = dict(given.items())
        weights[schema.indices(by_name, "feature_weights")] = list(by_name.values())
    elif given is not None:
        weights = np.array(given, np.float64)
    if weights.shape != (schema.n_features,) or not np.all((weights >= 0) & (weights < np.inf)):
        raise ValueError(
            f"feature_weights must hold a finite number, at least 0, for each of the {schema.n_features} features"
        )
    weights[schema.indices([] if always is None else always, "always_features")] = np.inf
    if not weights.any():
        raise ValueError("every feature's weight is zero")
    return weights


def _require_features(parameter: str, count: int, most: int) -> None:
    if count > most:
        raise ValueError(f"{parameter}={count} is more than the {most} feature(s) that there are (n_features={most})")


def _count(given: float, total: int, rounding: Callable[[float], int]) -> int:
    return int(given) if isinstance(given, Integral) else max(1, rounding(given * total))
