"""How often rows share a leaf, and what follows from that."""

from typing import Any, cast

import numpy as np
from sklearn.utils.validation import check_is_fitted

from ..analysis.training import bags_of
from ..estimators.base import TreeModel, model_of, threads_of
from ..parameters import plain_number
from ..tables.schema import Encoded
from ..tables.targets import as_outputs, encode_labels
from ..typing import Floats, Table, Values
from . import outliers, prototypes, spectral
from .kinds import KINDS, new_row_factors, training_factors
from .matrix import LazyMembers, ProximityMatrix
from .unsupervised import UnsupervisedForest


class Proximity(ProximityMatrix):
    """The proximities among the rows of X. Only their leaves are kept, so memory is linear in the rows.

    Parameters
    ----------
    forest : fastrf forest, tree or UnsupervisedForest
        A fitted model.
    X : array, sparse matrix or frame
        Any rows for the kind "all". The other kinds need the training rows, in order.
    kind : "all", "oob" or "gap"
        "all" is the share of trees in which two rows share a leaf, and "oob" that share among the trees that saw
        neither row. "gap" (RF-GAP) is the weight of the second row's target in the first row's out-of-bag prediction.
    """

    def __init__(self, forest: TreeModel | UnsupervisedForest, X: Table, kind: str = "all") -> None:
        if kind not in KINDS:
            raise ValueError(f"kind must be one of {KINDS}, not {kind!r}")
        self._is_supervised = not isinstance(forest, UnsupervisedForest)
        if isinstance(forest, UnsupervisedForest):
            check_is_fitted(forest)
            forest = forest.forest_
        self._model = model_of(forest)
        self.kind = kind
        self._X = forest.encode(X)
        training = None if kind == "all" else bags_of(forest, self._X)
        factors = training_factors(self._model, training, self._X, kind, threads_of(forest))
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
        groups, classes = self._groups(y)
        sums = outliers.sums_of_squares(self, groups, groups)
        if X_new is None:
            return outliers.standardised(sums, groups, sums, groups)
        encoded = self._model.schema.encode(X_new)
        if y is not None and y_new is None:
            if not (self._is_supervised and self._model.classes):
                raise ValueError("y_new is needed, since the forest does not predict the classes of y")
            y_new = self._model.classes[0][self._model.soft.average(encoded, self._threads).argmax(axis=1)]
        new_groups = (
            np.zeros(encoded.shape[0], np.int32)
            if y is None
            else encode_labels(as_outputs(y_new, encoded.shape[0]), classes)[0][:, 0]
        )
        # A training row is its own neighbour, except in RF-GAP.
        new_sums = outliers.sums_of_squares(self.query(cast(Table, Encoded(encoded))), new_groups, groups) + (
            self.kind != "gap"
        )
        return outliers.standardised(new_sums, new_groups, sums, groups)

    def _groups(self, y: Any) -> tuple[np.ndarray, Any]:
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
        groups, classes = self._groups(np.asarray(y))
        return prototypes.find(self, self._X, self._model.schema, groups, classes[0], plain_number(n_neighbors))

    def __repr__(self) -> str:
        return f"Proximity({self.shape[0]:,} rows, {len(self._model.seeds)} trees, kind={self.kind!r})"
