"""How often rows share a leaf, and what follows from that."""

from typing import Any

import numpy as np
from sklearn.utils.validation import check_is_fitted

from fastrf_kernels import plain_number
from fastrf_kernels.proximity import (
    Factors,
    factors_like_a_training_row,
    new_row_factors,
    training_factors,
    tree_shares,
)

from ..analysis.training import are_training_rows, bags_of
from ..estimators.base import TreeModel, model_of, threads_of
from ..estimators.forest import Forest
from ..tables.diagnosis import warn
from ..tables.targets import as_outputs, encode_labels
from ..typing import Floats, Table, Values
from . import outliers, prototypes, spectral
from .matrix import LazyMembers, ProximityMatrix
from .unsupervised import UnsupervisedForest

KINDS = ("auto", "all", "oob_leaves", "oob", "gap")


class Proximity(ProximityMatrix):
    """The proximities among the rows of X. Only their leaves are kept, so memory is linear in the rows.

    Parameters
    ----------
    forest : fastrf forest, tree or UnsupervisedForest
        A fitted model.
    X : array, sparse matrix or frame
        Any rows for the kinds "auto" and "all". The others need the training rows, in order.
    kind : "auto", "all", "oob_leaves", "oob" or "gap"
        "all" is the share of trees in which two rows share a leaf. A row in a tree's bag was placed by its own target,
        so "oob_leaves" and "oob" count only the trees that saw neither row. "auto" is "oob_leaves" for a supervised
        forest's own training rows, and otherwise "all". "gap" (RF-GAP) is the weight of the second row's target in the
        first row's out-of-bag prediction.

    Attributes
    ----------
    kind : str
        The kind that is used, which is never "auto".
    """

    def __init__(self, forest: TreeModel | UnsupervisedForest, X: Table, kind: str = "auto") -> None:
        if kind not in KINDS:
            raise ValueError(f"kind must be one of {KINDS}, not {kind!r}")
        self._is_supervised = not isinstance(forest, UnsupervisedForest)
        if isinstance(forest, UnsupervisedForest):
            check_is_fitted(forest)
            forest = forest.forest_
        self._model = model_of(forest)
        self._X = forest.encode(X)
        self.kind = kind = _honest_kind(forest, self._X) if kind == "auto" else kind
        factors = _factors(forest, self._X, kind)
        leaves = factors.columns.leaves
        members = LazyMembers(leaves, factors.node_start, getattr(forest, "n_jobs", None))
        super().__init__(factors, members, np.arange(leaves.shape[1], dtype=np.int32))

    def query(self, X_new: Table) -> ProximityMatrix:
        """The proximities from new rows to these, with `@`, `to_sparse`, `to_dense` and `dissimilarity`.

        Parameters
        ----------
        X_new : array, sparse matrix or frame
            Rows with the same columns.
        """
        factors = new_row_factors(
            self._factors, self._model.soft.leaves(self._model.schema.encode(X_new), self._threads)
        )
        return ProximityMatrix(factors, self._members, None)

    def neighbors(self, k: int, X_new: Table | None = None) -> tuple[np.ndarray, np.ndarray]:
        """The indices and proximities of each row's k nearest others, in order; -1 and 0 where there are fewer.

        Parameters
        ----------
        k : int
            The number of neighbours.
        X_new : array, sparse matrix, frame or None
            New rows to ask about, instead of those of X.
        """
        return super().neighbors(k) if X_new is None else self.query(X_new).neighbors(k)

    def outliers(self, y: Values | None = None, X_new: Table | None = None, y_new: Values | None = None) -> Floats:
        """How far each row is from the others, in robust standard deviations. New rows are scored on the same scale.

        Parameters
        ----------
        y : array or None
            The class of each row of X, within which it is compared.
        X_new : array, sparse matrix, frame or None
            New rows to ask about, instead of those of X.
        y_new : array or None
            The new rows' classes; by default, the forest's predictions.
        """
        labels, classes = self._labels(y)
        sums = self._sums_of_squares(self, labels, labels)
        if X_new is None:
            return outliers.standardised(sums, labels, sums, labels)
        encoded = self._model.schema.encode(X_new)
        if y is not None and y_new is None:
            if not (self._is_supervised and self._model.classes):
                raise ValueError("y_new is needed, since the forest does not predict the classes of y")
            y_new = self._model.classes[0][self._model.soft.average(encoded, self._threads).argmax(axis=1)]
        new_labels = (
            np.zeros(encoded.shape[0], np.int32)
            if y is None
            else encode_labels(as_outputs(y_new, encoded.shape[0]), classes)[0][:, 0]
        )
        factors = factors_like_a_training_row(self._factors, self._model.soft.leaves(encoded, self._threads))
        new_sums = self._sums_of_squares(ProximityMatrix(factors, self._members, None), new_labels, labels)
        return outliers.standardised(new_sums, new_labels, sums, labels)

    def _sums_of_squares(self, matrix: ProximityMatrix, row_labels: np.ndarray, labels: np.ndarray) -> np.ndarray:
        """A row counts as its own neighbour, except in RF-GAP."""
        sums = outliers.sums_of_squares(matrix, row_labels, labels)
        if self.kind == "gap":
            return sums
        to_others = np.maximum(sums - (matrix is self), 0)
        if self.kind == "oob_leaves":  # on the scale of "oob", or the row's own 1 would drown the others
            to_others /= tree_shares(matrix._factors.rows) * tree_shares(self._factors.rows).mean()
        return to_others + 1

    def _labels(self, y: Any) -> tuple[np.ndarray, Any]:
        if y is None:
            return np.zeros(self.shape[0], np.int32), ()
        codes, classes = encode_labels(as_outputs(y, self.shape[0]))
        if len(classes) > 1:
            raise ValueError("y must have one class for each row")
        return codes[:, 0], classes

    def embedding(self, n: int = 2) -> np.ndarray:
        """Rows by n coordinates, whose squared distances approach 1 - proximity (classical scaling).

        Parameters
        ----------
        n : int
            The number of coordinates.
        """
        return spectral.scaling(self, plain_number(n))

    def clusters(self, n: int, random_state: int = 0) -> np.ndarray:
        """A cluster from 0 to n - 1 for each row, by spectral clustering.

        Parameters
        ----------
        n : int
            The number of clusters.
        random_state : int
            The seed of k-means.
        """
        return spectral.clusters(self, plain_number(n), random_state)

    def prototypes(self, y: Values, n_neighbors: int | None = None) -> prototypes.Prototypes:
        """For each class, the median of the densest neighbourhood of its rows.

        Parameters
        ----------
        y : array
            The class of each row.
        n_neighbors : int or None
            The size of a neighbourhood; by default the smallest class's less one, up to 50.
        """
        labels, classes = self._labels(np.asarray(y))
        return prototypes.find(self, self._X, self._model.schema, labels, classes[0], plain_number(n_neighbors))

    def __repr__(self) -> str:
        return f"Proximity({self.shape[0]:,} rows, {len(self._model.seeds)} trees, kind={self.kind!r})"


def _factors(forest: TreeModel, X: Any, kind: str) -> Factors:
    model, threads = model_of(forest), threads_of(forest)
    if kind == "all":
        return training_factors(model.soft, None, X, kind, None, threads)
    training = bags_of(forest, X)
    if kind == "gap" and training.reweighed:
        raise ValueError('kind="gap" is not available with class_weight="balanced_subsample"; "balanced" works')
    weight = None if training.scaling_weight is None else training.scaling_weight / model.units.weight
    return training_factors(model.soft, model.bags, X, kind, weight, threads)


def _honest_kind(forest: TreeModel, X: Any) -> str:
    training = model_of(forest).training
    # An unsupervised forest's rows are twice those of X.
    if not (training and training.sampling.n_rows == X.shape[0] and are_training_rows(training, X, threads_of(forest))):
        return "all"
    if isinstance(forest, Forest) and not training.sampling.takes_every_row:
        return "oob_leaves"
    warn(
        "the trees were grown on these rows and none is out of bag, so their proximities show y even if X says "
        'nothing of it. Fit a forest with bootstrap=True, pass other rows, or accept that by kind="all".',
        UserWarning,
    )
    return "all"
