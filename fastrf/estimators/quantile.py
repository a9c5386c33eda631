"""Quantile regression forests."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from fastrf_kernels.analysis.quantiles import TargetsByLeaf, quantile_ranks, running_weights
from fastrf_kernels.bags import out_of_bag_bits
from fastrf_kernels.members import group_by_leaf

from ..model import Data, Model
from .forests import RandomForestRegressor

_BLOCK_CELLS = 1 << 24


@dataclass(kw_only=True, eq=False, repr=False)
class RandomForestQuantileRegressor(RandomForestRegressor):
    """A `RandomForestRegressor` that keeps its targets and their leaves, and so predicts any quantile.

    Every training row in a leaf counts, in the bag or not, by its `sample_weight`. Importance, SHAP values and
    `oob_score_` describe the forest's mean.
    """

    _keeps_targets = True

    def _learned(self, model: Model, data: Data) -> dict[str, Any]:
        if model.n_outputs > 1 or model.training is None:
            raise ValueError("a quantile forest needs y with one output, and the same rows for all of its trees")
        order = np.argsort(data.response.y[:, 0], kind="stable").astype(np.int32)
        leaves = np.take(model.soft.leaves(data.inputs.X, data.inputs.threads), order, axis=1)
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
        return self.predict(X, _central(coverage))

    def oob_quantiles(self, quantiles: Any = 0.5) -> np.ndarray:
        """For each training row, from the trees that did not see it and without its own target; else NaN."""
        sampling, order = self._bags.sampling, self.target_order_
        out_of_bag = np.unpackbits(
            out_of_bag_bits(sampling, self._model.seeds, self._threads), axis=1, bitorder="little"
        )
        return self._quantiles(self.target_leaves_, quantiles, np.take(out_of_bag, order, axis=1))[np.argsort(order)]

    def oob_interval(self, coverage: float = 0.9) -> np.ndarray:
        return self.oob_quantiles(_central(coverage))

    def _quantiles(self, leaves: np.ndarray, quantiles: Any, out_of_bag: np.ndarray | None = None) -> np.ndarray:
        levels = np.array(quantiles, np.float64, ndmin=1)
        if levels.ndim > 1 or not levels.size or not np.all((levels >= 0) & (levels <= 1)):
            raise ValueError(f"quantiles must be numbers from 0 to 1, not {quantiles!r}")
        ranks = quantile_ranks(self._fitted.cached("targets", self._targets), leaves, levels, self._threads, out_of_bag)
        values = np.where(ranks >= 0, self.sorted_targets_[ranks], np.nan)
        return values if np.ndim(quantiles) else values[:, 0]

    def _targets(self) -> TargetsByLeaf:
        leaves, starts = np.ascontiguousarray(self.target_leaves_), self._fitted.arrays.node_start
        is_whole = leaves.shape == (len(self), len(self.sorted_targets_)) == (len(self), len(self.target_order_))
        if not is_whole or leaves.min() < 0 or np.any(leaves.max(axis=1) >= np.diff(starts)):
            raise ValueError("the model is damaged: a training row's leaf is out of range")
        members = group_by_leaf(leaves, starts, self._threads)
        if self._training.weight is None:
            return TargetsByLeaf(members)
        weight = self._training.weight[self.target_order_] / self._fitted.units.weight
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


def _central(coverage: float) -> list[float]:
    if not 0 < coverage <= 1:
        raise ValueError(f"coverage must be above 0 and at most 1, not {coverage!r}")
    return [(1 - coverage) / 2, (1 + coverage) / 2]
