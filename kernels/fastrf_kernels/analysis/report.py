"""A forest's errors, margins, strength and correlation, out of bag (Breiman, 2001, section 2 and appendix II)."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ..forest.editing import leaf_amounts, n_amounts
from ..predicting.training_rows import OutOfBag
from .scoring import Scoring


class TreeVotes:
    """For each tree, its out-of-bag rows that have weight, and their leaves."""

    def __init__(self, scoring: Scoring, out_of_bag: OutOfBag, weight: np.ndarray) -> None:
        self.scoring, self.out_of_bag, self.weight = scoring, out_of_bag, weight
        self.leaves = out_of_bag.predictor.leaves(scoring.X, out_of_bag.threads)

    def __iter__(self) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        is_counted = (self.scoring.row_class >= 0) & (self.weight > 0)
        for tree, leaves in enumerate(self.leaves):
            rows = np.flatnonzero(self.out_of_bag.flags(len(leaves), tree).view(bool) & is_counted)
            yield rows, self.scoring.forest.node_start[tree] + leaves[rows]


class Strength(NamedTuple):
    margins: np.ndarray
    strength: float
    correlation: float
    bound: float


def weighted_variance(values: np.ndarray, weight: np.ndarray) -> float:
    return float(np.average((values - np.average(values, weights=weight)) ** 2, weights=weight))


def errors_by_trees(trees: TreeVotes) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The error of the first 1, 2, ... trees, that of each by itself, and the whole forest's predictions."""
    scoring, voters = trees.scoring, trees.out_of_bag.predictor.forest

    def losses(predicted: np.ndarray, y: np.ndarray) -> np.ndarray:
        return predicted != y if scoring.is_classifier else (predicted - y) ** 2

    n_rows = len(scoring.y)
    curve = []
    tree_errors = []
    sums = np.zeros((n_rows, voters.n_values))
    n_votes = np.zeros(n_rows)
    predicted, loss = np.full(n_rows, np.nan), np.zeros(n_rows)
    for rows, nodes in trees:
        n_votes[rows] += 1
        if scoring.is_classifier:
            shares = leaf_amounts(voters, nodes)
            sums[np.repeat(rows, n_amounts(voters, nodes)), shares.output] += shares.amount
            predicted[rows] = (sums[rows] / n_votes[rows, None]).argmax(axis=1)
        else:
            sums[rows, 0] += scoring.outcomes[nodes]
            predicted[rows] = sums[rows, 0] / n_votes[rows]
        loss[rows] = losses(predicted[rows], scoring.y[rows])
        curve.append(loss @ trees.weight / trees.weight[n_votes > 0].sum())
        tree_errors.append(
            losses(scoring.outcomes[nodes], scoring.y[rows]) @ trees.weight[rows] / np.float64(trees.weight[rows].sum())
        )
    return np.array(curve), np.array(tree_errors), sums / n_votes[:, None]


def strength_and_correlation(trees: TreeVotes) -> Strength:
    scoring = trees.scoring
    truth = scoring.y.astype(np.int64)
    everyone = np.arange(len(scoring.y))
    tally = np.zeros((len(truth), max(2, scoring.forest.n_values)), np.int32)
    for rows, nodes in trees:
        tally[rows, scoring.outcomes[nodes].astype(np.int64)] += 1
    n_votes, n_right = tally.sum(axis=1), tally[everyone, truth]
    tally[everyone, truth] = -1
    rivals = tally.argmax(axis=1)
    margins = (n_right - tally.max(axis=1)) / n_votes
    deviations = []
    for rows, nodes in trees:
        if rows.size:
            right, rival = (
                np.average(scoring.outcomes[nodes] == each[rows], weights=trees.weight[rows])
                for each in (truth, rivals)
            )
            deviations.append(np.sqrt(right + rival - (right - rival) ** 2))
    known, weight = margins[n_votes > 0], trees.weight[n_votes > 0]
    strength, variance = float(np.average(known, weights=weight)), weighted_variance(known, weight)
    correlation = variance / np.mean(deviations) ** 2 if variance else 0.0
    bound = correlation * (1 - strength**2) / strength**2 if strength > 0 else np.inf
    return Strength(margins, strength, float(correlation), float(bound))
