"""Apply scikit-learn's scorers and metrics to predictions that have already been made."""

import inspect
from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin

from ..tables.targets import Classes, by_output, labels_of, most_probable
from ..typing import Scorer

_PROBABILITY_ARGUMENTS = {"y_score", "y_prob", "y_proba", "probas_pred", "pred_decision"}


class _KnownNumbers(RegressorMixin, BaseEstimator):
    """A stand-in for the forest. Its X is its own predictions."""

    def predict(self, means: np.ndarray) -> np.ndarray:
        return squeezed(means)


class _KnownShares(ClassifierMixin, BaseEstimator):
    def __init__(self, classes: Classes) -> None:
        self.classes = classes
        self.classes_ = list(classes) if len(classes) > 1 else classes[0]

    def predict_proba(self, shares: np.ndarray) -> Any:
        return by_output(self.classes, shares) if len(self.classes) > 1 else shares

    def predict(self, shares: np.ndarray) -> np.ndarray:
        return squeezed(labels_of(self.classes, most_probable(self.classes, shares)))


def squeezed(by_output: np.ndarray) -> np.ndarray:
    return by_output[..., 0] if by_output.shape[-1] == 1 else by_output


def require_one_prediction(has_one: bool) -> None:
    if not has_one:
        raise ValueError("a score needs one prediction for each row, so default_quantiles must not be a list")


def score_numbers(scorer: Scorer, y: np.ndarray, predictions: np.ndarray) -> float:
    return _as_scorer(scorer)(_KnownNumbers(), predictions, squeezed(y))


def score_shares(scorer: Scorer, classes: Classes, codes: np.ndarray, shares: np.ndarray) -> float:
    labels = squeezed(labels_of(classes, codes))
    if len(classes) == 1:  # metrics refuse a column for a class that no row has, such as one of weight 0
        is_kept = shares.any(axis=0) | (np.bincount(codes[:, 0], minlength=shares.shape[1]) > 0)
        classes, shares = (classes[0][is_kept],), shares[:, is_kept]
    return _as_scorer(scorer)(_KnownShares(classes), shares, labels)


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
