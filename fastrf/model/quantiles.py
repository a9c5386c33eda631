"""A model's quantiles, from the targets that it keeps."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from fastrf_kernels.analysis.quantiles import LeftOut, quantile_ranks, targets_by_leaf

from .model import Model

_BLOCK_CELLS = 1 << 24


def checked_levels(quantiles: ArrayLike, parameter: str = "quantiles") -> np.ndarray | None:
    """None stands for the mean."""
    if isinstance(quantiles, str) and quantiles == "mean":
        return None
    levels = np.array(quantiles, ndmin=1)
    are_numbers = levels.dtype.kind in "iuf" and levels.ndim == 1 and levels.size
    if not (are_numbers and np.all((levels >= 0) & (levels <= 1))):
        raise ValueError(f'{parameter} must be numbers from 0 to 1 (0.5 is the median) or "mean", not {quantiles!r}')
    return levels.astype(np.float64)


def predicted_levels(estimator: Any) -> np.ndarray | None:
    """The quantiles that `predict` gives, or None if it gives the mean of the trees."""
    return checked_levels(getattr(estimator, "default_quantiles", "mean"), "default_quantiles")


def require_mean(estimator: Any, tool: str) -> None:
    if predicted_levels(estimator) is not None:
        raise ValueError(
            f"{tool} can describe only the mean of the trees, but this forest predicts quantiles "
            f'(default_quantiles={estimator.default_quantiles!r}). Set default_quantiles="mean"; it needs no new fit.'
        )


def quantiles_of_rows(model: Model, X: Any, levels: np.ndarray, threads: int) -> np.ndarray:
    """Encoded rows by levels."""
    block = max(1, _BLOCK_CELLS // len(model.seeds))
    leaves_by_block = (model.soft.leaves(X[first : first + block], threads) for first in range(0, X.shape[0], block))
    return np.concatenate([quantiles_of_leaves(model, leaves, levels, threads) for leaves in leaves_by_block])


def quantiles_of_leaves(
    model: Model, leaves: np.ndarray, levels: np.ndarray, threads: int, left_out: LeftOut | None = None
) -> np.ndarray:
    """Rows by levels, from trees by rows; NaN where no tree can say."""
    rows, training = model.targets, model.training
    assert rows and training
    by_leaf = model.cached(
        "targets by leaf", lambda: targets_by_leaf(rows, model.arrays.node_start, model.bags, training.weight, threads)
    )
    ranks = quantile_ranks(by_leaf, leaves, levels, threads, left_out)
    return np.where(ranks >= 0, rows.values[ranks], np.nan)


def target_ranks(model: Model) -> np.ndarray:
    """By training row: its place among the sorted targets."""
    targets = model.targets
    assert targets
    return model.cached("target ranks", lambda: np.argsort(targets.order).astype(np.int32))


def leaving_out(model: Model, rows: np.ndarray, threads: int) -> LeftOut:
    """For asking about these training rows out of bag."""
    assert model.training
    return LeftOut(target_ranks(model)[rows], model.bags.out_of_bag_flags(rows, threads))
