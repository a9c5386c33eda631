"""Renumber the levels of a forest's columns."""

import numpy as np

from .arrays import CATEGORY, OTHER_LEVEL, ForestArrays, n_trees, score_sizes, starts_of
from .editing import entries_of, family_of, runs


def with_new_codes(forest: ForestArrays, new_codes: dict[int, np.ndarray], n_levels: dict[int, int]) -> ForestArrays:
    """For some features: each level's new code, in increasing order, and how many there now are.

    The forest predicts as before, and takes any further level for an unseen one. It must have no linear splits.
    """
    table = forest.table.copy()
    sizes = score_sizes(forest)
    old_places = [start + np.arange(size) for start, size in zip(starts_of(sizes), sizes)]
    for feature, codes in new_codes.items():
        splits = np.flatnonzero((family_of(forest.kind) == CATEGORY) & (forest.feature == feature))
        listed = runs(*entries_of(forest, splits))
        listed = listed[table[listed] >= 0]
        table[listed] = codes[table[listed].astype(np.int64)]
        if sizes[feature]:
            places = np.full(n_levels[feature] - OTHER_LEVEL, old_places[feature][0])  # the score of an unseen level
            places[np.r_[0, 1, codes - OTHER_LEVEL]] = old_places[feature]
            old_places[feature] = places
    forest = forest._replace(table=table)
    if sizes.any():
        taken = np.concatenate(old_places)
        forest = forest._replace(
            score_start=starts_of(np.array(list(map(len, old_places)))),
            level_scores=forest.level_scores.reshape(n_trees(forest), -1)[:, taken].ravel(),
            fold_scores=forest.fold_scores.reshape(-1, sizes.sum())[:, taken].ravel(),
        )
    return forest
