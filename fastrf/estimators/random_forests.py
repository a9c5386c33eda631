"""Random forests. Parameters that scikit-learn's also have come first, in its order, and mean the same."""

from ..model.classes import CLASSIFICATION, HARD_VOTING
from ..model.task import Task
from ..typing import ClassWeight, Features, FeatureWeights, Floats, Scorer, Seed, Trends
from .base import Classifier, Regressor
from .forest import Forest
from .glossary import documented
from .parameters import keep_parameters, one_of


@documented
class RandomForestClassifier(Classifier, Forest):
    """Breiman's random forest for classes, with exact splits.

    Attributes
    ----------
    classes_ : array
        The sorted labels; a list of such arrays if y had several outputs.
    n_features_in_, feature_names_in_, n_outputs_
        As in scikit-learn.
    oob_score_ : float
        With `oob_score`, the accuracy of the out-of-bag predictions.
    oob_decision_function_ : array
        With `oob_score`, those predictions; NaN for a row that was never out of bag.
    """

    class_weight: ClassWeight | None
    voting: str
    oob_decision_function_: Floats

    _parameter_constraints = {
        **Forest._parameter_constraints,
        "class_weight": [dict, list, one_of("balanced", "balanced_subsample"), None],
        "sampling": [one_of("uniform", "stratified", "balanced")],
        "voting": [one_of("soft", "hard")],
    }

    def __init__(
        self,
        n_estimators: int = 100,
        *,
        criterion: str = "gini",
        max_depth: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_features: float | str | None = "sqrt",
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        bootstrap: bool = True,
        oob_score: bool | Scorer = False,
        n_jobs: int | None = None,
        random_state: Seed = None,
        verbose: int = 0,
        warm_start: bool = False,
        class_weight: ClassWeight | None = None,
        ccp_alpha: float = 0.0,
        max_samples: float | None = None,
        monotonic_cst: Trends | None = None,
        categorical_features: str | Features | None = "from_dtype",
        categorical_splits: str = "auto",
        sampling: str = "uniform",
        replace: bool = True,
        voting: str = "soft",
        combined_features: int = 1,
        subspace: float | None = None,
        top_features: int = 1,
        feature_weights: FeatureWeights | None = None,
        always_features: Features | None = None,
        redraw_constant: bool = True,
        standardize: bool = True,
    ) -> None:
        keep_parameters(locals())

    def _task(self) -> Task:
        return HARD_VOTING if self.voting == "hard" else CLASSIFICATION


@documented
class RandomForestRegressor(Regressor, Forest):
    """Breiman's random forest for numbers, with exact splits.

    Attributes
    ----------
    n_features_in_, feature_names_in_, n_outputs_
        As in scikit-learn.
    oob_score_ : float
        With `oob_score`, the R² of the out-of-bag predictions.
    oob_prediction_ : array
        With `oob_score`, those predictions; NaN for a row that was never out of bag.
    """

    oob_prediction_: Floats

    def __init__(
        self,
        n_estimators: int = 100,
        *,
        criterion: str = "squared_error",
        max_depth: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_features: float | str | None = 1.0,
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        bootstrap: bool = True,
        oob_score: bool | Scorer = False,
        n_jobs: int | None = None,
        random_state: Seed = None,
        verbose: int = 0,
        warm_start: bool = False,
        ccp_alpha: float = 0.0,
        max_samples: float | None = None,
        monotonic_cst: Trends | None = None,
        categorical_features: str | Features | None = "from_dtype",
        categorical_splits: str = "auto",
        sampling: str = "uniform",
        replace: bool = True,
        combined_features: int = 1,
        subspace: float | None = None,
        top_features: int = 1,
        feature_weights: FeatureWeights | None = None,
        always_features: Features | None = None,
        redraw_constant: bool = True,
        standardize: bool = True,
    ) -> None:
        keep_parameters(locals())
