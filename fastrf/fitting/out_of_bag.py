"""Out-of-bag predictions, and the attributes that `oob_score` asks for."""

from typing import Any

import numpy as np

from fastrf_kernels.sampling.bags import out_of_bag_bits

from ..estimators.base import threads_of
from ..model import Data, Model
from ..tables.diagnosis import warn
from .scorers import score_of, scored_y, squeezed


class OutOfBag:
    """Predicts a forest's training rows, each by the trees that did not see it."""

    def __init__(self, forest: Any, model: Model) -> None:
        assert model.training
        self.predictor, self.threads = model.predictor(getattr(forest, "voting", None)), threads_of(forest)
        self.marks = out_of_bag_bits(model.training.sampling, model.seeds, self.threads)
        self.weight = model.training.weight

    def means(self, X: Any) -> np.ndarray:
        """Rows by class shares or outputs; NaN for a row that is in every bag."""
        return self.predictor.average_out_of_bag(X, self.marks, self.threads)

    def are_scored(self, means: np.ndarray) -> np.ndarray:
        return ~np.isnan(means[:, 0]) & (self.weight is None or self.weight > 0)


def out_of_bag_attributes(forest: Any, model: Model, data: Data) -> dict[str, Any]:
    out_of_bag = OutOfBag(forest, model)
    means = out_of_bag.means(data.inputs.X)
    if n_unscored := np.isnan(means[:, 0]).sum():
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
