"""The attributes that `oob_score` asks for."""

from typing import Any

import numpy as np

from fastrf_kernels.sampling.bags import Sampling, out_of_bag_bits

from ..model import Data, Model
from ..tables.diagnosis import warn


def out_of_bag_attributes(forest: Any, model: Model, sampling: Sampling, data: Data) -> dict[str, Any]:
    predictor = model.predictor(getattr(forest, "voting", None))
    threads = data.inputs.threads
    means = predictor.average_out_of_bag(data.inputs.X, out_of_bag_bits(sampling, model.seeds, threads), threads)
    scored = ~np.isnan(means[:, 0])
    if not scored.all():
        counts = f"{np.sum(~scored)} of {len(scored)} rows were never out of bag"
        warn(f"{counts}, so they are NaN and left out of oob_score_. More trees would cover them.", UserWarning)
    if data.response.weight is not None:
        scored &= data.response.weight > 0
    if model.classes:
        shares = means.reshape(len(means), model.n_outputs, -1).transpose(0, 2, 1)
        learned = {"oob_decision_function_": _squeezed(shares)}
        predicted = shares.argmax(axis=1)
    else:
        learned = {"oob_prediction_": _squeezed(means)}
        predicted = means
    score = _score(forest.oob_score, model, data.response.y[scored], predicted[scored]) if scored.any() else np.nan
    return {**learned, "oob_score_": score}


def _score(metric: Any, model: Model, y: np.ndarray, predicted: np.ndarray) -> float:
    if callable(metric):
        if model.classes:
            y, predicted = model.labels_of(y), model.labels_of(predicted)
        return metric(_squeezed(y), _squeezed(predicted))
    if model.classes:
        return float(np.all(y == predicted, axis=1).mean())
    from sklearn.metrics import r2_score

    return r2_score(y / model.units.value, predicted / model.units.value)


def _squeezed(by_output: np.ndarray) -> np.ndarray:
    return by_output[..., 0] if by_output.shape[-1] == 1 else by_output
