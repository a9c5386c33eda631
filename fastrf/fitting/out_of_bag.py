"""Out-of-bag predictions, and the attributes that `oob_score` asks for."""

from typing import Any

import numpy as np

from fastrf_kernels.analysis.quantiles import LeftOut
from fastrf_kernels.sampling.bags import Sampling

from ..estimators.base import threads_of
from ..model.model import Model
from ..model.quantiles import predicted_levels, quantiles_of_leaves, target_ranks
from ..model.scorers import score_of, scored_y, squeezed
from ..tables.diagnosis import warn
from .data import Data

_SELDOM = 0.1  # a chance of being out of bag that more trees would not make up for


class NoBagsError(ValueError, AttributeError):
    """Also an AttributeError, so that `hasattr(forest, "estimators_samples_")` is false."""


def require_bootstrap(is_bootstrapped: object) -> None:
    if not is_bootstrapped:
        raise NoBagsError("no row is out of bag: this needs a forest with bootstrap=True")


def require_rows_out_of_bag(sampling: Sampling) -> None:
    require_bootstrap(sampling.draws.size)
    if sampling.takes_every_row:
        raise NoBagsError("no row is out of bag: with replace=False, max_samples takes every row, so lower it")


def warn_of_heavy_rows(model: Model, threads: int) -> bool:
    """Say so if out-of-bag results lack some rows because those are drawn too often, and tell whether they do."""
    if message := model.cached("heavy rows", lambda: _heavy_rows_message(model, threads)):
        warn(message, UserWarning)
    return bool(message)


def _heavy_rows_message(model: Model, threads: int) -> str:
    assert model.training
    sampling, weight = model.training.sampling, model.training.weight
    is_lost = sampling.out_of_bag_chances < _SELDOM
    if is_lost.any():
        ever_out = np.bitwise_or.reduce(model.bags.out_of_bag_bits(threads))
        is_lost &= np.unpackbits(ever_out, count=sampling.n_rows, bitorder="little") == 0
    if not is_lost.any():
        return ""
    lost = f"{is_lost.sum():,} of {len(is_lost):,} rows were never out of bag, so out-of-bag results leave them out"
    if weight is None or not sampling.draw_weights.size:
        return f"{lost}. Each bag holds nearly every row: lower max_samples."
    return (
        f"{lost}. They hold {np.average(is_lost, weights=weight / weight.max()):.0%} of the weight, which draws them "
        "into every bag. To have them out of bag, fit with replace=False, or weigh classes by class_weight."
    )


class OutOfBag:
    """Predicts a forest's training rows, each by the trees that did not see it."""

    def __init__(self, forest: Any, model: Model) -> None:
        assert model.training
        self.model, self.levels, self.threads = model, predicted_levels(forest), threads_of(forest)
        self.predictor = model.predictor(getattr(forest, "voting", None))
        self.marks = model.bags.out_of_bag_bits(self.threads)
        self.weight = model.training.weight

    def predictions(self, X: Any, trees: np.ndarray | None = None) -> np.ndarray:
        """Rows by class shares, outputs or quantiles; NaN for a row in every bag. `trees` flags those to ask."""
        if self.levels is None:
            marks = self.marks if trees is None else self.marks * trees[:, None]
            return self.predictor.average_out_of_bag(X, marks, self.threads)
        flags = self.flags(X.shape[0]) * (True if trees is None else trees[:, None])
        left_out = LeftOut(target_ranks(self.model), flags)
        return quantiles_of_leaves(
            self.model, self.predictor.leaves(X, self.threads), self.levels, self.threads, left_out
        )

    def flags(self, n_rows: int) -> np.ndarray:
        """Trees by rows: 1 where the row is out of bag."""
        return np.unpackbits(self.marks, axis=1, count=n_rows, bitorder="little")

    def are_scored(self, means: np.ndarray) -> np.ndarray:
        return ~np.isnan(means[:, 0]) & (self.weight is None or self.weight > 0)


def out_of_bag_attributes(forest: Any, model: Model, data: Data) -> dict[str, Any]:
    out_of_bag = OutOfBag(forest, model)
    means = out_of_bag.predictions(data.inputs.X)
    if (n_unscored := np.isnan(means[:, 0]).sum()) and not warn_of_heavy_rows(model, out_of_bag.threads):
        counts = f"{n_unscored} of {len(means)} rows were never out of bag"
        warn(f"{counts}, so they are NaN and left out of oob_score_. More trees would cover them.", UserWarning)
    scored = out_of_bag.are_scored(means)
    score = _score(forest.oob_score, model, scored_y(data.response)[scored], means[scored]) if scored.any() else np.nan
    if not model.classes:
        return {"oob_prediction_": squeezed(means), "oob_score_": score}
    shares = means.reshape(len(means), model.n_outputs, -1).transpose(0, 2, 1)
    return {"oob_decision_function_": squeezed(shares), "oob_score_": score}


def _score(asked: Any, model: Model, y: np.ndarray, means: np.ndarray) -> float:
    if callable(asked) or isinstance(asked, str) or model.is_survival:
        return score_of(asked, model, y, means)
    if model.classes:
        return float(np.all(y == means.reshape(len(y), model.n_outputs, -1).argmax(axis=2), axis=1).mean())
    return score_of("r2", model, y / model.units.value, means / model.units.value)
