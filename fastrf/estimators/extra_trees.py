"""Extremely randomised trees (Geurts, Ernst and Wehenkel, 2006)."""

from ..typing import ClassWeight, Features, FeatureWeights, Scorer, Seed, Trends
from .glossary import documented
from .parameters import keep_parameters
from .random_forests import RandomForestClassifier, RandomForestRegressor


@documented
class ExtraTreesClassifier(RandomForestClassifier):
    """A `RandomForestClassifier` with one random cut for each candidate, and by default no bootstrap."""

    splitter = "random"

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
        bootstrap: bool = False,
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


@documented
class ExtraTreesRegressor(RandomForestRegressor):
    """A `RandomForestRegressor` with one random cut for each candidate, and by default no bootstrap."""

    splitter = "random"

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
        bootstrap: bool = False,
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
