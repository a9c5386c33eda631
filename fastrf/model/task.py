"""What a kind of forest does in its own way. Tools ask the model's task, and never what kind it is."""

import enum
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from fastrf_kernels import OutOfBag, Predictor, Response

from ..tables.targets import Classes, as_outputs, encode_targets
from ..typing import Scorer
from .scorers import require_one_prediction, score_numbers

if TYPE_CHECKING:
    from .model import Model

TASKS: dict[str, type["Task"]] = {}  # by the name that a model's file holds
_TINY = np.finfo(np.float64).tiny


class Need(enum.Enum):
    """What a tool may need, and a task may lack."""

    MEAN = "a prediction that is the mean of the trees"
    TREE_ERRORS = "each tree's own error"
    IMPURITY = "an impurity"
    SCORERS = "scikit-learn's scorers"
    SKLEARN = "a counterpart in scikit-learn"


@dataclass(frozen=True)
class Task:
    """This base is regression. Any other task is a subclass with a `name`, which overrides what it does otherwise.

    A task's fields hold how the user wants a model to predict. They may change after a fit, and files do not keep them.
    """

    name: ClassVar[str] = "numbers"
    has_classes: ClassVar[bool] = False
    has_events: ClassVar[bool] = False  # whether y is times, with a flag for each
    keeps_rows: ClassVar[bool] = False  # whether a forest keeps the training rows of each leaf
    spreads_missing: ClassVar[bool] = False  # whether a missing value sends a row down every branch

    def __init_subclass__(cls) -> None:
        if "name" in vars(cls):
            TASKS[cls.name] = cls

    # How y is read.

    def read(self, y: Any, n_rows: int, known: Classes = ()) -> tuple[Response, Classes]:
        """y as the grower takes it, and its classes: those that a model already has, if they are `known`."""
        return Response(encode_targets(as_outputs(y, n_rows))), ()

    def for_growing(self, response: Response) -> Response:
        """A row of weight 0 is in no bag, but its target could still set the unit of all."""
        weight = response.weight
        if weight is None or weight.all():
            return response
        return response._replace(y=np.where(weight[:, None] > 0, response.y, response.y[weight.argmax()]))

    def usual_max_features(self, n_features: int) -> int:
        return n_features // 3

    # What the leaves predict.

    def predictor(self, model: "Model") -> Predictor:
        """With the values that the leaves give."""
        return model.soft

    def predict(self, model: "Model", X: Any, threads: int) -> np.ndarray:
        """Encoded rows by the values of `output_names`. Only a task that lacks `Need.MEAN` may do otherwise."""
        return model.predictor.average(X, threads)

    def predict_out_of_bag(
        self, model: "Model", out_of_bag: OutOfBag, X: Any, trees: np.ndarray | None = None
    ) -> np.ndarray:
        """The same for the training rows; NaN for one in every bag. `trees` flags those to ask."""
        return out_of_bag.average(X, trees)

    def output_names(self, model: "Model") -> list[str]:
        return [f"output {output}" for output in range(model.n_outputs)]

    def row_shape(self, model: "Model") -> tuple[int, ...]:
        """Of what an estimator's `predict` gives for one row."""
        return (model.n_outputs,) if model.n_outputs > 1 else ()

    def for_one_tree(self) -> "Task":
        """That of a tree which is taken out of the forest."""
        return type(self)()

    # How predictions are scored. y is as `scored_y` gives it.

    def score(self, scorer: Scorer | None, model: "Model", y: np.ndarray, predictions: np.ndarray) -> float:
        """Higher is better. With no scorer, it is that of `oob_score=True`."""
        require_one_prediction(predictions.shape[1] == y.shape[1])
        if scorer is None:
            return score_numbers("r2", y / model.units.value, predictions / model.units.value)
        return score_numbers(scorer, y, predictions)

    def loss(self, scorer: Scorer | None, model: "Model", y: np.ndarray, predictions: np.ndarray) -> float:
        """How far the score is from that of perfect predictions, so that lower is better for any scorer or metric."""
        scorer, perfect = scorer or "neg_mean_squared_error", np.where(y == 0, _TINY, y)  # a deviance refuses 0
        return abs(self.score(scorer, model, y, perfect) - self.score(scorer, model, y, predictions))

    def strata(self, y: np.ndarray) -> np.ndarray:
        """By row. Any set of rows that is scored must have some of each."""
        return np.zeros(len(y))

    # Which tools apply.

    def refusal(self, need: Need, tool: str) -> str | None:
        """Why a tool with this need cannot be used, and what to do instead; or None if it can."""
        return None

    def has(self, need: Need) -> bool:
        return self.refusal(need, "") is None

    def require(self, need: Need, tool: str) -> None:
        if reason := self.refusal(need, tool):
            raise ValueError(reason)


REGRESSION = Task()
TASKS[Task.name] = Task
