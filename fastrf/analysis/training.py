"""Take the training rows back, and refuse any others."""

from typing import Any

import numpy as np

from fastrf_kernels import Response, as_matrix, fingerprint
from fastrf_kernels.analysis import Scoring, new_scoring

from ..estimators.base import model_of, threads_of
from ..estimators.forest import Forest, bagged_training_of
from ..fitting.out_of_bag import require_bootstrap
from ..model.model import Model
from ..model.task import Need
from ..model.training import Training, checksum, scored_y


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
    y = scored_y(model.task.read(y, X.shape[0], model.classes)[0])
    if training.sampling.n_rows != len(y):
        raise ValueError("an unsupervised forest's synthetic rows are not kept, so it has no out-of-bag error")
    if checksum(y) != training.y_print:
        raise ValueError("y is not the training targets in their order, which anything out of bag needs")
    return X, y


def out_of_bag_scoring(forest: Any, X: Any, y: Any, tool: str) -> Scoring:
    X, y = training_rows(forest, X, y)
    return scoring_of(model_of(forest), X, y, tool)


def scoring_of(model: Model, X: Any, y: np.ndarray, tool: str) -> Scoring:
    model.task.require(Need.TREE_ERRORS, tool)
    if model.n_outputs > 1:
        raise ValueError("out-of-bag analysis needs y with one output")
    return new_scoring(model.arrays, model.bags, X, Response(y, model.n_classes, model.row_weight), model.units.value)


def squared_unit(model: Model) -> float:
    """What turns a loss into the targets' own terms."""
    return model.units.value * model.units.value
