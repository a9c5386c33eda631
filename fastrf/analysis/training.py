"""Take the training rows back, and refuse any others."""

from typing import Any

import numpy as np

from fastrf_kernels.analysis.scoring import Scoring, new_scoring
from fastrf_kernels.data.fingerprint import fingerprint
from fastrf_kernels.data.matrix import as_matrix
from fastrf_kernels.growing.plan import Response

from ..estimators.base import model_of, threads_of
from ..estimators.forest import Forest, bagged_training_of, training_of
from ..fitting.out_of_bag import require_bootstrap
from ..fitting.reading import is_survival
from ..model.model import Model
from ..model.training import Training, checksum
from ..tables.outcomes import read_outcomes
from ..tables.targets import encode_outputs


def are_training_rows(training: Training, X: Any, threads: int) -> bool:
    return fingerprint(as_matrix(X), threads) == training.x_print


def bags_of(forest: Any, X: Any) -> Training:
    """The forest's bags, once encoded X is known to be its training rows."""
    model_of(forest)
    require_bootstrap(isinstance(forest, Forest))
    training = bagged_training_of(forest)
    if not are_training_rows(training, X, threads_of(forest)):
        raise ValueError("X is not the training rows in their order, which anything out of bag needs")
    return training


def training_rows(forest: Any, X: Any, y: Any) -> tuple[Any, np.ndarray]:
    """X and y encoded, once they are known to be the forest's training rows."""
    model = model_of(forest)
    X = forest.encode(X)
    training = bags_of(forest, X)
    y = (
        np.column_stack(read_outcomes(y, X.shape[0]))
        if is_survival(forest)
        else encode_outputs(y, X.shape[0], model.classes)
    )
    if training.sampling.n_rows != len(y):
        raise ValueError("an unsupervised forest's synthetic rows are not kept, so it has no out-of-bag error")
    if checksum(y) != training.y_print:
        raise ValueError("y is not the training targets in their order, which anything out of bag needs")
    return X, y


def refuse_scorer_for_survival(forest: Any, scoring: object) -> None:
    if is_survival(forest) and scoring is not None:
        raise ValueError("a survival forest is judged by Harrell's C alone; leave scoring as None")


def out_of_bag_scoring(forest: Any, X: Any, y: Any) -> Scoring:
    X, y = training_rows(forest, X, y)
    return scoring_of(model_of(forest), training_of(forest), X, y)


def scoring_of(model: Model, training: Training, X: Any, y: np.ndarray) -> Scoring:
    if model.is_survival:
        raise ValueError(
            "oob_report and OOBFeatureSelector need each tree's error, which a survival forest lacks; it has "
            "oob_score=True, oob_brier_score() and oob_importance"
        )
    if model.n_outputs > 1:
        raise ValueError("out-of-bag analysis needs y with one output")
    return new_scoring(model.arrays, model.bags, X, Response(y, model.n_classes, training.weight), model.units.value)


def squared_unit(model: Model) -> float:
    """What turns a loss into the targets' own terms."""
    return model.units.value * model.units.value
