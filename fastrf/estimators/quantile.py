"""Quantile regression forests."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from fastrf_kernels.analysis.quantiles import LeftOut, TargetsByLeaf, quantile_ranks, running_weights
from fastrf_kernels.forest.members import group_by_leaf
from fastrf_kernels.forest.validation import require, require_array
from fastrf_kernels.sampling.bags import out_of_bag_flags

from ..model import Data, Model
from ..parameters import plain_number
from ..tables.diagnosis import warn
from .forests import RandomForestRegressor
from .intervals import Calibration, calibrated

_BLOCK_CELLS = 1 << 24
_CALIBRATION_ROWS = 10_000  # enough to know a coverage within half a point


@dataclass(kw_only=True, eq=False, repr=False)
class RandomForestQuantileRegressor(RandomForestRegressor):
    """A `RandomForestRegressor` that keeps its targets and their leaves, and so predicts any quantile.

    Every training row in a leaf counts, in the bag or not, by its `sample_weight`. Importance, SHAP values and
    `oob_score_` describe the forest's mean.

    calibrate : bool
        Whether intervals are widened or narrowed until they hold the asked share of the out-of-bag targets.
    """

    min_samples_leaf: float = 5
    calibrate: bool = True

    _keeps_targets = True
    _parameter_constraints = {**RandomForestRegressor._parameter_constraints, "calibrate": ["boolean"]}

    def _learned(self, model: Model, data: Data) -> dict[str, Any]:
        if model.n_outputs > 1 or model.training is None:
            raise ValueError("a quantile forest needs y with one output, and the same rows for all of its trees")
        order = np.argsort(data.response.y[:, 0], kind="stable").astype(np.int32)
        leaves = np.take(model.training_leaves(data.inputs.X, data.inputs.threads), order, axis=1)
        kept = {"target_order_": order, "sorted_targets_": data.response.y[order, 0], "target_leaves_": leaves}
        return {**super()._learned(model, data), **kept}

    def predict(self, X: Any, quantiles: Any = 0.5) -> np.ndarray:
        """One quantile for each row, rows by quantiles for a list of them, or the mean for "mean"."""
        if isinstance(quantiles, str) and quantiles == "mean":
            return super().predict(X)
        X, block = self.encode(X), max(1, _BLOCK_CELLS // len(self))
        parts = (
            self._model.soft.leaves(X[first : first + block], self._threads) for first in range(0, X.shape[0], block)
        )
        return np.concatenate([self._quantiles(leaves, quantiles) for leaves in parts])

    def predict_interval(self, X: Any, coverage: float = 0.9) -> np.ndarray:
        """Rows by 2: the central interval that should hold this share of new targets."""
        calibration = self._calibration(coverage)
        return self._widened(self.predict(X, calibration.levels), calibration)

    def oob_quantiles(self, quantiles: Any = 0.5) -> np.ndarray:
        """For each training row, from the trees that did not see it and without its own target; else NaN."""
        left_out = self._left_out(np.arange(len(self.target_order_)))
        return self._quantiles(self.target_leaves_, quantiles, left_out)[np.argsort(self.target_order_)]

    def oob_interval(self, coverage: float = 0.9) -> np.ndarray:
        """`predict_interval` for the training rows, out of bag."""
        calibration = self._calibration(coverage)
        return self._widened(self.oob_quantiles(calibration.levels), calibration)

    def _widened(self, ends: np.ndarray, calibration: Calibration) -> np.ndarray:
        """Not beyond the training targets, so that counts and prices stay positive."""
        return np.clip(ends + np.array([-calibration.margin, calibration.margin]), *self.sorted_targets_[[0, -1]])

    def _calibration(self, coverage: float) -> Calibration:
        coverage = plain_number(coverage)
        if not (isinstance(coverage, int | float) and 0 < coverage <= 1):
            raise ValueError(f"coverage must be above 0 and at most 1, not {coverage!r}")
        if self.calibrate and self._training.sampling.draws.size:
            return self._fitted.cached(f"calibration {coverage!r}", lambda: self._calibrated(coverage))
        if self.calibrate:
            warn("without the bootstrap, intervals cannot be calibrated and may be far too narrow", UserWarning)
        return Calibration((1 - coverage) / 2)

    def _calibrated(self, coverage: float) -> Calibration:
        weight = np.ones(len(self.target_order_)) if self._training.weight is None else self._training.weight
        ranks = np.flatnonzero(weight[self.target_order_])
        ranks = ranks[np.unique(np.linspace(0, len(ranks) - 1, _CALIBRATION_ROWS).round().astype(int))]
        leaves, left_out = np.take(self.target_leaves_, ranks, axis=1), self._left_out(ranks)
        targets, weight = self.sorted_targets_[ranks], weight[self.target_order_[ranks]]
        return calibrated(lambda levels: self._quantiles(leaves, levels, left_out), targets, weight, coverage)

    def _left_out(self, ranks: np.ndarray) -> LeftOut:
        flags = out_of_bag_flags(self._bags.sampling, self._model.seeds, self.target_order_[ranks], self._threads)
        return LeftOut(ranks.astype(np.int32), flags)

    def _quantiles(self, leaves: np.ndarray, quantiles: Any, left_out: LeftOut | None = None) -> np.ndarray:
        levels = np.array(quantiles, ndmin=1)
        if (
            levels.dtype.kind not in "iuf"
            or levels.ndim > 1
            or not levels.size
            or not np.all((levels >= 0) & (levels <= 1))
        ):
            raise ValueError(f'quantiles must be numbers from 0 to 1 (0.5 is the median) or "mean", not {quantiles!r}')
        levels = levels.astype(np.float64)
        ranks = quantile_ranks(self._fitted.cached("targets", self._targets), leaves, levels, self._threads, left_out)
        values = np.where(ranks >= 0, self.sorted_targets_[ranks], np.nan)
        return values if np.ndim(quantiles) else values[:, 0]

    def _check_targets(self) -> None:
        n_rows, leaves = self._training.sampling.n_rows, self.target_leaves_
        require_array(self.target_order_, np.int32, (n_rows,), "the targets' order")
        require_array(self.sorted_targets_, np.float64, (n_rows,), "the targets")
        require_array(leaves, np.int32, (len(self), n_rows), "the targets' leaves")
        require(self.n_outputs_ == 1 and np.isfinite(self.sorted_targets_).all(), "a target")
        require(np.array_equal(np.sort(self.target_order_), np.arange(n_rows)), "the targets' order")
        require(
            leaves.min() >= 0 and np.all(leaves.max(axis=1) < np.diff(self._fitted.arrays.node_start)),
            "a target's leaf",
        )

    def _targets(self) -> TargetsByLeaf:
        self._check_targets()  # they may have come from a pickle
        members = group_by_leaf(
            np.ascontiguousarray(self.target_leaves_), self._fitted.arrays.node_start, self._threads
        )
        if self._training.weight is None:
            return TargetsByLeaf(members)
        weight = self._training.weight[self.target_order_] / self._training.weight.max()
        return TargetsByLeaf(members, weight, running_weights(members, weight))

    def _joined(self, forests: Any) -> dict[str, Any]:
        if not all(self._training.equals(forest._fitted.training) for forest in forests):
            raise ValueError("quantile forests merge only if they were fitted on the same rows")
        leaves = np.concatenate([forest.target_leaves_ for forest in forests])
        return {"target_order_": self.target_order_, "sorted_targets_": self.sorted_targets_, "target_leaves_": leaves}

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = False
        return tags
