"""Random survival forests (Ishwaran et al., 2008), with the interface of scikit-survival's."""

from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn.utils import Tags

from fastrf_kernels.analysis import concordance

from ..model.brier import default_grid, integrated_brier_score
from ..model.curves import StepFunction, checked_times, curves_at, distinct_times
from ..model.limits import BLOCK_CELLS
from ..model.survival import SURVIVAL
from ..model.task import Task
from ..tables.diagnosis import warn_if_reordered
from ..tables.outcomes import read_outcomes
from ..typing import Features, FeatureWeights, Floats, Seed, Table, Values
from .base import model_of, threads_of
from .forest import Forest, bagged_training_of, data_for, fit_data
from .glossary import documented
from .parameters import check_parameters, keep_parameters


@documented
class RandomSurvivalForest(Forest):
    """A forest for right-censored times, with log-rank splits.

    Parameters
    ----------
    min_weight_fraction_leaf : float
        Must be 0. Give `min_samples_leaf` as a share instead.
    oob_score : bool
        Whether to find Harrell's C for the training rows, each predicted by the trees that did not see it.
    low_memory : bool
        Taken for scikit-survival's sake, and ignored: no curve is ever stored.

    Attributes
    ----------
    oob_score_ : float
        With `oob_score`, that concordance.
    oob_prediction_ : array
        With `oob_score`, those risks; NaN for a row that was never out of bag.
    """

    oob_prediction_: Floats

    criterion, sampling, takes_sparse = "log_rank", "uniform", False
    min_impurity_decrease = ccp_alpha = 0.0
    monotonic_cst = subspace = None
    combined_features = top_features = 1
    redraw_constant = standardize = True
    _parameter_constraints = {**Forest._parameter_constraints, "oob_score": ["boolean"], "low_memory": ["boolean"]}

    def __init__(
        self,
        n_estimators: int = 100,
        *,
        max_depth: int | None = None,
        min_samples_split: float = 6,
        min_samples_leaf: float = 3,
        min_weight_fraction_leaf: float = 0.0,
        max_features: float | str | None = "sqrt",
        max_leaf_nodes: int | None = None,
        bootstrap: bool = True,
        oob_score: bool = False,
        n_jobs: int | None = None,
        random_state: Seed = None,
        verbose: int = 0,
        warm_start: bool = False,
        max_samples: float | None = None,
        low_memory: bool = False,
        categorical_features: str | Features | None = "from_dtype",
        categorical_splits: str = "auto",
        replace: bool = True,
        feature_weights: FeatureWeights | None = None,
        always_features: Features | None = None,
    ) -> None:
        keep_parameters(locals())

    def _task(self) -> Task:
        return SURVIVAL

    @documented
    def fit(self, X: Table, y: Values, sample_weight: Values | None = None, groups: Values | None = None) -> Self:
        """Grow the forest.

        Parameters
        ----------
        y : record array or frame
            Two columns: whether the row had its event, and the time of that or of its censoring.
        """
        check_parameters(self)
        if sparse.issparse(X):
            raise TypeError("RandomSurvivalForest needs dense X, not a sparse matrix")
        if self.min_weight_fraction_leaf:
            raise ValueError("a survival forest's leaves are limited by their rows: give min_samples_leaf as a share")
        return fit_data(self, data_for(self, X, y, sample_weight, groups))

    @documented
    def predict(self, X: Table) -> Floats:
        """Each row's risk: its cumulative hazard, summed over the training rows' distinct event times."""
        return self._predictions(model_of(self), X)[:, 0]

    @documented
    def score(self, X: Table, y: Values) -> float:
        """Harrell's C: of the pairs of rows whose order is known, the share that the risks put in that order.

        Parameters
        ----------
        y : record array or frame
            As for `fit`.
        """
        risks = self.predict(X)
        warn_if_reordered(X, y=y)
        return concordance(*read_outcomes(y, len(risks)), risks)

    @documented
    def predict_survival_function(
        self, X: Table, return_array: bool = False, *, times: ArrayLike | None = None
    ) -> np.ndarray:
        """The mean of the Kaplan-Meier curves of each row's leaves.

        Parameters
        ----------
        times : array or None
            Where to evaluate the curves. With these, the result is an array of rows by times.
        return_array : bool
            Without `times`: whether to give an array of rows by `unique_times_`, or a `StepFunction` for each row.
        """
        return self._curves(X, return_array, times, is_survival=True)

    @documented
    def predict_cumulative_hazard_function(
        self, X: Table, return_array: bool = False, *, times: ArrayLike | None = None
    ) -> np.ndarray:
        """The mean of the Nelson-Aalen curves of each row's leaves.

        Parameters
        ----------
        times : array or None
            Where to evaluate the curves. With these, the result is an array of rows by times.
        return_array : bool
            Without `times`: whether to give an array of rows by `unique_times_`, or a `StepFunction` for each row.
        """
        return self._curves(X, return_array, times, is_survival=False)

    def oob_brier_score(self, times: ArrayLike | None = None) -> float:
        """The integrated Brier score of the training rows' out-of-bag survival curves. Lower is better.

        Parameters
        ----------
        times : array or None
            The grid to integrate over, or one time for the score at it. By default, from the 10th to the 90th
            percentile of the training times.
        """
        training, targets = bagged_training_of(self), self._model.kept_rows
        assert targets.events is not None
        is_out = self._model.bags.out_of_bag_flags(targets.order, threads_of(self))
        scored = is_out.any(axis=0) & (training.weight is None or training.weight[targets.order] > 0)
        if not scored.any():
            raise ValueError("no row was ever out of bag; grow more trees or lower max_samples")
        known, last = targets.values[scored], self.unique_times_[-1]
        grid = np.unique(checked_times(default_grid(known) if times is None else times, len(targets.order)))
        if grid[-1] > last:
            raise ValueError(
                f"times go up to {grid[-1]:g}, but the follow-up ends at {last:g}, so no fate is known then"
            )
        survival = curves_at(self._model, np.where(is_out, targets.leaves, -1), grid, True, threads_of(self))
        return integrated_brier_score(known, targets.events[scored], survival[scored], grid)

    @property
    def unique_times_(self) -> Floats:
        """The distinct times of the training rows that have weight, in order."""
        return distinct_times(model_of(self)).copy()

    @property
    def is_event_time_(self) -> np.ndarray:
        """Whether some row had its event at each of those."""
        targets = model_of(self).kept_rows
        return np.isin(self.unique_times_, targets.values[targets.events])

    def _curves(self, X: Table, return_array: bool, times: ArrayLike | None, is_survival: bool) -> np.ndarray:
        encoded, threads = self.encode(X), threads_of(self)
        grid = checked_times(self.unique_times_ if times is None else times, encoded.shape[0])
        values, block_rows = np.empty((encoded.shape[0], len(grid))), BLOCK_CELLS // max(len(self), len(grid))
        for rows, leaves in self._model.soft.leaves_by_block(encoded, block_rows, threads):
            values[rows] = curves_at(self._model, leaves, grid, is_survival, threads)
        if return_array or times is not None:
            return values
        return np.fromiter((StepFunction(grid, row, float(is_survival)) for row in values), object)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required, tags.target_tags.multi_output = True, False
        tags.input_tags.sparse = False
        return tags
