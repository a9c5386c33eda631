"""The task of quantile forests, which predict from the targets of their leaves' rows."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from fastrf_kernels import OutOfBag
from fastrf_kernels.analysis import LeftOut, quantile_ranks, targets_by_leaf

from ..typing import Scorer
from .limits import BLOCK_CELLS
from .model import Model
from .task import REGRESSION, Need, Task


@dataclass(frozen=True, eq=False)
class QuantileRegression(Task):
    name = "quantiles"
    keeps_rows = True

    asked: Any = "mean"  # as the user gave it

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and other.asked is self.asked

    @property
    def levels(self) -> np.ndarray | None:
        return checked_levels(self.asked, "default_quantiles")

    def predict(self, model: Model, X: Any, threads: int) -> np.ndarray:
        if (levels := self.levels) is None:
            return super().predict(model, X, threads)
        return quantiles_of_rows(model, X, levels, threads)

    def predict_out_of_bag(
        self, model: Model, out_of_bag: OutOfBag, X: Any, trees: np.ndarray | None = None
    ) -> np.ndarray:
        if (levels := self.levels) is None:
            return super().predict_out_of_bag(model, out_of_bag, X, trees)
        flags, threads = out_of_bag.flags(X.shape[0]) * (True if trees is None else trees[:, None]), out_of_bag.threads
        left_out = LeftOut(target_ranks(model), flags)
        return quantiles_of_leaves(model, model.soft.leaves(X, threads), levels, threads, left_out)

    def output_names(self, model: Model) -> list[str]:
        return super().output_names(model) if self.levels is None else [f"quantile {each:g}" for each in self.levels]

    def row_shape(self, model: Model) -> tuple[int, ...]:
        return np.shape(self.asked)

    def for_one_tree(self) -> Task:
        return REGRESSION

    def loss(self, scorer: Scorer | None, model: Model, y: np.ndarray, predictions: np.ndarray) -> float:
        """With no scorer, the pinball loss."""
        if scorer is not None or (levels := self.levels) is None:
            return super().loss(scorer, model, y, predictions)
        return float(np.mean(np.maximum(levels * (y - predictions), (1 - levels) * (predictions - y))))

    def refusal(self, need: Need, tool: str) -> str | None:
        if need not in (Need.MEAN, Need.TREE_ERRORS) or self.levels is None:
            return None
        return (
            f"{tool} can describe only the mean of the trees, but this forest predicts quantiles "
            f'(default_quantiles={self.asked!r}). Set default_quantiles="mean"; it needs no new fit.'
        )


def checked_levels(quantiles: ArrayLike, parameter: str = "quantiles") -> np.ndarray | None:
    """None stands for the mean."""
    if isinstance(quantiles, str) and quantiles == "mean":
        return None
    levels = np.array(quantiles, ndmin=1)
    are_numbers = levels.dtype.kind in "iuf" and levels.ndim == 1 and levels.size
    if not (are_numbers and np.all((levels >= 0) & (levels <= 1))):
        raise ValueError(f'{parameter} must be numbers from 0 to 1 (0.5 is the median) or "mean", not {quantiles!r}')
    return levels.astype(np.float64)


def quantiles_of_rows(model: Model, X: Any, levels: np.ndarray, threads: int) -> np.ndarray:
    """Encoded rows by levels."""
    blocks = model.soft.leaves_by_block(X, BLOCK_CELLS // len(model.seeds), threads)
    return np.concatenate([quantiles_of_leaves(model, leaves, levels, threads) for _, leaves in blocks])


def quantiles_of_leaves(
    model: Model, leaves: np.ndarray, levels: np.ndarray, threads: int, left_out: LeftOut | None = None
) -> np.ndarray:
    """Rows by levels, from trees by rows; NaN where no tree can say."""
    rows, weight = model.kept_rows, model.row_weight
    by_leaf = model.cached(
        "targets by leaf", lambda: targets_by_leaf(rows, model.arrays.node_start, model.bags, weight, threads)
    )
    ranks = quantile_ranks(by_leaf, leaves, levels, threads, left_out)
    return np.where(ranks >= 0, rows.values[ranks], np.nan)


def target_ranks(model: Model) -> np.ndarray:
    """By training row: its place among the sorted targets."""
    return model.cached("target ranks", lambda: np.argsort(model.kept_rows.order).astype(np.int32))


def leaving_out(model: Model, rows: np.ndarray, threads: int) -> LeftOut:
    """For asking about these training rows out of bag."""
    return LeftOut(target_ranks(model)[rows], model.bags.out_of_bag_flags(rows, threads))
