"""How good a forest is and why, from its out-of-bag rows (Breiman, 2001, section 2 and appendix II)."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from fastrf_kernels.analysis.permutation import Scoring
from fastrf_kernels.forest.arrays import ForestArrays
from fastrf_kernels.forest.editing import leaf_amounts, n_amounts
from fastrf_kernels.sampling.bags import out_of_bag_bits

from ..estimators.bagged import Forest
from ..estimators.base import model_of, predictor_of, threads_of
from ..glossary import documented
from ..typing import Table, Values
from .training import out_of_bag_scoring, squared_unit

_CLASSES_PRINTED = 12


@dataclass(frozen=True, eq=False, repr=False)
class OOBReport:
    """The result of `oob_report`. Errors are rates for classes, and mean squares for numbers.

    Attributes
    ----------
    error : float
        Of the forest.
    error_curve : array
        Of the first 1, 2, ... trees.
    tree_errors : array
        Of each tree by itself.
    correlation : float
        The mean correlation between the trees.
    bound : float
        On the generalisation error; infinite unless the strength is positive.
    n_scored : int
        The rows that were out of bag at least once.
    strength : float or None
        The mean margin. This and the rest are None for regression.
    margins : array or None
        For each row, its class's share of the votes less that of the strongest rival; NaN if it was never out of bag.
    confusion : array or None
        True classes by predicted classes.
    classes : array or None
        In the order of `confusion`.
    """

    error: float
    error_curve: np.ndarray
    tree_errors: np.ndarray
    correlation: float
    bound: float
    n_scored: int
    strength: float | None = None
    margins: np.ndarray | None = None
    confusion: np.ndarray | None = None
    classes: np.ndarray | None = None

    def __repr__(self) -> str:
        form, name = (".4g", "mean squared error") if self.classes is None else (".2%", "error")
        lines = [
            f"Out-of-bag report: {len(self.tree_errors)} trees, {self.n_scored:,} rows",
            f"  {name:<20}{self.error:{form}}",
            f"  {'one tree':<20}{np.nanmean(self.tree_errors):{form}}",
            *([] if self.strength is None else [f"  {'strength':<20}{self.strength:.3f}"]),
            f"  {'mean correlation':<20}{self.correlation:.3f}",
            f"  {'bound':<20}{self.bound:{form}}",
        ]
        if self.classes is not None and self.confusion is not None and len(self.classes) <= _CLASSES_PRINTED:
            table = [
                ["true \\ predicted", *self.classes],
                *([label, *row] for label, row in zip(self.classes, self.confusion)),
            ]
            widths = [max(len(str(cell)) for cell in column) for column in zip(*table)]
            lines += [
                "",
                *("  " + "  ".join(str(cell).rjust(width) for cell, width in zip(row, widths)) for row in table),
            ]
        return "\n".join(lines)


@documented
def oob_report(forest: Forest, X: Table, y: Values) -> OOBReport:
    """Error, margins, strength and correlation of a fitted forest. X and y must be its training rows, in order."""
    scoring = out_of_bag_scoring(forest, X, y)
    trees = _OutOfBag(forest, scoring)
    with np.errstate(invalid="ignore", divide="ignore"):
        curve, tree_errors, predicted = _errors(scoring, trees, predictor_of(forest).forest)
        scored = ~np.isnan(predicted)
        unit = squared_unit(model_of(forest))
        if not scored.any():
            raise ValueError("no row was ever out of bag; grow more trees or lower max_samples")
        if scoring.is_classifier:
            classes = model_of(forest).classes[0]
            pairs = (scoring.y * len(classes) + predicted)[scored].astype(np.int64)
            confusion = np.bincount(pairs, minlength=len(classes) ** 2).reshape(len(classes), -1)
            theory = {**_strength_and_correlation(scoring, trees), "confusion": confusion, "classes": classes}
        else:
            correlation = curve[-1] / np.nanmean(np.sqrt(tree_errors)) ** 2
            theory = {"correlation": correlation, "bound": np.nan_to_num(correlation) * np.nanmean(tree_errors) * unit}
        return OOBReport(
            float(curve[-1]) * unit, curve * unit, tree_errors * unit, n_scored=int(scored.sum()), **theory
        )


class _OutOfBag:
    """For each tree, its out-of-bag rows and their leaves."""

    def __init__(self, forest: Any, scoring: Scoring) -> None:
        self.starts = scoring.forest.node_start
        self.counted = scoring.groups >= 0
        self.leaves = model_of(forest).soft.leaves(scoring.X, threads_of(forest))
        self.marks = out_of_bag_bits(scoring.sampling, scoring.seeds, threads_of(forest))

    def __iter__(self) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        for marks, start, leaves in zip(self.marks, self.starts, self.leaves):
            rows = np.flatnonzero(np.unpackbits(marks, count=len(leaves), bitorder="little").view(bool) & self.counted)
            yield rows, start + leaves[rows]


def _errors(scoring: Scoring, trees: _OutOfBag, voters: ForestArrays) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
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
        curve.append(loss.sum() / np.count_nonzero(n_votes))
        tree_errors.append(losses(scoring.outcomes[nodes], scoring.y[rows]).sum() / np.float64(len(rows)))
    return np.array(curve), np.array(tree_errors), predicted


def _strength_and_correlation(scoring: Scoring, trees: _OutOfBag) -> dict[str, Any]:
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
            right, rival = (np.mean(scoring.outcomes[nodes] == each[rows]) for each in (truth, rivals))
            deviations.append(np.sqrt(right + rival - (right - rival) ** 2))
    strength = float(np.nanmean(margins))
    variance = np.nanvar(margins)
    correlation = variance / np.mean(deviations) ** 2 if variance else 0.0
    bound = correlation * (1 - strength**2) / strength**2 if strength > 0 else np.inf
    return {"margins": margins, "strength": strength, "correlation": float(correlation), "bound": float(bound)}
