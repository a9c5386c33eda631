"""Test columns against *shadows*: shuffled copies, which can matter only by chance (Boruta; Kursa and Rudnicki, 2010).

A test against zero would not do. In a finite sample some noise is related to y, and enough trees can prove that.
"""

import dataclasses
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from scipy.stats import binom

from fastrf_kernels import Inputs

from ..estimators.base import model_of
from ..estimators.forest import fit_data
from ..estimators.parameters import parameters_of
from ..fitting.data import Data
from ..fitting.parameters import whole_seed
from ..fitting.settings import feature_weights_of, subspace_size, trends_of
from .importance import Importance, importance_of
from .training import scoring_of
from .tuning import bagged_copy

_SHADOWS_MIN = 10  # the best of fewer would be too easy to beat
_TREES_MIN, _TREE_ROWS = 500, 2_000_000  # a small table's weak columns show only with many trees
_SPLITS_PER_COLUMN, _TREES_MAX = 2.5, 20_000  # a wide table's need to be split on at all


class Verdicts(NamedTuple):
    """By column."""

    is_confirmed: np.ndarray
    is_undecided: np.ndarray
    p_values: np.ndarray
    n_rounds: int


def trees_to_reach(n_columns: int, fitted: Any) -> int:
    """How many trees like those of a fitted forest split a few times for each of so many columns."""
    splits_per_tree = max(1.0, np.count_nonzero(model_of(fitted).arrays.child) / len(fitted))
    return min(_TREES_MAX, int(_SPLITS_PER_COLUMN * n_columns / splits_per_tree))


def select_against_shadows(forest: Any, data: Data, threshold: float, max_rounds: int) -> Verdicts:
    """`forest` is fitted on the data, and gives its parameters to the forests of the rounds.

    A column scores a hit in each round in which it beats the best shadow. It is confirmed or dropped once its hits
    are `threshold` standard errors from half of the rounds. Dropped columns leave the forest, but their shadows stay:
    the luckiest of many noise columns must still beat the luckiest of as many shadows.
    """
    n_features = data.schema.n_features
    rng = np.random.default_rng(whole_seed(forest.random_state))
    (hits, trials), n_rounds = np.zeros((2, n_features)), 0
    n_trees = max(
        len(forest), min(_TREES_MIN, _TREE_ROWS // len(data.response.y)), trees_to_reach(2 * n_features, forest)
    )
    confirmed, dropped = always_kept(forest, data), np.zeros(n_features, bool)
    while n_rounds < max_rounds and not np.all(confirmed | dropped):
        real = np.flatnonzero(~dropped)
        with_shadows, columns = _with_shadows(data, real, rng)
        trial = copy_for_columns(forest, data, columns, n_estimators=n_trees, random_state=int(rng.integers(2**31)))
        scores = unbiased_importance(trial, with_shadows).scaled
        hits[real] += scores[: len(real)] > max(0, scores[len(real) :].max())
        trials[real] += 1
        n_rounds += 1
        lead = (hits - n_rounds / 2) / (np.sqrt(n_rounds) / 2)
        confirmed |= ~dropped & (lead >= threshold)
        dropped |= ~confirmed & (lead <= -threshold)
    return Verdicts(confirmed, ~(confirmed | dropped), binom.sf(hits - 1, trials, 0.5), n_rounds)


def always_kept(forest: Any, data: Data) -> np.ndarray:
    """A flag for each of `always_features`."""
    weights = feature_weights_of(parameters_of(forest), data.schema)
    return np.zeros(data.schema.n_features, bool) if weights is None else np.isinf(weights)


def _with_shadows(data: Data, real: np.ndarray, rng: np.random.Generator) -> tuple[Data, np.ndarray]:
    """Also gives the column of `data` that each new one comes from. Shadows keep their dependence on each other."""
    X, n_features = data.inputs.X, data.schema.n_features
    n_copies = -(-_SHADOWS_MIN // n_features)
    parts = [X[:, real], *(X[_shuffled_rows(data, rng)] for _ in range(n_copies))]
    joined = sparse.hstack(parts, "csr").sorted_indices() if sparse.issparse(X) else np.hstack(parts)
    columns = np.concatenate([real, np.tile(np.arange(n_features), n_copies)])
    schema = data.schema.select(columns)
    return data._replace(inputs=Inputs(joined, schema.n_levels, data.inputs.threads), schema=schema), columns


def _shuffled_rows(data: Data, rng: np.random.Generator) -> np.ndarray:
    """A group's rows stay together, or a shadow could not be as lucky as a column that is the same within groups."""
    if data.groups is None:
        return rng.permutation(len(data.response.y))
    rows, new_places = np.empty(len(data.groups), np.int64), rng.permutation(data.groups.max() + 1)
    rows[np.argsort(data.groups, kind="stable")] = np.argsort(new_places[data.groups], kind="stable")
    return rows


def unbiased_importance(forest: Any, data: Data) -> Importance:
    """Fits the forest. With their bias, a few related shadows would always be the best, and related noise as good."""
    model = model_of(fit_data(forest, data, is_trial=True))
    found = importance_of(model, scoring_of(model, data.inputs.X, data.response.y, "OOBFeatureSelector"), forest.n_jobs)
    return dataclasses.replace(found, mean=found.mean - found.bias)


def copy_for_columns(forest: Any, data: Data, columns: np.ndarray, **parameters: Any) -> Any:
    """An unfitted copy whose parameters that speak of columns now speak of these ones."""
    copy = bagged_copy(forest, **parameters)
    trends = trends_of(parameters_of(copy), data.schema)
    categorical = copy.categorical_features
    weights, n_always, n_usable = feature_weights_of(parameters_of(copy), data.schema), 0, len(columns)
    if weights is not None:
        is_always = np.isinf(weights[columns])
        is_real = np.isin(np.arange(len(columns)), np.unique(columns, return_index=True)[1])
        copy.set_params(feature_weights=np.where(is_always, 1, weights[columns]), always_features=is_always & is_real)
        n_always, n_usable = int(np.count_nonzero(copy.always_features)), int(np.count_nonzero(copy.feature_weights))
    if not n_always <= (size := subspace_size(parameters_of(copy), n_usable)) <= n_usable:
        copy.set_params(subspace=max(1, n_always, min(size, n_usable)))
    copy.set_params(
        monotonic_cst=None if trends is None else trends[columns],
        categorical_features=categorical
        if categorical is None or isinstance(categorical, str)
        else data.schema.n_levels[columns] > 0,
    )
    n_per_tree = subspace_size(parameters_of(copy), len(columns))
    return copy.set_params(combined_features=min(copy.combined_features, n_per_tree))
