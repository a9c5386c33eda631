"""Send a forest's own training rows down it."""

from typing import Any

import numpy as np

from ..forest.arrays import n_trees
from ..sampling.bags import FOLDS, folds_of
from ..sampling.redrawing import Bags
from .predictor import Predictor


def training_leaves(predictor: Predictor, X: Any, bags: Bags, threads: int) -> np.ndarray:
    """Trees by the training rows. A row that is out of a tree's bag has the leaf that predicts it.

    Any other has the leaf that it was grown into, which under level scores may not be that one.
    """
    forest, leaves = predictor.forest, predictor.leaves(X, threads)
    if not forest.score_start.size:
        return leaves
    n_rows, folds = X.shape[0], np.empty(leaves.shape, np.uint8)
    groups = bags.sampling.groups
    for tree_folds, seed, copies in zip(folds, bags.seeds.tolist(), bags.copies()):
        drawn = folds_of(seed, n_rows)[groups] if groups.size else folds_of(seed, n_rows)
        tree_folds[:] = np.where(copies[:n_rows] > 0, drawn, FOLDS)
    by_fold = forest.fold_scores.reshape(n_trees(forest), FOLDS, -1)
    for fold in range(FOLDS):
        as_grown = Predictor(forest._replace(level_scores=by_fold[:, fold].ravel()), predictor.n_levels)
        np.copyto(leaves, as_grown.leaves(X, threads), where=folds == fold)
    return leaves


class OutOfBag:
    """Predicts the training rows, each by the trees that did not see it."""

    def __init__(self, predictor: Predictor, bags: Bags, threads: int) -> None:
        self.predictor, self.threads, self.marks = predictor, threads, bags.out_of_bag_bits(threads)

    def average(self, X: Any, trees: np.ndarray | None = None) -> np.ndarray:
        """Rows by values; NaN for a row in every bag. `trees` flags those to ask."""
        marks = self.marks if trees is None else self.marks * trees[:, None]
        return self.predictor.average_out_of_bag(X, marks, self.threads)

    def flags(self, n_rows: int, trees: int | slice = slice(None)) -> np.ndarray:
        """Trees by rows: 1 where the row is out of bag."""
        return np.unpackbits(self.marks[trees], axis=-1, count=n_rows, bitorder="little")
