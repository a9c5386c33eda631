"""The task of survival forests. A leaf's value is its risk, and curves.py has the rest of what it predicts."""

import math
from typing import Any

import numpy as np

from fastrf_kernels import Response
from fastrf_kernels.analysis import concordance

from ..tables.outcomes import read_outcomes
from ..tables.targets import Classes
from ..typing import Scorer
from .model import Model
from .task import Need, Task

_REFUSALS = {
    Need.TREE_ERRORS: "{tool} needs each tree's error, which a survival forest lacks; it has oob_score=True, "
    "oob_brier_score() and oob_importance",
    Need.IMPURITY: "a survival forest has no impurity; use fastrf.oob_importance",
    Need.SCORERS: "a survival forest is judged by Harrell's C alone; leave scoring as None",
    Need.SKLEARN: "scikit-learn has no survival forest",
}


class Survival(Task):
    name = "survival"
    has_events = keeps_rows = True

    def read(self, y: Any, n_rows: int, known: Classes = ()) -> tuple[Response, Classes]:
        times, events = read_outcomes(y, n_rows)
        return Response(times[:, None], events=events), ()

    def for_growing(self, response: Response) -> Response:
        """A row of weight 0 is in no bag, but its time could still count as an event's."""
        assert response.events is not None
        events = response.events if response.weight is None else response.events & (response.weight > 0)
        if not events.any():
            raise ValueError("y has no event: every row is censored, so there is nothing to learn")
        return response._replace(events=events)

    def usual_max_features(self, n_features: int) -> int:
        return math.isqrt(n_features)

    def score(self, scorer: Scorer | None, model: Model, y: np.ndarray, predictions: np.ndarray) -> float:
        return concordance(y[:, 0], y[:, 1] == 1, predictions[:, 0])

    def loss(self, scorer: Scorer | None, model: Model, y: np.ndarray, predictions: np.ndarray) -> float:
        return 1 - self.score(scorer, model, y, predictions)

    def strata(self, y: np.ndarray) -> np.ndarray:
        return y[:, 1]

    def refusal(self, need: Need, tool: str) -> str | None:
        return _REFUSALS[need].format(tool=tool) if need in _REFUSALS else None


SURVIVAL = Survival()
