"""Out-of-bag predictions, and the score that `oob_score` asks for."""

import numpy as np

from fastrf_kernels import Sampling

from ..model.model import Model
from ..model.training import scored_y
from ..tables.diagnosis import warn
from ..typing import Scorer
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
    sampling, weight = model.bags.sampling, model.row_weight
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


def out_of_bag_score(model: Model, data: Data, asked: bool | Scorer) -> tuple[np.ndarray, float]:
    """The training rows' predictions, and their score."""
    threads = data.inputs.threads
    predictions = model.task.predict_out_of_bag(model, model.out_of_bag(threads), data.inputs.X)
    if (n_unscored := np.isnan(predictions[:, 0]).sum()) and not warn_of_heavy_rows(model, threads):
        counts = f"{n_unscored} of {len(predictions)} rows were never out of bag"
        warn(f"{counts}, so they are NaN and left out of oob_score_. More trees would cover them.", UserWarning)
    scored, scorer = model.are_scored(predictions), asked if callable(asked) or isinstance(asked, str) else None
    if not scored.any():
        return predictions, np.nan
    return predictions, model.task.score(scorer, model, scored_y(data.response)[scored], predictions[scored])
