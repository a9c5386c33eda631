"""How good a forest is and why, from its out-of-bag rows."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.metrics import roc_auc_score

from fastrf_kernels.analysis import TreeVotes, errors_by_trees, strength_and_correlation, weighted_variance

from ..estimators.base import model_of, threads_of
from ..estimators.forest import Forest
from ..estimators.glossary import documented
from ..model.task import Need
from ..tables.diagnosis import warn_if_reordered
from ..tables.targets import check_weights
from ..typing import Table, Values
from .tabular import Tabular
from .training import out_of_bag_scoring, squared_unit

_CLASSES_PRINTED = 12


@dataclass(frozen=True, eq=False, repr=False)
class OOBReport(Tabular):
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
    baseline : float
        The error of always predicting the commonest class, or the mean.
    r2 : float or None
        R², for regression.
    auc, brier_score : float or None
        For classes. With over two, the mean AUC of each against the rest, and half the squared error of all shares.
    class_errors : array or None
        The error rate within each class.
    strength : float or None
        The mean margin. This and the rest are None for regression.
    margins : array or None
        For each row, its class's share of the votes less that of the strongest rival; NaN if it was never out of bag.
    confusion : array or None
        True classes by predicted classes: their rows, or their weight.
    classes : array or None
        In the order of `confusion`.
    """

    error: float
    error_curve: np.ndarray
    tree_errors: np.ndarray
    correlation: float
    bound: float
    n_scored: int
    baseline: float
    r2: float | None = None
    auc: float | None = None
    brier_score: float | None = None
    class_errors: np.ndarray | None = None
    strength: float | None = None
    margins: np.ndarray | None = None
    confusion: np.ndarray | None = None
    classes: np.ndarray | None = None

    def _measures(self) -> list[tuple[str, float, str]]:
        """Each with its format. A bound that is no better than the baseline says nothing, and is left out."""
        form, name = (".4g", "mean squared error") if self.classes is None else (".2%", "error")
        measures = [
            (name, self.error, form),
            ("with no inputs", self.baseline, form),
            ("R²", self.r2, ".3f"),
            ("AUC", self.auc, ".3f"),
            ("Brier score", self.brier_score, ".4f"),
            ("one tree", float(np.nanmean(self.tree_errors)), form),
            ("strength", self.strength, ".3f"),
            ("mean correlation", self.correlation, ".3f"),
            ("bound", self.bound if self.bound < self.baseline else None, form),
        ]
        return [(name, value, form) for name, value, form in measures if value is not None]

    def _columns(self) -> dict[str, Any]:
        pairs = [(name, value) for name, value, _ in self._measures()]
        if self.classes is not None and self.class_errors is not None:
            pairs += [(f"error in class {label}", error) for label, error in zip(self.classes, self.class_errors)]
        return {"measure": [name for name, _ in pairs], "value": [value for _, value in pairs]}

    def __repr__(self) -> str:
        lines = [f"Out-of-bag report: {len(self.tree_errors)} trees, {self.n_scored:,} rows"]
        lines += [f"  {name:<20}{value:{form}}" for name, value, form in self._measures()]
        if self.classes is not None and self.confusion is not None and len(self.classes) <= _CLASSES_PRINTED:
            table = [["true \\ predicted", *self.classes, "error"]]
            for label, row in zip(self.classes, self.confusion):
                table.append(
                    [label, *(f"{cell:.7g}" for cell in row), f"{1 - row[len(table) - 1] / (row.sum() or np.nan):.1%}"]
                )
            widths = [max(len(str(cell)) for cell in column) for column in zip(*table)]
            lines += [
                "",
                *("  " + "  ".join(str(cell).rjust(width) for cell, width in zip(row, widths)) for row in table),
            ]
        return "\n".join(lines)


@documented
def oob_report(forest: Forest, X: Table, y: Values, sample_weight: Values | None = None) -> OOBReport:
    """Error, margins, strength and correlation of a fitted forest. X and y must be its training rows, in order.

    Parameters
    ----------
    sample_weight : array or None
        How much each row counts in the report. By default they count equally, whatever the forest was fitted with.
    """
    model = model_of(forest)
    model.task.require(Need.MEAN, "oob_report")
    scoring, unit = out_of_bag_scoring(forest, X, y, "oob_report"), squared_unit(model)
    warn_if_reordered(X, sample_weight=sample_weight)
    weight = check_weights(sample_weight, len(scoring.y))
    weight = np.ones(len(scoring.y), np.int64) if weight is None else weight
    trees = TreeVotes(scoring, model.out_of_bag(threads_of(forest)), weight)
    with np.errstate(invalid="ignore", divide="ignore"):
        curve, tree_errors, means = errors_by_trees(trees)
        scored = ~np.isnan(means[:, 0])
        if not scored.any():
            raise ValueError("no row was ever out of bag; grow more trees or lower max_samples")
        truth, weight = scoring.y[scored], trees.weight[scored]
        if scoring.is_classifier:
            fields = _of_classes(truth.astype(np.int64), means[scored], weight)
            fields |= {**strength_and_correlation(trees)._asdict(), "classes": model.classes[0]}
        else:
            variance, correlation = weighted_variance(truth, weight), curve[-1] / np.nanmean(np.sqrt(tree_errors)) ** 2
            fields = {"baseline": variance * unit, "r2": float(1 - curve[-1] / variance), "correlation": correlation}
            fields["bound"] = np.nan_to_num(correlation) * np.nanmean(tree_errors) * unit
    return OOBReport(float(curve[-1]) * unit, curve * unit, tree_errors * unit, n_scored=int(scored.sum()), **fields)


def _of_classes(truth: np.ndarray, shares: np.ndarray, weight: np.ndarray) -> dict[str, Any]:
    n_classes = shares.shape[1]
    confusion = np.bincount(truth * n_classes + shares.argmax(axis=1), weight, n_classes**2).reshape(n_classes, -1)
    totals, squares = confusion.sum(axis=1), np.sum(shares**2, axis=1) - 2 * shares[np.arange(len(truth)), truth] + 1
    present = np.flatnonzero(totals)
    areas = [
        roc_auc_score(truth == code, shares[:, code], sample_weight=weight) for code in present if len(present) > 1
    ]
    return {
        "confusion": confusion.astype(weight.dtype),
        "class_errors": 1 - np.diag(confusion) / totals,
        "baseline": float(1 - totals.max() / totals.sum()),
        "auc": float(np.mean(areas)) if areas else None,
        "brier_score": float(np.average(squares, weights=weight) / 2),
    }
