"""The leaves that training rows were grown into. Under level scores, a prediction may send them to others."""

from typing import Any

import numpy as np

from ..forest.arrays import n_trees
from ..sampling.bags import FOLDS, Sampling, bag_copies, folds_of
from .predictor import Predictor


def training_leaves(predictor: Predictor, X: Any, sampling: Sampling, seeds: np.ndarray, threads: int) -> np.ndarray:
    """Trees by the training rows. A row that is out of a tree's bag has the leaf that predicts it."""
    forest, leaves = predictor.forest, predictor.leaves(X, threads)
    if not forest.score_start.size:
        return leaves
    n_rows, folds = X.shape[0], np.empty(leaves.shape, np.uint8)
    for tree_folds, seed in zip(folds, seeds.tolist()):
        drawn = folds_of(seed, n_rows)[sampling.groups] if sampling.groups.size else folds_of(seed, n_rows)
        tree_folds[:] = np.where(bag_copies(sampling, seed)[:n_rows] > 0, drawn, FOLDS)
    by_fold = forest.fold_scores.reshape(n_trees(forest), FOLDS, -1)
    for fold in range(FOLDS):
        as_grown = Predictor(forest._replace(level_scores=by_fold[:, fold].ravel()), predictor.n_levels)
        np.copyto(leaves, as_grown.leaves(X, threads), where=folds == fold)
    return leaves
