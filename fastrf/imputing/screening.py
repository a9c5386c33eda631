"""Which columns a wide table's column is predicted from.

Trees on hundreds of columns and few rows mostly split on noise, and take time in proportion to the width. So each
column gets only those that are most related to it.
"""

import numpy as np
from scipy.stats import rankdata

INPUTS_MAX = 32
_ROWS_MAX, _SPARED_ONE_IN = 2_000, 4
_LEVELS_MAX = 3  # a code and its distance from the middle can tell any relation with so many


class Screen:
    """Among many columns some are related by chance, so errors are honest only on rows that did not choose them."""

    def __init__(self, table: np.ndarray, n_levels: np.ndarray, spare_rows: bool) -> None:
        self.is_unscreened = n_levels > _LEVELS_MAX
        self.is_needed = np.count_nonzero(~self.is_unscreened) > INPUTS_MAX + 1
        self.is_spared = np.ones(len(table), bool)
        self.chosen: dict[int, np.ndarray] = {}
        if self.is_needed:
            n_rows = min(_ROWS_MAX, len(table) - spare_rows * (len(table) // _SPARED_ONE_IN))
            rows = np.random.default_rng(0).permutation(len(table))[:n_rows]
            self.is_spared[rows] = False
            self.ranks = _standardised(rankdata(np.nan_to_num(table[rows]), axis=0))
            self.distances = _standardised(np.abs(self.ranks))  # for a relation that falls and then rises

    def columns_for(self, column: int) -> np.ndarray:
        """In order, with the column itself."""
        if not self.is_needed or self.is_unscreened[column]:
            return np.arange(len(self.is_unscreened))
        if column not in self.chosen:
            self.chosen[column] = self._most_related(column)
        return self.chosen[column]

    def _most_related(self, column: int) -> np.ndarray:
        pairs = (self.ranks, self.ranks), (self.ranks, self.distances), (self.distances, self.ranks)
        strength = np.max([np.abs(np.einsum("r,rc->c", own[:, column], others)) for own, others in pairs], axis=0)
        strength[self.is_unscreened], strength[column] = -1, np.inf
        return np.union1d(np.argsort(-strength, kind="stable")[: INPUTS_MAX + 1], np.flatnonzero(self.is_unscreened))


def _standardised(values: np.ndarray) -> np.ndarray:
    deviations = values.std(axis=0)
    return (values - values.mean(axis=0)) / np.where(deviations > 1e-9, deviations, np.inf)
