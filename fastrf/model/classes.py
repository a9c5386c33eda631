"""The task of classifiers."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from fastrf_kernels import Predictor, Response, average_over_branches
from fastrf_kernels.forest import votes, with_leaves

from ..tables.sources import dense
from ..tables.targets import Classes, as_outputs, encode_labels, most_probable
from ..typing import Scorer
from .model import Model
from .scorers import score_shares
from .task import Task


@dataclass(frozen=True)
class Classification(Task):
    name = "classes"
    has_classes = True

    has_hard_votes: bool = False  # whether each tree gives one vote, or its leaf's shares

    def read(self, y: Any, n_rows: int, known: Classes = ()) -> tuple[Response, Classes]:
        codes, classes = encode_labels(as_outputs(y, n_rows), known)
        return Response(codes, tuple(map(len, classes))), classes

    def for_growing(self, response: Response) -> Response:
        return response

    def usual_max_features(self, n_features: int) -> int:
        return math.isqrt(n_features)

    def predictor(self, model: Model) -> Predictor:
        """Votes leave the nodes numbered as they were."""
        if not self.has_hard_votes:
            return model.soft
        return model.cached(
            "hard",
            lambda: Predictor(with_leaves(model.arrays, votes(model.arrays, model.n_classes)), model.schema.n_levels),
        )

    def output_names(self, model: Model) -> list[str]:
        return [str(label) for labels in model.classes for label in labels]

    def score(self, scorer: Scorer | None, model: Model, y: np.ndarray, predictions: np.ndarray) -> float:
        if scorer is None:
            return float(np.all(y == most_probable(model.classes, predictions), axis=1).mean())
        return score_shares(scorer, model.classes, y, predictions)

    def loss(self, scorer: Scorer | None, model: Model, y: np.ndarray, predictions: np.ndarray) -> float:
        scorer = scorer or "accuracy"
        perfect = np.hstack([codes[:, None] == range(count) for codes, count in zip(y.T, model.n_classes)], dtype=float)
        return abs(self.score(scorer, model, y, perfect) - self.score(scorer, model, y, predictions))

    def strata(self, y: np.ndarray) -> np.ndarray:
        return y[:, -1]


class FractionalClassification(Classification):
    """C4.5's."""

    spreads_missing = True

    def predict(self, model: Model, X: Any, threads: int) -> np.ndarray:
        return average_over_branches(model.arrays, dense(X))


CLASSIFICATION, HARD_VOTING, FRACTIONAL = Classification(), Classification(True), FractionalClassification()
