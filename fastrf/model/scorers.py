"""Apply scikit-learn's scorers and metrics to predictions that have already been made."""

import inspect
from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin

from fastrf_kernels.analysis.survival import concordance
from fastrf_kernels.growing.plan import Response

from ..typing import Scorer
from .model import Model

_TINY = np.finfo(np.float64).tiny
_PROBABILITY_ARGUMENTS = {"y_score", "y_prob", "y_proba", "probas_pred", "pred_decision"}


class _KnownNumbers(RegressorMixin, BaseEstimator):
    """A stand-in for the forest. Its X is its own predictions."""

    def predict(self, means: np.ndarray) -> np.ndarray:
        return squeezed(means)


class _KnownShares(ClassifierMixin, BaseEstimator):
    def __init__(self, model: Model) -> None:
        self.model = model
        self.classes_ = list(model.classes) if model.n_outputs > 1 else model.classes[0]

    def predict_proba(self, shares: np.ndarray) -> Any:
        return self.model.by_output(shares) if self.model.n_outputs > 1 else shares

    def predict(self, shares: np.ndarray) -> np.ndarray:
        codes = np.column_stack([each.argmax(axis=1) for each in self.model.by_output(shares)])
        return squeezed(self.model.labels_of(codes))


def scored_y(response: Response) -> np.ndarray:
    """Encoded y, with any event flags as a second column."""
    return response.y if response.events is None else np.c_[response.y, response.events]


def squeezed(by_output: np.ndarray) -> np.ndarray:
    return by_output[..., 0] if by_output.shape[-1] == 1 else by_output


def require_one_prediction(has_one: bool) -> None:
    if not has_one:
        raise ValueError("a score needs one prediction for each row, so default_quantiles must not be a list")


def score_of(scorer: Scorer, model: Model, y: np.ndarray, means: np.ndarray) -> float:
    """From `scored_y`, and rows by class shares or outputs. Survival has one score, the concordance."""
    if model.is_survival:
        return concordance(y[:, 0], y[:, 1] == 1, means[:, 0])
    if not model.classes:
        require_one_prediction(means.shape[1] == y.shape[1])
        return _as_scorer(scorer)(_KnownNumbers(), means, squeezed(y))
    labels = squeezed(model.labels_of(y))
    if model.n_outputs == 1:  # metrics refuse a column for a class that no row has, such as one of weight 0
        is_kept = means.any(axis=0) | (np.bincount(y[:, 0], minlength=means.shape[1]) > 0)
        model, means = model.replace(classes=(model.classes[0][is_kept],)), means[:, is_kept]
    return _as_scorer(scorer)(_KnownShares(model), means, labels)


def loss_of(scorer: Scorer | None, model: Model, y: np.ndarray, means: np.ndarray, levels: np.ndarray | None) -> float:
    """How far the score is from that of perfect predictions, so that lower is better for any scorer or metric.

    With no scorer it is the error rate or the mean squared error, or for quantiles at `levels` the pinball loss.
    """
    if scorer is None and levels is not None:
        return float(np.mean(np.maximum(levels * (y - means), (1 - levels) * (means - y))))
    scorer = scorer or ("accuracy" if model.classes else "neg_mean_squared_error")
    if model.is_survival:
        return 1 - score_of(scorer, model, y, means)
    perfect = np.hstack([codes[:, None] == range(count) for codes, count in zip(y.T, model.n_classes)] or [y])
    perfect = perfect.astype(np.float64) if model.classes else np.where(y == 0, _TINY, y)  # a deviance refuses 0
    return abs(score_of(scorer, model, y, perfect) - score_of(scorer, model, y, means))


def scorer_name(scorer: Scorer) -> str:
    return scorer if isinstance(scorer, str) else getattr(scorer, "__name__", "score")


def _as_scorer(given: Scorer) -> Callable[..., float]:
    from sklearn import metrics

    if isinstance(given, str):
        return metrics.get_scorer(given)
    parameters = inspect.signature(given).parameters.values()
    required = [
        each.name for each in parameters if each.default is each.empty and each.kind <= each.POSITIONAL_OR_KEYWORD
    ]
    if len(required) == 3:  # estimator, X and y
        return given
    needs_probabilities = given is metrics.log_loss or _PROBABILITY_ARGUMENTS & {each.name for each in parameters}
    return metrics.make_scorer(given, response_method="predict_proba" if needs_probabilities else "predict")
