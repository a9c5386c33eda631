"""Breiman's permutation importance, tree by tree on out-of-bag rows."""

import functools
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from fastrf_kernels.analysis.permutation import Scoring, rises_by_row, rises_by_tree
from fastrf_kernels.data.fingerprint import fingerprint
from fastrf_kernels.data.matrix import as_matrix

from ..estimators.bagged import Forest
from ..estimators.base import model_of
from ..glossary import documented
from ..model import Model
from ..progress import progress_bar
from ..threads import thread_count
from ..typing import Table, Values
from .training import out_of_bag_scoring, squared_unit

_FEATURES_PRINTED = 20


@dataclass(frozen=True, eq=False, repr=False)
class Importance:
    """The rise in a tree's out-of-bag loss when a feature is permuted.

    Attributes
    ----------
    mean, std_error : array
        Over the trees, for each feature.
    per_class : array or None
        Classes by features; None for regression.
    feature_names : array
        In the order of the others.
    """

    mean: np.ndarray
    std_error: np.ndarray
    per_class: np.ndarray | None
    feature_names: np.ndarray
    _by_row: Callable[[], np.ndarray]

    @functools.cached_property
    def per_case(self) -> np.ndarray:
        """Rows by features; NaN for a row never out of bag. It is as large as X, so it is made on first use."""
        return self._by_row()

    @property
    def scaled(self) -> np.ndarray:
        """The mean in standard errors."""
        return self.mean / np.where(self.std_error > 0, self.std_error, 1)

    def __repr__(self) -> str:
        order = np.argsort(-self.mean, kind="stable")
        shown = order[:_FEATURES_PRINTED]
        width = max(map(len, self.feature_names[shown]))
        lines = [f"  {self.feature_names[i]:<{width}}  {self.mean[i]:>10.4g} ± {self.std_error[i]:.2g}" for i in shown]
        more = [f"  and {len(order) - len(shown)} more"] if len(order) > len(shown) else []
        return "\n".join(["Out-of-bag permutation importance", *lines, *more])


@documented
def oob_importance(
    forest: Forest, X: Table, y: Values, *, scoring: str | None = None, random_state: int = 0, verbose: int = 0
) -> Importance:
    """The rise in each tree's out-of-bag loss when a feature is permuted. X and y must be the training rows, in order.

    Parameters
    ----------
    scoring : None or "error"
        By default the loss is the squared error, or half the Brier loss with each class counting equally. "error" is
        the error rate over all rows, as Breiman has it, which a rare class hardly moves.
    random_state : int
        The permutations follow from the forest's seed and this one.
    """
    if scoring not in (None, "error"):
        raise ValueError(f'scoring must be None or "error", not {scoring!r}')
    rows = out_of_bag_scoring(forest, X, y)
    return importance_of(
        model_of(forest), rows._replace(brier=rows.brier and not scoring), forest.n_jobs, random_state, verbose
    )


def importance_of(model: Model, scoring: Scoring, n_jobs: int | None, seed: int = 0, verbose: int = 0) -> Importance:
    with progress_bar(verbose, len(model.seeds), "tree") as progress:
        by_tree, by_group = rises_by_tree(scoring, seed, thread_count(n_jobs), progress)
    unit = squared_unit(model)
    n_absent = sum(model.n_classes) - len(by_group)
    return Importance(
        mean=by_tree.mean(axis=0) * unit,
        std_error=by_tree.std(axis=0) / np.sqrt(len(by_tree)) * unit,
        per_class=np.pad(by_group, ((0, n_absent), (0, 0))) if model.classes else None,
        feature_names=model.schema.labels,
        _by_row=functools.partial(_by_row, model, scoring, seed, n_jobs),
    )


def _by_row(model: Model, scoring: Scoring, seed: int, n_jobs: int | None) -> np.ndarray:
    threads = thread_count(n_jobs)
    if not model.training or fingerprint(as_matrix(scoring.X), threads) != model.training.x_print:
        raise ValueError("X was changed after oob_importance was called, and per_case needs the training rows")
    rises = rises_by_row(scoring, seed, threads)
    rises *= squared_unit(model)
    return rises
