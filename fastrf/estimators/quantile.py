"""Quantile regression forests."""

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import Tags

from fastrf_kernels.analysis.quantiles import LeftOut, TargetsByLeaf, quantile_ranks, running_weights
from fastrf_kernels.forest.members import group_by_leaf
from fastrf_kernels.sampling.bags import out_of_bag_flags

from ..glossary import documented
from ..model import KeptTargets
from ..parameters import keep_parameters, plain_number
from ..tables.diagnosis import warn
from ..typing import Features, FeatureWeights, Floats, Scorer, Seed, Table, Trends
from .bagged import bagged_training_of, training_of
from .base import model_of, threads_of
from .forests import RandomForestRegressor
from .intervals import Calibration, calibrated

_BLOCK_CELLS = 1 << 24
_CALIBRATION_ROWS = 10_000  # enough to know a coverage within half a point


@documented
class RandomForestQuantileRegressor(RandomForestRegressor):
    """A `RandomForestRegressor` that keeps its targets and their leaves, and so predicts any quantile.

    Every training row in a leaf counts, in the bag or not, by its `sample_weight`; with groups, only those in the bag.
    Importance, SHAP values and `oob_score_` describe the forest's mean.

    Parameters
    ----------
    calibrate : bool
        Whether intervals are widened or narrowed until they hold the asked share of the out-of-bag targets.
    """

    calibrate: bool

    keeps_targets = True
    _parameter_constraints = {**RandomForestRegressor._parameter_constraints, "calibrate": ["boolean"]}

    def __init__(
        self,
        n_estimators: int = 100,
        *,
        criterion: str = "squared_error",
        max_depth: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float = 5,
        min_weight_fraction_leaf: float = 0.0,
        max_features: float | str | None = 1.0,
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        bootstrap: bool = True,
        oob_score: bool | Scorer = False,
        n_jobs: int | None = None,
        random_state: Seed = None,
        verbose: int = 0,
        warm_start: bool = False,
        ccp_alpha: float = 0.0,
        max_samples: float | None = None,
        monotonic_cst: Trends | None = None,
        categorical_features: str | Features | None = "from_dtype",
        categorical_splits: str = "auto",
        sampling: str = "uniform",
        replace: bool = True,
        combined_features: int = 1,
        subspace: float | None = None,
        top_features: int = 1,
        feature_weights: FeatureWeights | None = None,
        always_features: Features | None = None,
        redraw_constant: bool = True,
        standardize: bool = True,
        calibrate: bool = True,
    ) -> None:
        keep_parameters(locals())

    @documented
    def predict(self, X: Table, quantiles: ArrayLike = 0.5) -> Floats:
        """One quantile for each row, or rows by quantiles for a list of them.

        Parameters
        ----------
        quantiles : float, list of floats or "mean"
            From 0 to 1; the default is the median.
        """
        if isinstance(quantiles, str) and quantiles == "mean":
            return super().predict(X)
        encoded = self.encode(X)
        block = max(1, _BLOCK_CELLS // len(self))
        parts = (encoded[first : first + block] for first in range(0, encoded.shape[0], block))
        leaves_by_part = (self._model.soft.leaves(part, threads_of(self)) for part in parts)
        return np.concatenate([self._quantiles(leaves, quantiles) for leaves in leaves_by_part])

    @documented
    def predict_interval(self, X: Table, coverage: float = 0.9) -> Floats:
        """Rows by 2: the ends of a central interval.

        Parameters
        ----------
        coverage : float
            The share of new targets that the intervals should hold.
        """
        calibration = self._calibration(coverage)
        return self._widened(self.predict(X, calibration.levels), calibration)

    def oob_quantiles(self, quantiles: ArrayLike = 0.5) -> Floats:
        """For each training row, from the trees that did not see it and without its own target; else NaN.

        Parameters
        ----------
        quantiles : float or list of floats
            From 0 to 1.
        """
        left_out = self._left_out(np.arange(len(self._targets.order)))
        return self._quantiles(self._targets.leaves, quantiles, left_out)[np.argsort(self._targets.order)]

    def oob_interval(self, coverage: float = 0.9) -> Floats:
        """`predict_interval` for the training rows, out of bag.

        Parameters
        ----------
        coverage : float
            The share of the targets that the intervals should hold.
        """
        calibration = self._calibration(coverage)
        return self._widened(self.oob_quantiles(calibration.levels), calibration)

    @property
    def _targets(self) -> KeptTargets:
        targets = model_of(self).targets
        assert targets
        return targets

    def _widened(self, ends: np.ndarray, calibration: Calibration) -> np.ndarray:
        """Not beyond the training targets, so that counts and prices stay positive."""
        return np.clip(ends + np.array([-calibration.margin, calibration.margin]), *self._targets.values[[0, -1]])

    def _calibration(self, coverage: float) -> Calibration:
        coverage = plain_number(coverage)
        if not (isinstance(coverage, int | float) and 0 < coverage <= 1):
            raise ValueError(f"coverage must be above 0 and at most 1, not {coverage!r}")
        if self.calibrate and training_of(self).sampling.draws.size:
            return self._model.cached(f"calibration {coverage!r}", lambda: self._calibrated(coverage))
        if self.calibrate:
            warn("without the bootstrap, intervals cannot be calibrated and may be far too narrow", UserWarning)
        return Calibration((1 - coverage) / 2)

    def _calibrated(self, coverage: float) -> Calibration:
        targets, weight = self._targets, training_of(self).weight
        weight = np.ones(len(targets.order)) if weight is None else weight[targets.order]
        ranks = np.flatnonzero(weight)
        ranks = ranks[np.unique(np.linspace(0, len(ranks) - 1, _CALIBRATION_ROWS).round().astype(int))]
        leaves = np.take(targets.leaves, ranks, axis=1)
        left_out = self._left_out(ranks)
        return calibrated(
            lambda levels: self._quantiles(leaves, levels, left_out), targets.values[ranks], weight[ranks], coverage
        )

    def _left_out(self, ranks: np.ndarray) -> LeftOut:
        sampling = bagged_training_of(self).sampling
        rows = self._targets.order[ranks]
        flags = out_of_bag_flags(sampling, self._model.seeds, rows, threads_of(self))
        return LeftOut(np.full(len(ranks), -1, np.int32) if sampling.groups.size else ranks.astype(np.int32), flags)

    def _quantiles(self, leaves: np.ndarray, quantiles: ArrayLike, left_out: LeftOut | None = None) -> np.ndarray:
        levels = np.array(quantiles, ndmin=1)
        are_numbers = levels.dtype.kind in "iuf" and levels.ndim == 1 and levels.size
        if not (are_numbers and np.all((levels >= 0) & (levels <= 1))):
            raise ValueError(f'quantiles must be numbers from 0 to 1 (0.5 is the median) or "mean", not {quantiles!r}')
        by_leaf = model_of(self).cached("targets by leaf", self._targets_by_leaf)
        ranks = quantile_ranks(by_leaf, leaves, levels.astype(np.float64), threads_of(self), left_out)
        values = np.where(ranks >= 0, self._targets.values[ranks], np.nan)
        return values if np.ndim(quantiles) else values[:, 0]

    def _targets_by_leaf(self) -> TargetsByLeaf:
        leaves = np.ascontiguousarray(self._targets.leaves)
        weight = training_of(self).weight
        sampling = training_of(self).sampling
        if (
            sampling.groups.size
        ):  # a row's group would give its target away, so those out of bag are set aside at the root
            leaves = np.where(
                out_of_bag_flags(sampling, self._model.seeds, self._targets.order, threads_of(self)), 0, leaves
            )
        members = group_by_leaf(leaves, self._model.arrays.node_start, threads_of(self))
        if weight is None:
            return TargetsByLeaf(members)
        weight = weight[self._targets.order] / weight.max()
        return TargetsByLeaf(members, weight, running_weights(members, weight))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = False
        return tags
