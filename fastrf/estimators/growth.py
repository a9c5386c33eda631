"""The parameters that binary trees and forests share, and their limits."""

from numbers import Real

from ..typing import Features, FeatureWeights, Seed, Trends
from .base import TreeModel
from .parameters import FRACTION, PROPER_FRACTION, at_least, one_of, within

TABLE_CONSTRAINTS = {"categorical_features": [one_of("from_dtype"), "array-like", None]}
GROWTH_CONSTRAINTS = {
    **TABLE_CONSTRAINTS,
    "criterion": [str],  # the grower knows the names
    "max_depth": [at_least(1), None],
    "min_samples_split": [at_least(2), FRACTION],
    "min_samples_leaf": [at_least(1), PROPER_FRACTION],
    "min_weight_fraction_leaf": [within(0.0, 0.5)],
    "max_features": [at_least(1), FRACTION, one_of("sqrt", "log2"), None],
    "max_leaf_nodes": [at_least(2), None],
    "min_impurity_decrease": [at_least(0.0, Real)],
    "random_state": ["random_state"],
    "ccp_alpha": [at_least(0.0, Real)],
    "monotonic_cst": ["array-like", dict, None],
    "combined_features": [at_least(1)],
    "subspace": [at_least(1), FRACTION, None],
    "top_features": [at_least(1)],
    "feature_weights": ["array-like", dict, None],
    "always_features": ["array-like", None],
    "redraw_constant": ["boolean"],
    "standardize": ["boolean"],
}


class Grown(TreeModel):
    """A model whose trees come from the one grower."""

    criterion: str
    splitter: str = "best"
    max_depth: int | None
    min_samples_split: float
    min_samples_leaf: float
    min_weight_fraction_leaf: float
    max_features: float | str | None
    max_leaf_nodes: int | None
    min_impurity_decrease: float
    random_state: Seed
    ccp_alpha: float
    monotonic_cst: Trends | None
    combined_features: int
    subspace: float | None
    top_features: int
    feature_weights: FeatureWeights | None
    always_features: Features | None
    redraw_constant: bool
    standardize: bool
