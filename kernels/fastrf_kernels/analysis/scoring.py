"""What it takes to score each tree on its out-of-bag rows."""

from typing import Any, NamedTuple

import numpy as np

from ..forest.arrays import ForestArrays
from ..forest.editing import votes
from ..growing.plan import Response
from ..sampling.bags import Sampling
from ..sampling.redrawing import Bags


class Scoring(NamedTuple):
    """A forest with its training rows."""

    forest: ForestArrays
    outcomes: np.ndarray  # by node: the class or the number that a leaf predicts
    seeds: np.ndarray
    sampling: Sampling
    X: Any
    y: np.ndarray
    row_class: np.ndarray  # by row: the class, 0 for regression, or -1 to leave the row out
    is_classifier: bool
    brier: bool = False  # whether classes are scored by half the Brier loss, each class counting equally
    set_of: np.ndarray | None = None  # by feature: the one that stands for the set with which it is permuted
    parts: np.ndarray | None = None  # by row: one of N_PARTS, for seeing how much the result depends on the rows


def new_scoring(forest: ForestArrays, bags: Bags, X: Any, response: Response, unit: float) -> Scoring:
    """For one output. Numbers are divided by the `unit`, so that their squares cannot overflow."""
    y, is_classifier = response.y[:, 0], bool(response.n_classes)
    if is_classifier:
        outcomes = np.where(forest.child == 0, forest.feature, 0.0)
        mixed = votes(forest, response.n_classes)
        outcomes[mixed.node] = mixed.output
    else:
        outcomes = np.where(forest.child == 0, forest.threshold, 0) / unit
    row_class = y.astype(np.int32) if is_classifier else np.zeros(len(y), np.int32)
    if response.weight is not None:
        row_class[response.weight == 0] = -1
    return Scoring(
        forest, outcomes, bags.seeds, bags.sampling, X, y / unit, row_class, is_classifier, brier=is_classifier
    )
