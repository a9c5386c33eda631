"""Rows that are made up from a forest's own splits, for measuring it where its training rows are not at hand."""

import numpy as np

from ..forest.arrays import LINEAR, LINEAR_TERM, NUMERIC, TERM_CENTRE, TERM_COLUMN, TERM_FACTOR, ForestArrays
from ..forest.editing import entries_of, family_of, runs, tree_of

_ROWS_MAX, _CELLS_MAX = 1000, 1 << 21
_SPLITS_MAX = 1 << 18


def probe_cells(forest: ForestArrays, n_levels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The columns that matter, and rows by those. Columns are drawn independently."""
    rng = np.random.default_rng(0)
    with_levels = np.flatnonzero(n_levels)
    codes = np.repeat(with_levels, n_levels[with_levels]), runs(0 * with_levels, n_levels[with_levels])
    features, values = map(
        np.concatenate, zip(_beside_thresholds(forest, rng), _around_centres(forest, n_levels, rng), codes)
    )
    used, counts = np.unique(features, return_counts=True)
    n_rows = int(np.clip(_CELLS_MAX // max(1, len(used)), 1, _ROWS_MAX))
    places = np.cumsum(counts) - counts + rng.integers(counts, size=(n_rows, len(used)))
    return used, values[np.argsort(features, kind="stable")][places]


def _some_splits(forest: ForestArrays, family: int) -> np.ndarray:
    splits = np.flatnonzero((family_of(forest.kind) == family) & np.isfinite(forest.threshold))
    return splits[:: len(splits) // _SPLITS_MAX + 1]


def _beside_thresholds(forest: ForestArrays, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """For each split on a number: its column, and a value that goes each way as often as training rows did."""
    splits = _some_splits(forest, NUMERIC)
    left = forest.node_start[tree_of(forest, splits)] + forest.child[splits]
    goes_left = rng.random(len(splits)) * forest.count[splits] < forest.count[left]
    return forest.feature[splits], np.nextafter(forest.threshold[splits], np.where(goes_left, -np.inf, np.inf))


def _around_centres(
    forest: ForestArrays, n_levels: np.ndarray, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """The same for each number in a linear split, whose factor is at most 1 over its column's deviation."""
    starts, sizes = entries_of(forest, _some_splits(forest, LINEAR))
    terms = forest.table[runs(starts + 1, sizes - 1)].reshape(-1, LINEAR_TERM)
    terms = terms[n_levels[terms[:, TERM_COLUMN].astype(np.int32)] == 0]
    columns, largest = terms[:, TERM_COLUMN].astype(np.int32), np.full(forest.n_features, 1e-300)
    np.maximum.at(largest, columns, np.abs(terms[:, TERM_FACTOR]))
    return columns, terms[:, TERM_CENTRE] + rng.normal(size=len(terms)) / largest[columns]
